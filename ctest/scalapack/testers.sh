#!/bin/sh
# testers.sh MPI PRELOAD TESTER: runs one of ScaLAPACK's testers, such as .../xdlu, under the preload.
# They exit with 0 whatever happens, so the result is read from their output and Gabbro's log.
set -eu
mpi=$1 preload=$2 tester=$3
script_directory=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$script_directory/LU.dat" "$script_directory/INV.dat" .

fail() {
    cat output log
    echo "$tester: $1" >&2
    exit 1
}

"$script_directory/../../scripts/mpirun.sh" "$mpi" 6 "LD_PRELOAD=$preload" GABBRO_LOG=2 "$tester" \
    > output 2> log || fail "it did not finish"
grep -Eq '^ *[1-9][0-9]* tests completed and passed' output || fail "no test passed"
grep -Eq '^ *0 tests completed and failed' output || fail "some tests failed"
grep -Eq '^ *0 tests skipped' output || fail "some tests were skipped"
precision=$(basename "$tester" | cut -c2)
case $tester in
*inv) routines="getrf getri" ;;
*) routines="getrf getrs" ;;
esac
for routine in $routines; do
    for grid in "p=1 q=1" "p=2 q=2" "p=3 q=1" "p=1 q=4" "p=2 q=3"; do
        grep -q "gabbro: p$precision$routine route=grid.* $grid " log ||
            fail "no call of p$precision$routine reached Gabbro on $grid"
    done
done
grep 'tests completed and passed' output
