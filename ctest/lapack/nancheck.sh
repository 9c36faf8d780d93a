#!/bin/bash
# nancheck.sh OURS REFERENCE: two builds of nancheck.c interpret LAPACKE_NANCHECK identically.
set -euo pipefail
print_codes() {
    for value in 0 1 -1 00 +2 ' 1' 1x 0.5 off ''; do LAPACKE_NANCHECK=$value "$1"; done
    env -u LAPACKE_NANCHECK "$1"
}
ours=$(print_codes "$1") reference=$(print_codes "$2")
[ "$ours" = "$reference" ] && [ "$(sort -u <<< "$ours" | wc -l)" = 2 ]
