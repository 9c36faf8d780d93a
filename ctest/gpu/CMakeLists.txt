add_custom_target(mock_cuda ALL
  COMMAND env -u MAKEFLAGS make -s -C ${REPOSITORY}/tests/mock_cuda OUT=${MOCK_CUDA})

gabbro_program(multi_gpu SOURCES multi_gpu.c LIBRARIES Gabbro::gabbro)
gabbro_test(gpu.multi_gpu COMMAND multi_gpu ENVIRONMENT GABBRO_BACKEND=gpu)
gabbro_test(gpu.multi_gpu.mock_cuda COMMAND multi_gpu 8
  ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_BACKEND=gpu MOCK_GPUS=8 MAGMA_NGR_NB=128)

# 2^31 + 192 entries.
gabbro_program(huge SOURCES huge.c LIBRARIES Gabbro::gabbro)
gabbro_test(gpu.huge_on_cpu COMMAND huge 33554435 64 ENVIRONMENT GABBRO_BACKEND=cpu LABELS once)

set(TIMER ${VENV}/bin/python -B -m harness.gpu ${Gabbro_PREFIX}/lib/libgabbro.so --precisions z)
gabbro_test(gpu.timer
  COMMAND ${TIMER} --sizes 40 --counts 3 --only cublas gabbro/kernels --sweep GABBRO_GPU_WIDTH=16,32
    --routines getrf getrf/pinned gesv/pageable getrs256 getri refine
      getrf_batched getrs_batched getri_batched getrf_vbatched
  ENVIRONMENT ${WITH_MOCK_CUDA} PYTHONPATH=${REPOSITORY}/benches LABELS once)

# The forward error beside OpenBLAS's: with cuBLAS's GEMM, and with split products.
set(FORWARD_ERROR ${VENV}/bin/python -B ${CMAKE_CURRENT_SOURCE_DIR}/forward_error.py
  ${Gabbro_PREFIX}/lib/libgabbro.so)
gabbro_test(gpu.forward_error COMMAND ${FORWARD_ERROR} --sizes 150
  ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_BACKEND=gpu GABBRO_GPU_WIDTH=64 LABELS once)
gabbro_test(gpu.forward_error.batched COMMAND ${FORWARD_ERROR} --sizes 8 32 100 300 --batched
  ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_PANEL=gpu LABELS long)
gabbro_test(gpu.forward_error.split COMMAND ${FORWARD_ERROR} --sizes 600 --precisions sc
  ENVIRONMENT ${WITH_MOCK_CUDA} GABBRO_BACKEND=gpu GABBRO_MATH=split LABELS long)
