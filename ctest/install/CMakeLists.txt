gabbro_test(install.exports
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh ${Gabbro_PREFIX} ${REPOSITORY})
gabbro_test(install.inlined LABELS once
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/inlined.sh ${Gabbro_PREFIX})
gabbro_test(install.new_user LABELS once
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/new_user.sh ${Gabbro_PREFIX}/../tree ${REPOSITORY})
gabbro_test(install.debian LABELS long
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/debian.sh ${Gabbro_PREFIX}/../tree ${REPOSITORY})
gabbro_test(install.from_clone LABELS long
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from_clone.sh ${REPOSITORY})
gabbro_test(install.julia LABELS long
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/julia.sh ${Gabbro_PREFIX} ${REPOSITORY}/build/julia)
