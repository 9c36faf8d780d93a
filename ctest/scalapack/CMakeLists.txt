# ScaLAPACK's routines on real MPI. Both MPIs get the same library.
set(CMAKE_ENABLE_EXPORTS ON)
link_libraries(${CMAKE_DL_LIBS})
add_library(yield MODULE yield.c)
add_library(failing_mpi MODULE failing_mpi.c)
set(yield $<TARGET_FILE:yield>)

foreach(mpi openmpi mpich)
  file(GLOB scalapack ${SYSTEM_LIBRARIES}/libscalapack-${mpi}.so.*)
  list(GET scalapack 0 scalapack)
  foreach(name on_mpi compare_with_scalapack solve_and_invert ilp64)
    gabbro_program(${name}_${mpi} SOURCES ${name}.c LIBRARIES Gabbro::gabbro ${scalapack})
  endforeach()

  set(mpirun ${REPOSITORY}/scripts/mpirun.sh ${mpi})
  set(compare_with_scalapack $<TARGET_FILE:compare_with_scalapack_${mpi}> ${scalapack})
  gabbro_test(scalapack-${mpi} LABELS once
    COMMAND ${mpirun} 7 LD_PRELOAD=${yield} $<TARGET_FILE:on_mpi_${mpi}> ${scalapack})
  gabbro_test(scalapack-${mpi}-compare_with_scalapack LABELS once
    COMMAND ${mpirun} 6 LD_PRELOAD=${yield} ${compare_with_scalapack} 100)
  gabbro_test(scalapack-${mpi}-compare_with_scalapack.long LABELS long
    COMMAND ${mpirun} 8 LD_PRELOAD=${yield} ${compare_with_scalapack} 2000)
  set(solve_and_invert LD_PRELOAD=${yield} $<TARGET_FILE:solve_and_invert_${mpi}> ${scalapack})
  gabbro_test(scalapack-${mpi}-solve_and_invert LABELS once
    COMMAND ${mpirun} 6 ${solve_and_invert} 48)
  gabbro_test(scalapack-${mpi}-solve_and_invert.long LABELS long
    COMMAND ${mpirun} 8 ${solve_and_invert} 600)
  gabbro_test(scalapack-${mpi}-ilp64 LABELS once
    COMMAND ${mpirun} 2 LD_PRELOAD=${yield} $<TARGET_FILE:ilp64_${mpi}>)
  gabbro_test(scalapack-${mpi}-failure_ends_the_job LABELS once
    COMMAND ${mpirun} 3 LD_PRELOAD=${yield}:$<TARGET_FILE:failing_mpi> ${compare_with_scalapack} 100)
  set_tests_properties(scalapack-${mpi}-failure_ends_the_job PROPERTIES
    PASS_REGULAR_EXPRESSION "MPI_Wait failed with status 17. aborting the MPI job")

  foreach(tester xslu xdlu xclu xzlu xsinv xdinv xcinv xzinv)
    gabbro_test(scalapack-${mpi}-${tester} LABELS once
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/testers.sh ${mpi}
        ${Gabbro_PREFIX}/lib/libgabbro_lapack.so:${yield}
        ${SYSTEM_LIBRARIES}/scalapack/${mpi}-tests/${tester})
  endforeach()
endforeach()

# The errors do not depend on the MPI, so these use the loop's last.
gabbro_test(scalapack-accuracy LABELS once COMMAND ${mpirun} 2 ${solve_and_invert} 6 140)
gabbro_test(scalapack-accuracy.long LABELS long COMMAND ${mpirun} 4 ${solve_and_invert} 24 600)

# Ranks that wait for each other are very slow when another test competes for the cores.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES
  RUN_SERIAL ON TIMEOUT 300 ENVIRONMENT OPENBLAS_NUM_THREADS=1)

add_library(other_scalapack SHARED unknown_mpi.c)
target_compile_definitions(other_scalapack PRIVATE LIBRARY)
target_include_directories(other_scalapack PRIVATE ${Gabbro_PREFIX}/include)
gabbro_program(unknown_mpi SOURCES unknown_mpi.c
  LIBRARIES Gabbro::lapack -Wl,--no-as-needed other_scalapack)
gabbro_program(no_blacs SOURCES unknown_mpi.c LIBRARIES Gabbro::lapack)
target_compile_definitions(unknown_mpi PRIVATE NO_SCALAPACK=0)
target_compile_definitions(no_blacs PRIVATE NO_SCALAPACK=1)
gabbro_test(scalapack-unknown_mpi LABELS once COMMAND unknown_mpi ENVIRONMENT GABBRO_LOG=1)
set_tests_properties(scalapack-unknown_mpi PROPERTIES
  PASS_REGULAR_EXPRESSION "^gabbro: forwarding to ScaLAPACK: [^\n]*\ndone\n$")
gabbro_test(scalapack-no_blacs LABELS once COMMAND no_blacs)
