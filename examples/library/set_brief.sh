#!/bin/sh
# Writes the time to brief.txt, and prints it. Pawl has checked the arguments against the tool's schema.
set -eu
arguments=$(cat)
hour=$(printf '%s' "$arguments" | sed 's/.*"hour":\([0-9]*\).*/\1/')
minute=$(printf '%s' "$arguments" | sed -n 's/.*"minute":"\([0-9]*\)".*/\1/p')
printf '%02d:%s\n' "$hour" "${minute:-00}" >brief.txt
cat brief.txt
