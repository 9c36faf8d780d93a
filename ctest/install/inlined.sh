#!/bin/bash
# inlined.sh PREFIX: no kernel calls a vector instruction as a function, which is ten times slower.
set -euo pipefail
symbols=$(nm --demangle "$1/lib/libgabbro.so")
barrier=optimization_barrier

# The test would pass vacuously on a stripped library, or after either name has changed.
grep -q 'gabbro_kernels::' <<< "$symbols"
grep -q "fn $barrier(" "$(dirname "$0")/../../crates/kernels/src/simd/x86.rs"
diff <(grep -E "core_arch::x86::(avx|fma|sse)|::$barrier" <<< "$symbols") /dev/null
