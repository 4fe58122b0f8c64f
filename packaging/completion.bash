# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completes gpup2p's commands and options from its --help, and PCI addresses from sysfs.

_gpup2p() {
    # Readline splits an address at its colons, so the words are taken from the line itself.
    local line=${COMP_LINE:0:COMP_POINT} words choices
    read -r -a words <<<"$line"
    [[ $line != *' ' ]] || words+=("")
    local current=${words[-1]} previous=${words[-2]}

    if [ ${#words[@]} -eq 2 ] && [[ $current != -* ]]; then
        choices=$("$1" --help | sed -n '/^subcommands:/I,/^[^ ]/s/^  \([a-z]\+\).*/\1/p')
    elif [[ $current == -* && " ${words[*]:0:${#words[@]}-1} " != *" -- "* ]]; then
        [ ${#words[@]} -gt 2 ] || words=("$1")
        choices=$("$1" "${words[@]:1:1}" --help 2>/dev/null | grep -Eo -- '--[a-z][a-z-]*' | sort -u)
    elif [[ $previous == --peer || ${words[1]} == disable || ${words[1]} == restart ]]; then
        choices=$(cd /dev/gpup2p 2>/dev/null && compgen -G '*:*')
    elif [[ $previous == --gpu || ${words[1]} == enable || ${words[1]} == rescan ]]; then
        choices=$(cd /sys/bus/pci/devices 2>/dev/null && compgen -G '*:*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$current")
    [[ $current != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${current%:*}:"}")
}

complete -o default -F _gpup2p gpup2p
