# Tests of the installed library, as a user's build sees it. `make test-c` runs them.
#
# Labels: `long` tests run only in `make test-long`; `once` tests skip the build with all features.
# A test that cannot run here exits with status 77, and is reported as skipped.
cmake_minimum_required(VERSION 3.20)
project(GabbroTests C CXX Fortran)
enable_testing()

find_package(Gabbro REQUIRED)
find_package(Threads REQUIRED)
set(CMAKE_C_STANDARD 11)
add_compile_options(-O1 -g -Wall -Wextra -Werror)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

set(REPOSITORY ${CMAKE_CURRENT_SOURCE_DIR}/..)
set(SYSTEM_LIBRARIES /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(PRELOAD LD_PRELOAD=${Gabbro_PREFIX}/lib/libgabbro_lapack.so)
# The mock CUDA libraries, which gpu/ builds, and the environment that makes a test load them.
set(MOCK_CUDA ${REPOSITORY}/build/mock_cuda)
set(WITH_MOCK_CUDA LD_LIBRARY_PATH=${MOCK_CUDA}:${MOCK_CUDA}/nvrtc XDG_CACHE_HOME=${MOCK_CUDA})

# gabbro_test(NAME COMMAND ... [ENVIRONMENT ...] [LABELS ...])
function(gabbro_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "COMMAND;ENVIRONMENT;LABELS")
  add_test(NAME ${name} COMMAND ${TEST_COMMAND})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${TEST_ENVIRONMENT}" LABELS "${TEST_LABELS}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# gabbro_program(NAME SOURCES ... LIBRARIES ...)
function(gabbro_program name)
  cmake_parse_arguments(PARSE_ARGV 1 PROGRAM "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${PROGRAM_SOURCES})
  target_link_libraries(${name} PRIVATE ${PROGRAM_LIBRARIES} m)
endfunction()

add_subdirectory(gpu)
add_subdirectory(install)
add_subdirectory(lapack)
add_subdirectory(magma)
add_subdirectory(python)
add_subdirectory(scalapack)
add_subdirectory(threads)
