#!/bin/bash
# logged.sh 'ROUTINE...' COMMAND...: the command succeeds, and Gabbro's log shows that it served
# each routine. The command's output is passed on.
set -euo pipefail
routines=$1
shift
log=$(mktemp)
trap 'cat "$log" >&2; rm "$log"' EXIT
GABBRO_LOG=1 "$@" 2> "$log"
for routine in $routines; do
    grep -q "^gabbro: total $routine " "$log" || { echo "$routine did not reach Gabbro" >&2 && exit 1; }
done
