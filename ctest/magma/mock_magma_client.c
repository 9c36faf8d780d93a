// A client of the mock MAGMA, to be run with Gabbro preloaded: as a program, or as a module.
#include "check.h"
#include "mock_magma.h"

#pragma weak magmablas_dlaset

int main(void) {
  double *a, product = 0;
  magma_int_t ipiv[2], *list = ipiv, info;
  magma_queue_t queue;
  CHECK(magma_init() == 0 && magma_dmalloc(&a, 4) == 0);
  magma_queue_create(3, &queue);
  CHECK(mock_magma_calls.runtime == 3 && mock_magma_other_routine());
  magma_dgemm(MagmaNoTrans, MagmaNoTrans, 1, 1, 1, 100, a, 1, a, 1, 20, &product, 4000, queue);
  CHECK(product == 4123);

  // The mock lacks laset, so Gabbro's runs, on the mock's queue.
  magmablas_dlaset(MagmaFull, 2, 2, 4, 1, a, 2, queue);
  CHECK(magma_dgetrf_gpu(2, 2, a, 2, ipiv, &info) == 0 && ipiv[0] == 2 && a[3] == 3.75);
  const int accessed = mock_magma_calls.accessors;
  CHECK(magma_dgetrf_batched(2, 2, &a, 2, &list, &info, 1, queue) == 0);
  CHECK(info == 0 && ipiv[0] == 1 && a[1] == 0.0625);
  CHECK(mock_magma_calls.lu == 0 && mock_magma_calls.accessors == accessed + 2);
  magma_queue_destroy(queue);
  return 0;
}
