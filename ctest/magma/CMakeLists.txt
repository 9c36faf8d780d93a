# MAGMA's interface, through libmagma.so. Each program runs as the machine allows, on its GPU or on
# host memory, and again with mock CUDA libraries: with Gabbro's kernels, and with cuBLAS alone.
set(MAGMA_HEADERS ${Gabbro_PREFIX}/include/gabbro)
set(MAGMA_OPTIONS $<TARGET_PROPERTY:Gabbro::magma,INTERFACE_COMPILE_OPTIONS>)
set(WITH_KERNELS ${WITH_MOCK_CUDA} MOCK_GPUS=2)
set(WITH_CUBLAS_ALONE ${WITH_KERNELS} MOCK_KERNELS=0)

# magma_test(NAME SOURCES ... [DEFINITIONS ...] [LIBRARIES ...] [ENVIRONMENT ...])
function(magma_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "SOURCES;DEFINITIONS;LIBRARIES;ENVIRONMENT")
  gabbro_program(${name} SOURCES ${TEST_SOURCES}
    LIBRARIES Gabbro::magma ${TEST_LIBRARIES} ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE ${TEST_DEFINITIONS})
  string(REPLACE magma_ magma. test ${name})
  gabbro_test(${test} COMMAND ${name} ENVIRONMENT ${TEST_ENVIRONMENT})
  # The batches' kernels have their tests below.
  if(NOT name MATCHES batched)
    gabbro_test(${test}.kernels COMMAND ${name} ENVIRONMENT ${TEST_ENVIRONMENT} ${WITH_KERNELS})
  endif()
  if(NOT name STREQUAL magma_repeated)
    gabbro_test(${test}.cublas COMMAND ${name} short LABELS once
      ENVIRONMENT ${TEST_ENVIRONMENT} ${WITH_CUBLAS_ALONE})
  endif()
endfunction()

foreach(topic lu blas batched)
  foreach(precision s d c z)
    magma_test(magma_${topic}_${precision} SOURCES ${topic}.c DEFINITIONS PRECISION=${precision})
  endforeach()
endforeach()
foreach(precision s d c z)
  magma_test(magma_multi_gpu_${precision} SOURCES multi_gpu.c DEFINITIONS PRECISION=${precision}
    ENVIRONMENT GABBRO_BACKEND=gpu MAGMA_NGR_NB=128)
endforeach()
magma_test(magma_mixed_ds SOURCES mixed.c DEFINITIONS PRECISION=d LOW=s HAS_ITEREF)
magma_test(magma_mixed_zc SOURCES mixed.c DEFINITIONS PRECISION=z LOW=c)
magma_test(magma_runtime SOURCES runtime.c DEFINITIONS PRECISION=z ENVIRONMENT MAGMA_NUM_GPUS=2)
magma_test(magma_user_cuda_handles SOURCES user_cuda_handles.c DEFINITIONS PRECISION=s)
magma_test(magma_repeated SOURCES repeated.c DEFINITIONS PRECISION=d)
# batch_route(NAME PRECISION ARGUMENT ROUTES [VARIABLE...]): the log proves which routes were taken.
function(batch_route name precision argument routes)
  set(test magma.batched_${precision}.${name})
  gabbro_test(${test} COMMAND sh -c "$<TARGET_FILE:magma_batched_${precision}> ${argument} 2> ${test}.log &&
      test \"$(echo $(sed -n 's/.*total .getrf_batched route=\\([^ ]*\\).*/\\1/p' ${test}.log | sort))\" = '${routes}'"
    ENVIRONMENT ${WITH_KERNELS} GABBRO_LOG=1 ${ARGN} LABELS once)
endfunction()
batch_route(kernels s "" "cublas fused")
batch_route(kernels c short "cublas fused")
batch_route(kernels z short "cublas fused")
batch_route(fused d "" fused GABBRO_PANEL=gpu)
batch_route(fused c short fused GABBRO_PANEL=gpu MOCK_PROCESSORS=2 MOCK_CLUSTER=0)
batch_route(fused z short fused GABBRO_PANEL=gpu MOCK_CLUSTER=2)
# What fails its check is not used.
batch_route(no_cublas s short fused MOCK_IDLE_KERNELS=cublas)
batch_route(no_kernels s short one-by-one MOCK_IDLE_KERNELS=Solve)
# This one also runs with 64-bit integers.
batch_route(kernels d short "cublas fused")
set_tests_properties(magma.batched_d.kernels PROPERTIES LABELS "")
gabbro_program(magma_failures SOURCES failures.c LIBRARIES Gabbro::magma ${CMAKE_DL_LIBS})
target_compile_definitions(magma_failures PRIVATE PRECISION=d)
gabbro_test(magma.failures.kernels COMMAND magma_failures ENVIRONMENT ${WITH_KERNELS})
gabbro_program(magma_synchronization SOURCES synchronization.c
  LIBRARIES Gabbro::magma ${CMAKE_DL_LIBS})
