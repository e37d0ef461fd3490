#!/usr/bin/env bash
# The agent's tools, which work on ./logs and ./archive. Arguments come as JSON on standard input, and
# Pawl has checked them against the tool's schema. Each archiving that starts is noted in ./ledger.
set -euo pipefail
shopt -s nullglob

list() {
    local path log waiting=() archived=()
    for path in logs/*.log; do
        log=${path#logs/}
        if [[ -e archive/$log.gz ]]; then archived+=("\"$log\""); else waiting+=("$log"); fi
    done
    if ((${#waiting[@]})); then
        echo "Not archived yet: ${waiting[*]}"
    elif ((${#archived[@]})); then
        echo "All are archived: [$(IFS=, && echo "${archived[*]}")]"
    else
        echo "There are no logs."
    fi
}

archive() {
    echo "$1" >>ledger
    mkdir -p archive
    gzip --stdout "logs/$1" >"archive/$1.part"
    sleep 0.5 # as a large log would take, so that there is time to interrupt it
    gzip --decompress <"archive/$1.part" | cmp - "logs/$1"
    mv "archive/$1.part" "archive/$1.gz"
    echo "Archived $1, $(wc -c <"logs/$1") bytes, in $(wc -c <"archive/$1.gz")."
    list
}

delete() {
    local log
    for log in "$@"; do
        gzip --test "archive/$log.gz"
        rm "logs/$log"
    done
    echo "Deleted $# logs; their archives are in ./archive."
}

mapfile -t named < <(grep --only-matching '[a-z0-9-]*\.log')
case $1 in
list) list ;;
archive) archive "${named[0]}" ;;
delete) delete "${named[@]}" ;;
esac
