#compdef flyrec
# flyrec itself says what may come next; src/tool/cli/help.h describes its answers. They hold names
# from traces, which compadd quotes, and nothing evaluates.

local answer name typed=$PREFIX
local -a offers stems

# Within single quotes, a backslash quotes nothing.
[[ $compstate[quote] == \' ]] || typed=${(Q)typed}
for answer in "${(@f)$(${~words[1]} help --complete=$((CURRENT - 2)) \
    "${(@Q)words[2,CURRENT-1]}" "$typed" "${(@Q)words[CURRENT+1,-1]}" 2>/dev/null)}"; do
    case $answer in
    *=$'\t') stems+=("${answer%$'\t'}") ;;
    *$'\t'*)
        name=${${${answer%%$'\t'*}//\\/\\\\}//:/\\:}
        offers+=("$name${${answer#*$'\t'}:+:${answer#*$'\t'}}")
        ;;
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
    esac
done
((! $#stems)) || compadd -S '' -a stems
((! $#offers)) || _describe flyrec offers
