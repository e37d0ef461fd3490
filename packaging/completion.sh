# shellcheck shell=bash
# Completion for pawl. The program says what fits, so this also serves any other that calls pawl_main:
#   complete -F _pawl PROGRAM

_pawl() {
    local answer rest
    COMPREPLY=()
    mapfile -t answer < <(PAWL_LINE=${COMP_LINE:0:COMP_POINT} "${1/#\~\//$HOME/}" __complete 2>/dev/null)
    case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words) for rest in "${answer[@]:1}"; do COMPREPLY+=("$2$rest"); done ;;
    esac
}

complete -F _pawl pawl
