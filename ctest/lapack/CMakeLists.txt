set(CMAKE_CXX_STANDARD 17)
set(CMAKE_ENABLE_EXPORTS ON)
# The test matrices hold Inf and subnormals, for which C's complex product calls a slow helper.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fcx-fortran-rules>)
set(HERE ${CMAKE_CURRENT_SOURCE_DIR})
set(REFERENCE LD_LIBRARY_PATH=${SYSTEM_LIBRARIES}/lapack:${SYSTEM_LIBRARIES}/blas)
set(LP64_LAPACK ${SYSTEM_LIBRARIES}/lapack/liblapack.so.3)
set(ILP64_LAPACK ${SYSTEM_LIBRARIES}/lapack64/liblapack64.so.3)

# Integer widths and spellings: these depend on what else is linked, so they run in every build.

# configure_spelling(TARGET INT GESV C_GESV LIBRARY...). The libraries stay linked although unused.
function(configure_spelling target int gesv c_gesv)
  target_compile_definitions(${target} PRIVATE INT=${int} GESV=${gesv} C_GESV=${c_gesv})
  target_link_libraries(${target} PRIVATE -Wl,--no-as-needed ${ARGN})
endfunction()

function(add_spelling_program name)
  add_executable(${name} spelling.c)
  configure_spelling(${name} ${ARGN})
  gabbro_test(lapack.${name} COMMAND ${HERE}/logged.sh dgesv $<TARGET_FILE:${name}>)
endfunction()

function(add_spelling_module name int)
  add_library(${name} MODULE spelling.c)
  target_compile_definitions(${name} PRIVATE MODULE)
  configure_spelling(${name} ${int} dgesv_ LAPACKE_dgesv ${ARGN})
endfunction()

add_spelling_program(unsuffixed int32_t dgesv_ LAPACKE_dgesv Gabbro::gabbro)
add_spelling_program(unsuffixed_lp64 int32_t dgesv_ LAPACKE_dgesv Gabbro::lapack ${LP64_LAPACK})
add_spelling_program(unsuffixed_ilp64 int64_t dgesv_ LAPACKE_dgesv Gabbro::lapack ${ILP64_LAPACK})
add_spelling_program(suffixed int64_t dgesv_64_ LAPACKE_dgesv_64 Gabbro::lapack)
add_spelling_program(suffixed_openblas int64_t dgesv_64_ LAPACKE_dgesv64_ Gabbro::lapack)
add_spelling_program(scipy int32_t scipy_dgesv_ scipy_LAPACKE_dgesv Gabbro::lapack ${ILP64_LAPACK})
add_spelling_program(scipy_ilp64 int64_t scipy_dgesv_64_ scipy_LAPACKE_dgesv64_ Gabbro::lapack)
add_spelling_program(mkl_lower int32_t dgesv LAPACKE_dgesv Gabbro::lapack)
add_spelling_program(mkl_upper_ilp64 int64_t DGESV LAPACKE_dgesv Gabbro::lapack ${ILP64_LAPACK})
add_spelling_program(mkl_lower_suffixed int64_t dgesv_64 LAPACKE_dgesv_64 Gabbro::lapack)
add_spelling_program(mkl_upper_suffixed int64_t DGESV_64 LAPACKE_dgesv_64 Gabbro::lapack)
add_spelling_program(gabbro64 int64_t dgesv_ LAPACKE_dgesv Gabbro::gabbro64)

# The linker must not drop the LAPACK that gives the width.
add_executable(as_needed spelling.c)
target_compile_definitions(as_needed PRIVATE INT=int64_t GESV=dgesv_ C_GESV=LAPACKE_dgesv)
target_link_options(as_needed PRIVATE LINKER:--as-needed)
target_link_libraries(as_needed PRIVATE Gabbro::lapack ${ILP64_LAPACK})
gabbro_test(lapack.as_needed COMMAND ${HERE}/logged.sh dgesv $<TARGET_FILE:as_needed>)

add_library(tail_call SHARED tail_call.c)
target_compile_options(tail_call PRIVATE -O2)
target_link_libraries(tail_call PRIVATE ${ILP64_LAPACK})
add_spelling_module(lp64_module int32_t ${LP64_LAPACK})
add_spelling_module(ilp64_module int64_t ${ILP64_LAPACK})
add_spelling_module(tail_module int64_t tail_call)
target_compile_definitions(tail_module PRIVATE TAIL_CALL)
gabbro_program(load_modules SOURCES load_modules.c LIBRARIES ${CMAKE_DL_LIBS})
gabbro_test(lapack.both_widths_in_one_process ENVIRONMENT ${PRELOAD}
  COMMAND ${HERE}/logged.sh dgesv $<TARGET_FILE:load_modules>
    $<TARGET_FILE:lp64_module> $<TARGET_FILE:ilp64_module>)
gabbro_test(lapack.ilp64_tail_call ENVIRONMENT ${PRELOAD} LABELS once
  COMMAND ${HERE}/logged.sh dgesv $<TARGET_FILE:load_modules> $<TARGET_FILE:tail_module>)

