#!/bin/bash
# no_calls.sh PROGRAM LAPACK LD_PRELOAD=GABBRO: what a program that makes no LU call prints at exit.
set -euxo pipefail
program=$1 lapack=$2 preload=$3
run_program() { env -i "$@" "$program" 2>&1; }
start="gabbro: no LU call arrived in $(basename "$program")"

[ "$(run_program "$preload:$lapack" GABBRO_MATH=bad)" = "" ]
[ "$(run_program "$preload" GABBRO_LOG=' 1 ')" = "$start, which has no shared LAPACK loaded" ]
[ "$(run_program "$preload:$lapack" GABBRO_LOG=2)" = "$start; it made none, or made them directly to $lapack" ]
