# shellcheck shell=bash
# flyrec itself says what may come next; src/tool/cli/help.h describes its answers. They hold names
# from traces, so they are quoted here, and never evaluated.

# Sets `plain` to the word without its quotes, `quote` to the quote that it leaves open, and `kept`
# to the length of the start of `plain` that Bash will not replace.
_flyrec_unquote() {
    local i c opened
    plain='' quote='' kept=0

    for ((i = 0; i < ${#1}; i++)); do
        c=${1:i:1}
        if [[ $c == "$quote" ]]; then
            quote=''
        elif [[ ! $quote && $c == [\'\"] ]]; then
            quote=$c opened=${#plain}
        elif [[ $c == \\ && $quote != \' ]]; then
            i=$((i + 1))
            plain+=${1:i:1}
        else
            plain+=$c
            [[ $quote || $c != [=:] || $COMP_WORDBREAKS != *"$c"* ]] || kept=${#plain}
        fi
    done
    [[ ! $quote ]] || kept=$opened
}

# Offers the text, as it must be written after the open `quote`, or outside any.
_flyrec_offer() {
    local i c quoted=''

    if [[ $1 != *[!A-Za-z0-9_%+,./:=-]* ]]; then
        COMPREPLY+=("$1")
        return
    fi
    for ((i = 0; i < ${#1}; i++)); do
        c=${1:i:1}
        case $quote$c in
        \'\') quoted+="'\\''" ;;
        \"!) quoted+='"\!"' ;;
        \"[\"\\\$\`]) quoted+=\\$c ;;
        [\'\"]? | [A-Za-z0-9_%+,./:=-]) quoted+=$c ;;
        *) quoted+=\\$c ;;
        esac
    done
    # Bash closes the quote, unless the text already ends in one.
    [[ ! $quote || $quoted != *"$quote" ]] || quoted+=$quote
    COMPREPLY+=("$quoted")
}

_flyrec() {
    local words=() places=() answers=() answer i current plain quote kept typed rest
    local COMP_WORDBREAKS=${COMP_WORDBREAKS-=:}

    # Bash splits words at = and :, and replaces only the last part. The line shows what belongs
    # together.
    rest=${COMP_LINE-${COMP_WORDS[*]}}
    [[ ${COMP_LINE-} ]] || rest=${rest// = /=}
    rest=${rest#*"${COMP_WORDS[0]}"}
    for ((i = 1; i < ${#COMP_WORDS[@]} || i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ $rest == [![:space:]]* ]]; then
            words[-1]+=${COMP_WORDS[i]}
        else
            words+=("${COMP_WORDS[i]}")
            places+=("$i")
        fi
        rest=${rest#*"${COMP_WORDS[i]}"}
        ((i != COMP_CWORD)) || current=$((${#words[@]} - 1))
    done
    typed=${words[current]}
    for i in "${!words[@]}"; do
        _flyrec_unquote "${words[i]}"
        words[i]=$plain
    done
    _flyrec_unquote "$typed"
    COMPREPLY=()
    mapfile -t answers < <("${1/#\~/$HOME}" help "--complete=$current" "${words[@]}" 2>/dev/null)
    for answer in "${answers[@]}"; do
        case $answer in
        *$'\t'*)
            answer=${answer%%$'\t'*}
            _flyrec_offer "${answer:kept}"
            ;;
        :programs)
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -c -- "${plain:kept}")
            ;;
        :files) compopt -o default 2>/dev/null ;;
        :command*)
            if declare -F _command_offset >/dev/null; then
                _command_offset "${places[${answer#* }]}"
            else
                compopt -o default 2>/dev/null
            fi
            ;;
        esac
    done
    [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _flyrec flyrec
