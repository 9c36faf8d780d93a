#!/bin/bash
# exports.sh PREFIX REPOSITORY: each library exports its families' symbols and nothing else.
set -euo pipefail
lib=$1/lib generated=$2/src/abi/generated variables=$2/src/abi/magma/constants.rs

list_exported() { nm -D --defined-only --format=just-symbols "$lib/$1" | sort; }
list_declared() { grep -hoP '^pub (.*? fn|static) \K\w+' "$@" | sort; }
has_soname() { readelf -d "$lib/$1" | grep -F "soname: [$2]"; }

# The Rust source is read here independently of the version scripts in link/.
diff <(list_exported libgabbro.so) <(list_declared "$generated"/*.rs "$variables")
diff <(list_exported gabbro/libmagma.so) <(list_declared "$generated/magma.rs" "$variables")
diff <(list_exported libgabbro_lapack.so) <(comm -23 <(list_exported libgabbro.so) <(list_exported gabbro/libmagma.so))
diff <(list_exported libgabbro64.so) <(list_exported libgabbro_lapack.so | grep -v '^p[sdcz]')

# The names that real programs bind, spelled out apart from the generator.
expected=$(printf '%s\n' {,scipy_}{{s,d,c,z}{getrf,getrs,gesv,getri,gecon,lange,gbtrf,gbtrs,gbsv},dsgesv,zcgesv}{_,_64_} \
    {{s,d,c,z}{getrf,getrs,gesv,getri,gecon,lange,gbtrf,gbtrs,gbsv},dsgesv,zcgesv}{,_64} \
    {{S,D,C,Z}{GETRF,GETRS,GESV,GETRI,GECON,LANGE,GBTRF,GBTRS,GBSV},DSGESV,ZCGESV}{,_64} gabbro_{get,set}_num_threads gabbro_get_info \
    LAPACKE_{{s,d,c,z}{getrf,getrs,gesv,getri,gecon,lange,gbtrf,gbtrs,gbsv},dsgesv,zcgesv}{,_work}{,_64,64_} | sort)
diff <(comm -13 <(list_exported libgabbro_lapack.so) - <<< "$expected") /dev/null

# JAX would take these for a whole MAGMA; and the others would shadow the host's own.
diff <(list_exported libgabbro_lapack.so | grep -i magma) /dev/null
diff <(list_exported libgabbro.so | grep -E '^(LAPACKE_|p)?xerbla|getrf2_$|^ilaver') /dev/null

has_soname libgabbro.so libgabbro.so.0
has_soname libgabbro64.so libgabbro64.so.0
has_soname libgabbro_lapack.so libgabbro_lapack.so.0
has_soname gabbro/libmagma.so libmagma.so
