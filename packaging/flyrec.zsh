#compdef flyrec
# flyrec itself says what may come next; src/tool/cli/help.h describes its answers.

local answer
local -a offers

for answer in "${(@f)$(${~words[1]} help --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}"; do
    case $answer in
    '') ;;
    :programs) _command_names -e ;;
    :files)
        compset -P '--*='
        _files
        ;;
    :command*)
        shift $((${answer#* } + 1)) words
        ((CURRENT -= ${answer#* } + 1))
        _normal
        ;;
    *) offers+=("${${answer%$'\t'}/$'\t'/:}") ;;
    esac
done
((! $#offers)) || _describe flyrec offers
