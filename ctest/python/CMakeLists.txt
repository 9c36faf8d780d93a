# The Python package, installed in virtual environments outside the checkout.
if(WITH_FEATURES)
  return()
endif()

set(PYTEST ${VENV}/bin/python -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set(PATHS GABBRO_TREE=${Gabbro_PREFIX} MOCK_CUDA=${MOCK_CUDA} MOCK_CPUS=$<TARGET_FILE:mock_cpus>)
gabbro_test(python.wheel COMMAND ${PYTEST} -k "not gpu_check" ENVIRONMENT ${PATHS})
gabbro_test(python.gpu_check COMMAND ${PYTEST} -k gpu_check ENVIRONMENT ${PATHS} LABELS long)
gabbro_test(python.from_git LABELS long COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from_git.sh ${REPOSITORY})
# These run scripts/wheel.sh, which works in build/python.
set_tests_properties(python.wheel python.gpu_check PROPERTIES RESOURCE_LOCK wheel)
