// A mock of MAGMA on host memory, with its own queue layout. It counts its calls.
#include "mock_magma.h"

#include <stdlib.h>
#include <string.h>

struct magma_queue {
  char filler[24];
  magma_int_t device;
  int syncs;
};

struct MockMagmaCalls mock_magma_calls;
#define CALL_SITE const char *func, const char *file, int line
#pragma GCC diagnostic ignored "-Wunused-parameter"

magma_int_t magma_init(void) { return mock_magma_calls.runtime++, 0; }

magma_int_t magma_malloc(void **block, size_t bytes) {
  return mock_magma_calls.runtime++, !(*block = malloc(bytes));
}

void magma_queue_create_internal(magma_device_t device, magma_queue_t *queue, CALL_SITE) {
  mock_magma_calls.runtime++;
  *queue = memset(malloc(sizeof **queue), 0xab, sizeof **queue);
  (*queue)->device = device, (*queue)->syncs = 0;
}

void magma_queue_destroy_internal(magma_queue_t queue, CALL_SITE) {
  mock_magma_calls.runtime++, free(queue);
}

void magma_queue_sync_internal(magma_queue_t queue, CALL_SITE) { queue->syncs++; }

magma_int_t magma_queue_get_device(magma_queue_t queue) {
  return mock_magma_calls.accessors++, queue->device;
}

magma_cuda_stream_t magma_queue_get_cuda_stream(magma_queue_t queue) {
  return mock_magma_calls.accessors++, NULL;
}

void magma_dgemm(magma_trans_t ta, magma_trans_t tb, magma_int_t m, magma_int_t n, magma_int_t k,
                 double alpha, const double *a, magma_int_t lda, const double *b, magma_int_t ldb,
                 double beta, double *c, magma_int_t ldc, magma_queue_t queue) {
  *c = alpha + beta + ldc + queue->device;
}

magma_int_t magma_dgetrf_gpu(magma_int_t m, magma_int_t n, double *a, magma_int_t lda,
                             magma_int_t *ipiv, magma_int_t *info) {
  return mock_magma_calls.lu++, *info = MAGMA_ERR_NOT_IMPLEMENTED;
}

magma_int_t magma_dgetrf_batched(magma_int_t m, magma_int_t n, double **a, magma_int_t lda,
                                 magma_int_t **ipiv, magma_int_t *info, magma_int_t count,
                                 magma_queue_t queue) {
  return mock_magma_calls.lu++, MAGMA_ERR_NOT_IMPLEMENTED;
}

bool mock_magma_other_routine(void) {
  magma_queue_t queue;
  magma_queue_create(5, &queue);
  magma_queue_sync(queue);
  const bool own_layout = queue->device == 5 && queue->syncs == 1;
  magma_queue_destroy(queue);
  return own_layout;
}
