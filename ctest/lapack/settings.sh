#!/bin/bash
# settings.sh PROGRAM WITH_MOCK_CUDA...: what the settings make a program that calls dgesv twice print.
# The other arguments are the variables that select the mock CUDA libraries.
set -euo pipefail
program=$1
shift

# expect LINES PATTERN VARIABLE=VALUE...: stderr has that many lines (a glob), and one matches.
expect() {
    local lines=$1 pattern=$2 printed
    shift 2
    printed=$(env -i "$@" "$program" 2>&1 > /dev/full)
    if [[ $(grep -c . <<< "$printed") != $lines ]] || ! grep -qE "$pattern" <<< "$printed"; then
        echo "With $*, expected $lines lines and /$pattern/, but got: $printed"
        exit 1
    fi
}

expect 0 '^$'
expect 0 '^$' GABBRO_LOG=0 GABBRO_BACKEND= GABBRO_MATH=' ' OMP_NUM_THREADS=many
expect 2 '^gabbro: total dgesv route=cpu calls=2 seconds=' GABBRO_LOG=1
expect 4 '^gabbro: dgesv route=cpu n=3 nrhs=1 seconds=' GABBRO_LOG=2
expect 2 'simd=scalar .* backend=cpu panel=cpu math=strict' GABBRO_LOG=' 1' \
    GABBRO_BACKEND=CPU GABBRO_PANEL=' Cpu ' GABBRO_MATH=$'STRICT\n' GABBRO_SIMD=scalar

expect 1 'GABBRO_BACKEND="cuda" is not one of auto, cpu, gpu; using auto' GABBRO_BACKEND=cuda
expect 1 'GABBRO_LOG="%s\\n2" is not' GABBRO_LOG=$'%s\n2'
for bad in 0 -1 2.5 two 99999999999999999999999; do
    expect 1 "GABBRO_NUM_THREADS=\"$bad\" is not a positive integer" GABBRO_NUM_THREADS=$bad
done

expect 2 'threads=1 ' GABBRO_LOG=1 GABBRO_NUM_THREADS=' 1 ' OMP_NUM_THREADS=2
expect 2 'threads=1 ' GABBRO_LOG=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=2
expect 2 'threads=1 ' GABBRO_LOG=1 OMP_NUM_THREADS=1,4

lapack_panels=("$@" GABBRO_BACKEND=gpu GABBRO_PANEL=lapack)
expect '*' 'total dgetrf2 route=lapack calls=2 ' "${lapack_panels[@]}" GABBRO_LOG=1
expect '*' 'system LAPACK: .*liblapack64.so.3, 64-bit' "${lapack_panels[@]}" GABBRO_LOG=1 \
    GABBRO_LAPACK=' liblapack64.so.3 '
expect 1 'ignoring GABBRO_LAPACK="/no/such.so": it cannot' "${lapack_panels[@]}" GABBRO_LAPACK=/no/such.so
expect 1 'ignoring .*: its integer width differs' "${lapack_panels[@]}" \
    GABBRO_LAPACK=liblapack64.so.3 LD_PRELOAD='libgabbro.so.0 liblapack.so.3'
