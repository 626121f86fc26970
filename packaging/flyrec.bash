# shellcheck shell=bash
# flyrec itself says what may come next; src/tool/cli/help.h describes its answers.

_flyrec() {
    local words=() places=() answers=() answer i typed

    # Bash splits words at = and :, and replaces only the last part.
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ ${COMP_WORDS[i]} == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
            words[-1]+=${COMP_WORDS[i]}
        else
            words+=("${COMP_WORDS[i]}")
            places+=("$i")
        fi
    done
    typed=${words[-1]##*[=:]}
    COMPREPLY=()
    mapfile -t answers < <("${1/#\~/$HOME}" help --complete "${words[@]}" 2>/dev/null)
    for answer in "${answers[@]}"; do
        case $answer in
        :programs)
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -c -- "$typed")
            ;;
        :files) compopt -o default 2>/dev/null ;;
        :command*)
            if declare -F _command_offset >/dev/null; then
                _command_offset "${places[${answer#* }]}"
            else
                compopt -o default 2>/dev/null
            fi
            ;;
        *)
            answer=${answer%%$'\t'*}
            COMPREPLY+=("${answer##*[=:]}")
            ;;
        esac
    done
}

complete -F _flyrec flyrec
