#!/usr/bin/env bash
# Shows the tidy agent being killed, resumed and approved, in a scratch folder, and checks what it did.
# Usage: demo.sh [PATH_OF_PAWL]
set -euo pipefail

pawl=$(realpath "$(command -v "${1:-pawl}")")
PATH=$(dirname "$pawl"):$PATH
example=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
agent=
trap '[[ -z $agent ]] || kill -9 "$agent"; rm -rf "$scratch"' EXIT
cp "$example"/{agent.yaml,script.yaml,logs.sh} "$scratch"
cd "$scratch"
unset PAWL_STORE
exec </dev/null 2>&1 # with a terminal to read from, pawl would ask for the approval in place

bold='' plain=''
[[ ! -t 1 || -n ${NO_COLOR:-} ]] || bold=$'\e[1m' plain=$'\e[0m'

say() {
    printf '\n%s%s%s\n' "$bold" "$*" "$plain"
}

die() {
    echo "The demo went wrong: $*"
    exit 1
}

# expect EXIT_CODE COMMAND...
expect() {
    local status=0
    echo "\$ ${*:2}"
    "${@:2}" || status=$?
    ((status == $1)) || die "that should have exited with $1, not $status"
}

say "1. An agent starts to archive five logs, in $scratch."
mkdir logs originals
for service in api billing mail search web; do
    seq --format "$service: request %g served" 20000 >"logs/$service.log"
done
cp logs/* originals
: >ledger
echo "\$ pawl run agent.yaml 'Tidy the logs.' --id demo &"
pawl run agent.yaml 'Tidy the logs.' --id demo &
agent=$!
until (($(wc -l <ledger) >= 3)); do
    kill -0 "$agent" || die "the agent ended early"
    sleep 0.02
done

say "2. It is killed in the middle of the third."
echo "\$ kill -9 $agent"
{ kill -9 "$agent" && wait "$agent"; } 2>/dev/null || true
agent=
cut_short=$(tail -n 1 ledger)
expect 0 pawl ls

say "3. A new process goes on from there, until a tool needs approval."
expect 3 pawl resume demo
[[ $(ls logs) == "$(ls originals)" ]] || die "logs were deleted without approval"

say "4. Nothing is running now, and the request could wait for days. We approve it."
request=$(pawl approvals --json | grep --only-matching '"id":"[^"]*"' | cut -d '"' -f 4)
expect 0 pawl approve "$request"
expect 0 pawl resume demo

say "5. The whole run is on record."
expect 0 pawl show demo

say "6. The tool kept its own count of how often it started on each log."
while read -r times log; do
    if [[ $log == "$cut_short" ]]; then
        echo "  $times  $log (the kill came here)"
    else
        echo "  $times  $log"
        ((times == 1)) || die "finished work was repeated"
    fi
done < <(sort ledger | uniq --count)
for original in originals/*; do
    gzip --decompress <"archive/${original#*/}.gz" | cmp - "$original" || die "an archive is wrong"
done
[[ -z $(ls logs) ]] || die "the logs are still there"
echo "No finished work was repeated, all five archives match their originals, and the logs are gone."