add_spelling_module(gabbro64_module int64_t Gabbro::gabbro64)
gabbro_test(lapack.gabbro64_beside_lp64_module ENVIRONMENT ${PRELOAD} LABELS once
  COMMAND ${HERE}/logged.sh dgesv $<TARGET_FILE:load_modules>
    $<TARGET_FILE:lp64_module> $<TARGET_FILE:gabbro64_module>)
gabbro_program(reload_modules SOURCES reload_modules.c LIBRARIES ${CMAKE_DL_LIBS})
set(RELOAD ${HERE}/logged.sh dgesv $<TARGET_FILE:reload_modules>
  $<TARGET_FILE:lp64_module> $<TARGET_FILE:ilp64_module>)
gabbro_test(lapack.reloaded_modules.local COMMAND ${RELOAD} ENVIRONMENT ${PRELOAD})
gabbro_test(lapack.reloaded_modules.global COMMAND ${RELOAD} ENVIRONMENT ${PRELOAD} GLOBAL_SCOPE=1 LABELS once)

# own_handle_test(NAME LIBRARY BITS MODULE [VARIABLE=VALUE])
function(own_handle_test name library bits module)
  gabbro_test(lapack.own_handle.${name} ENVIRONMENT ${ARGN} LABELS once COMMAND ${VENV}/bin/python
    ${HERE}/own_handle.py ${Gabbro_PREFIX}/lib/${library} ${bits} $<TARGET_FILE:${module}>)
endfunction()

add_spelling_module(ilp64_fortran_module int64_t ${ILP64_LAPACK})
target_compile_definitions(ilp64_fortran_module PRIVATE FORTRAN_ONLY)
own_handle_test(opened libgabbro.so 32 ilp64_fortran_module)
own_handle_test(preloaded libgabbro_lapack.so 32 ilp64_module ${PRELOAD})
own_handle_test(gabbro64 libgabbro64.so 64 ilp64_fortran_module)

gabbro_program(fortran_linked SOURCES solve.f90 LIBRARIES Gabbro::gabbro)
gabbro_program(fortran_ilp64 SOURCES solve.f90 LIBRARIES ${ILP64_LAPACK})
target_compile_options(fortran_ilp64 PRIVATE -fdefault-integer-8)
gabbro_test(lapack.fortran_linked COMMAND fortran_linked)
gabbro_test(lapack.fortran_ilp64_preloaded ENVIRONMENT ${PRELOAD}
  COMMAND ${HERE}/logged.sh "zgetrf zgetrs zgetri" $<TARGET_FILE:fortran_ilp64>)
gabbro_program(expert_ilp64 SOURCES expert.f90 LIBRARIES ${ILP64_LAPACK})
target_compile_options(expert_ilp64 PRIVATE -fdefault-integer-8)
gabbro_test(lapack.host_calls_lange_ilp64 ENVIRONMENT ${PRELOAD}
  COMMAND ${HERE}/logged.sh "slange sgecon clange" $<TARGET_FILE:expert_ilp64>)

if(WITH_FEATURES)
  return()
endif()

# Results.

