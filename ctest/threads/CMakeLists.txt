# Gabbro's threads in a program that has a threaded BLAS or OpenMP.
if(WITH_FEATURES)
  return()
endif()

set(CMAKE_CXX_STANDARD 17)
foreach(name limits host_workers)
  gabbro_program(${name} SOURCES ${name}.cpp LIBRARIES Gabbro::lapack Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

gabbro_program(call_counts SOURCES call_counts.c LIBRARIES Gabbro::lapack Threads::Threads)
gabbro_test(threads.call_counts COMMAND call_counts ENVIRONMENT GABBRO_COUNT_CALLS=1)

set(openblas ${SYSTEM_LIBRARIES}/openblas-pthread/libopenblas.so.0)
set(openblas_openmp ${SYSTEM_LIBRARIES}/openblas-openmp/libopenblas.so.0)
file(GLOB scipy_openblas ${VENV}/lib/*/site-packages/scipy.libs/libscipy_openblas*)
set(libgomp libgomp.so.1)
set(libomp libomp.so.5)
set(MKL_PREFIX ${REPOSITORY}/build/mkl)
set(mkl ${MKL_PREFIX}/lib/mkl.so)

set(REAL_CPUS LD_PRELOAD=$<TARGET_FILE:mock_cpus>)
set(FOUR_CPUS ${REAL_CPUS} MOCK_CPU_COUNT=4)
# OpenMP finds the real CPUs by other means.
set(FOUR_THREADS ${FOUR_CPUS} OMP_NUM_THREADS=4)
foreach(name GABBRO OPENBLAS GOTO MKL BLIS OMP)
  list(APPEND CLEARED_LIMITS -u ${name}_NUM_THREADS)
endforeach()

# thread_test(PROGRAM TEST [WITH LIBRARY ARGUMENT...] [AS SUFFIX] ENVIRONMENT ...), where LIBRARY is
# the name of one of the variables above.
function(thread_test program test)
  cmake_parse_arguments(PARSE_ARGV 2 TEST "" "AS" "WITH;ENVIRONMENT")
  list(POP_FRONT TEST_WITH library)
  string(JOIN . name threads ${test} ${library} ${TEST_AS})
  gabbro_test(${name} COMMAND env ${CLEARED_LIMITS} ${TEST_ENVIRONMENT}
    $<TARGET_FILE:${program}> ${test} ${${library}} ${TEST_WITH})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
  if("${library}" STREQUAL "mkl")
    set_tests_properties(${name} PROPERTIES LABELS long FIXTURES_REQUIRED MKL
      ENVIRONMENT LD_LIBRARY_PATH=${MKL_PREFIX}/lib)
  endif()
endfunction()

thread_test(limits own_limit ENVIRONMENT ${FOUR_CPUS} GABBRO_NUM_THREADS=3)
thread_test(limits cgroup_quota ENVIRONMENT ${FOUR_CPUS} "MOCK_CPU_MAX=250000 100000")
thread_test(limits main_thread_exit ENVIRONMENT ${FOUR_CPUS})
thread_test(limits workers_restart ENVIRONMENT ${FOUR_CPUS})
thread_test(limits pending_cancellation ENVIRONMENT GABBRO_LOG=2)
thread_test(limits unloaded_library WITH openblas openblas_set_num_threads ENVIRONMENT ${FOUR_CPUS})
thread_test(limits raised_limit WITH openblas openblas_set_num_threads
  ENVIRONMENT ${FOUR_CPUS} OPENBLAS_NUM_THREADS=1)
foreach(blas openblas openblas_openmp scipy_openblas)
  thread_test(limits host_limit WITH ${blas} openblas_set_num_threads ENVIRONMENT ${FOUR_THREADS})
endforeach()
foreach(blas openblas openblas_openmp)
  foreach(test spinning_workers concurrent_products fork_during_call exit_during_call small_stack)
    thread_test(host_workers ${test} WITH ${blas} ENVIRONMENT ${FOUR_THREADS})
  endforeach()
endforeach()
foreach(openmp libgomp libomp)
  thread_test(limits host_limit WITH ${openmp} omp_set_num_threads ENVIRONMENT ${FOUR_THREADS})
  thread_test(limits raised_limit WITH ${openmp} omp_set_num_threads
    ENVIRONMENT ${FOUR_CPUS} OMP_NUM_THREADS=1)
  thread_test(limits variable_precedence WITH ${openmp} omp_set_num_threads
    ENVIRONMENT ${FOUR_CPUS} OPENBLAS_NUM_THREADS=3 OMP_NUM_THREADS=1)
  thread_test(limits parallel_region WITH ${openmp} ENVIRONMENT ${FOUR_CPUS})
  thread_test(limits bound_thread WITH ${openmp} AS bind ENVIRONMENT ${REAL_CPUS} OMP_PROC_BIND=true)
  thread_test(limits bound_thread WITH ${openmp} AS places ENVIRONMENT ${REAL_CPUS} OMP_PLACES=cores)
  thread_test(limits bound_process WITH ${openmp} ENVIRONMENT ${REAL_CPUS} OMP_PROC_BIND=true)
  thread_test(limits pinned_first_call WITH ${openmp} ENVIRONMENT ${REAL_CPUS})
endforeach()
# SciPy's build is slow with more threads than real CPUs.
set(TWO_THREADS ${FOUR_CPUS} OMP_NUM_THREADS=2)
thread_test(host_workers fork_during_call WITH scipy_openblas ENVIRONMENT ${TWO_THREADS})
thread_test(host_workers two_libraries WITH openblas ${scipy_openblas} ENVIRONMENT ${TWO_THREADS})
thread_test(host_workers two_libraries WITH openblas_openmp ${scipy_openblas} ENVIRONMENT ${TWO_THREADS})
thread_test(host_workers reduced_team WITH openblas_openmp ENVIRONMENT ${FOUR_THREADS} OMP_THREAD_LIMIT=2)
thread_test(host_workers fork_before_product WITH openblas_openmp ENVIRONMENT ${FOUR_THREADS})

gabbro_test(threads.threadpoolctl
  COMMAND env ${CLEARED_LIMITS} MOCK_CPU_COUNT=4 ${PRELOAD}:$<TARGET_FILE:mock_cpus>
    ${VENV}/bin/python -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_threadpoolctl.py)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  gabbro_test(threads.install_mkl LABELS long
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_mkl.sh ${VENV} ${MKL_PREFIX})
  set_tests_properties(threads.install_mkl PROPERTIES FIXTURES_SETUP MKL)
  # Without MKL_DYNAMIC=false, MKL caps its limit at the real cores.
  set(MKL_THREADS ${FOUR_THREADS} MKL_DYNAMIC=false)
  thread_test(limits host_limit WITH mkl MKL_Set_Num_Threads ENVIRONMENT ${MKL_THREADS})
  thread_test(limits raised_limit WITH mkl MKL_Set_Num_Threads ENVIRONMENT ${MKL_THREADS} MKL_NUM_THREADS=1)
  foreach(test spinning_workers concurrent_products fork_during_call exit_during_call small_stack)
    thread_test(host_workers ${test} WITH mkl ENVIRONMENT ${MKL_THREADS})
  endforeach()
endif()