target_compile_definitions(magma_synchronization PRIVATE PRECISION=d)
gabbro_test(magma.synchronization COMMAND magma_synchronization)
gabbro_test(magma.synchronization.kernels COMMAND magma_synchronization ENVIRONMENT ${WITH_KERNELS})
add_library(constructor_module MODULE constructor.c)
target_link_libraries(constructor_module PRIVATE Gabbro::magma m)
target_compile_definitions(constructor_module PRIVATE PRECISION=d AS_MODULE)
gabbro_program(magma_constructor SOURCES constructor.c LIBRARIES Gabbro::magma ${CMAKE_DL_LIBS})
target_compile_definitions(magma_constructor PRIVATE PRECISION=d)
gabbro_test(magma.constructor.kernels COMMAND magma_constructor $<TARGET_FILE:constructor_module>
  ENVIRONMENT ${WITH_KERNELS})
# With GABBRO_BACKEND=cpu, device memory is copied and never read in place.
foreach(name lu_z batched_d mixed_zc)
  gabbro_test(magma.${name}.cpu_backend COMMAND magma_${name} short LABELS once
    ENVIRONMENT ${WITH_KERNELS} GABBRO_BACKEND=cpu)
endforeach()

configure_file(version1.c version1.cpp COPYONLY)
magma_test(magma_version1_c99 SOURCES version1.c LIBRARIES ${SYSTEM_LIBRARIES}/liblapack.so.3)
magma_test(magma_version1_cpp SOURCES version1.cpp LIBRARIES ${SYSTEM_LIBRARIES}/liblapack.so.3)
set_target_properties(magma_version1_c99 magma_version1_cpp
  PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11)
target_compile_options(magma_version1_c99 PRIVATE -pedantic)
target_compile_options(magma_version1_cpp PRIVATE -pedantic)

magma_test(magma_fortran SOURCES ${MAGMA_HEADERS}/magma.f90 module.f90)
target_compile_options(magma_fortran
  PRIVATE $<$<IN_LIST:-DMAGMA_ILP64,${MAGMA_OPTIONS}>:-fdefault-integer-8>)

gabbro_test(magma.client COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/client/run.sh ${Gabbro_PREFIX}/lib/gabbro)
gabbro_test(magma.dependencies LABELS once
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dependencies.sh ${Gabbro_PREFIX}/../tree)

# In front of another MAGMA. The mock has host memory, so any GPU is hidden.
add_library(mock_magma SHARED mock_magma.c)
target_include_directories(mock_magma PUBLIC ${MAGMA_HEADERS})
target_compile_options(mock_magma PUBLIC ${MAGMA_OPTIONS})
add_library(mock_magma_module MODULE mock_magma_client.c)
gabbro_program(mock_magma_client SOURCES mock_magma_client.c LIBRARIES mock_magma)
gabbro_program(mock_magma_host SOURCES mock_magma_host.c LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(mock_magma_host PRIVATE ${MAGMA_HEADERS})
target_compile_options(mock_magma_host PRIVATE ${MAGMA_OPTIONS})
target_link_libraries(mock_magma_module PRIVATE mock_magma)
set(IN_FRONT CUDA_VISIBLE_DEVICES= LD_PRELOAD=${Gabbro_PREFIX}/lib/libgabbro.so)
gabbro_test(magma.in_front COMMAND mock_magma_client ENVIRONMENT ${IN_FRONT})
gabbro_test(magma.in_front_of_local COMMAND mock_magma_host $<TARGET_FILE:mock_magma_module>
  ENVIRONMENT ${IN_FRONT})
gabbro_test(magma.in_front_of_itself COMMAND magma_runtime ENVIRONMENT ${IN_FRONT})

gabbro_test(magma.documented LABELS once COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/documented.sh
  ${REPOSITORY}/docs/magma.md ${Gabbro_PREFIX}/lib/gabbro/libmagma.so)