foreach(name routines hard_inputs bad_arguments lapacke stress condition band)
  gabbro_program(${name} SOURCES ${name}.cpp LIBRARIES Gabbro::lapack Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_library(prototypes OBJECT prototypes.c)
target_link_libraries(prototypes PRIVATE Gabbro::lapack)
gabbro_test(lapack.routines COMMAND routines)
gabbro_test(lapack.bad_arguments COMMAND bad_arguments)
gabbro_test(lapack.band COMMAND band ${LP64_LAPACK} ENVIRONMENT ${REFERENCE})
gabbro_test(lapack.lapacke COMMAND lapacke liblapacke.so.3 ENVIRONMENT ${REFERENCE})
gabbro_program(nancheck SOURCES nancheck.c LIBRARIES Gabbro::lapack)
gabbro_program(reference_nancheck SOURCES nancheck.c LIBRARIES -llapacke)
target_include_directories(reference_nancheck PRIVATE ${Gabbro_PREFIX}/include)
gabbro_test(lapack.nancheck
  COMMAND ${HERE}/nancheck.sh $<TARGET_FILE:nancheck> $<TARGET_FILE:reference_nancheck>)
gabbro_test(lapack.settings COMMAND ${HERE}/settings.sh $<TARGET_FILE:unsuffixed> ${WITH_MOCK_CUDA})
gabbro_test(lapack.no_calls COMMAND ${HERE}/no_calls.sh $<TARGET_FILE:load_modules> ${LP64_LAPACK} ${PRELOAD})
foreach(setting SIMD=auto SIMD=avx2 SIMD=scalar NUM_THREADS=1)
  gabbro_test(lapack.hard_inputs.${setting} COMMAND hard_inputs ENVIRONMENT GABBRO_${setting})
  gabbro_test(lapack.condition.${setting} COMMAND condition ${LP64_LAPACK}
    ENVIRONMENT GABBRO_${setting} ${REFERENCE})
endforeach()
# Tall enough for threads to share a panel.
gabbro_test(lapack.hard_inputs.large COMMAND hard_inputs 1101 LABELS long)
foreach(panel cpu lapack)
  gabbro_test(lapack.hard_inputs.mock_cuda.${panel}_panel COMMAND hard_inputs 131
    ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_BACKEND=gpu GABBRO_PANEL=${panel})
endforeach()

gabbro_program(zeros_with_gpu SOURCES zeros_with_gpu.cpp LIBRARIES Gabbro::gabbro)
foreach(case "cpu;0" "gpu;1400")
  list(POP_FRONT case route dense_order)
  gabbro_test(lapack.zeros_with_gpu.${route}
    ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_BACKEND=auto GABBRO_NUM_THREADS=1 GABBRO_LOG=1
    COMMAND bash -o pipefail -c "$<TARGET_FILE:zeros_with_gpu> ${dense_order} 2>&1 | grep 'dgesv route=${route} '")
endforeach()

foreach(p s d c z ds zc)
  set(routines ${p}gesv)
  if(p MATCHES "^.$")
    string(APPEND routines " ${p}getrf ${p}getrs ${p}getri ${p}gecon ${p}lange ${p}gbtrf ${p}gbtrs ${p}gbsv")
  endif()
  set(tester ${HERE}/logged.sh ${routines} ${HERE}/tester.sh ${SYSTEM_LIBRARIES}/lapack ${p})
  gabbro_test(lapack.tester.${p} COMMAND ${tester} ENVIRONMENT ${PRELOAD} ${REFERENCE})
  gabbro_test(lapack.tester.${p}.large COMMAND ${tester} ENVIRONMENT ${PRELOAD} ${REFERENCE} LARGEST=132 LABELS long)
  # These check the refined residual against a bound that is within reach of the BLAS's rounding.
  if(p MATCHES "^..$")
    gabbro_test(lapack.tester.${p}.openblas COMMAND ${tester}
      ENVIRONMENT ${PRELOAD} LD_LIBRARY_PATH=${SYSTEM_LIBRARIES}/openblas-pthread OPENBLAS_NUM_THREADS=1)
  endif()
endforeach()

# Unmodified programs.

set(PYTEST ${VENV}/bin/python -m pytest -q -p no:cacheprovider --capture=sys)
gabbro_test(lapack.python COMMAND ${HERE}/logged.sh "dgesv dgetrf dgetrs dgetri" ${PYTEST} ${HERE}/test_preload.py
  ENVIRONMENT ${PRELOAD} PYTHONDONTWRITEBYTECODE=1)
gabbro_test(lapack.numpy_suite ENVIRONMENT ${PRELOAD}
  COMMAND ${HERE}/logged.sh "dgesv zgesv dgetrf zgetrf" ${PYTEST} -m "not slow" --pyargs numpy.linalg)
gabbro_test(lapack.scipy_solvers ENVIRONMENT ${PRELOAD}
  COMMAND ${HERE}/logged.sh "sgetrf cgetrs dgetri zgetrf dgecon zlange dgbsv" ${PYTEST} -m "not slow"
    --pyargs scipy.linalg.tests.test_decomp_lu scipy.linalg.tests.test_basic -k "not Lstsq")
gabbro_test(lapack.scipy_suite ENVIRONMENT ${PRELOAD} LABELS long
  COMMAND ${HERE}/logged.sh "sgetrf dgetrs cgetri zgesv" ${PYTEST} -m "not slow" --pyargs scipy.linalg)
gabbro_test(lapack.octave ENVIRONMENT ${PRELOAD} LABELS long
  COMMAND ${HERE}/logged.sh "dgetrf dgetrs dgetri zgetrf sgetrf dgecon" octave-cli --norc --no-history ${HERE}/preload.m)
gabbro_test(lapack.r ENVIRONMENT ${PRELOAD} LABELS long
  COMMAND ${HERE}/logged.sh "dgesv dgetrf zgesv dgecon dlange" Rscript --vanilla ${HERE}/preload.R)

# Effects on the host process.

add_library(failing_malloc MODULE failing_malloc.c)
foreach(name many_threads shared_factors forks small_stacks no_side_effects_on_host_process)
  gabbro_test(lapack.stress.${name} COMMAND stress ${name})
endforeach()
add_library(mock_cpus MODULE mock_cpus.c)
gabbro_test(lapack.stress.oversubscribed COMMAND stress oversubscribed
  ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:mock_cpus> MOCK_CPU_COUNT=4)
gabbro_test(lapack.stress.failed_allocations COMMAND stress failed_allocations
  ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:failing_malloc>)

set(VALGRIND valgrind -q --error-exitcode=1 --fair-sched=yes --leak-check=full
  --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect)
gabbro_test(lapack.valgrind.routines COMMAND ${VALGRIND} $<TARGET_FILE:routines>)
gabbro_test(lapack.valgrind.bad_arguments COMMAND ${VALGRIND} $<TARGET_FILE:bad_arguments>)
gabbro_test(lapack.valgrind.threads COMMAND ${VALGRIND} $<TARGET_FILE:stress> shared_factors)
gabbro_test(lapack.valgrind.many_threads COMMAND ${VALGRIND} $<TARGET_FILE:stress> many_threads
  LABELS long)
