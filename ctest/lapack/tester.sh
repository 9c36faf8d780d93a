#!/bin/bash
# tester.sh DIRECTORY PRECISION: runs the LU tests of LAPACK's own tester. It exits with 0 whatever
# happens, so its report is read.
set -euo pipefail
directory=$1 precision=$2
report=$(mktemp)
trap 'cat "$report"; rm "$report"' EXIT

# Its own sizes stop short of our blocked code.
sizes="0 1 2 3 5 10 17 50 ${LARGEST:-70}"
if [ ${#precision} = 1 ]; then
    # Sizes for M and N, and one block size, which only its own LAPACK reads.
    edits="2s/.*/9/; 3s/.*/$sizes/; 4s/.*/9/; 5s/.*/$sizes/; 8s/.*/1/"
    passes=8
else
    # At the smallest orders, the bound on the residual is as small as its rounding errors.
    edits="2s/.*/12/; 3s/.*/0 1 2 3 4 5 8 8 9 13 45 132/"
    passes=2
fi
# Keep the settings at the top, and of the tests only those for general and band matrices.
sed -E "$edits; /^[SDCZ][A-Z0-9]{2}( |\$)/{/^.G[EB] /!d}" "$directory/${precision}test.in" |
    "$directory/xlintst$precision" > "$report"

[ "$(grep -ci 'passed the' "$report")" = $passes ] && ! grep -qiE 'fail|\*\*\*' "$report"
