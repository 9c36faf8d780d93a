// Source as written for MAGMA 1, beside calls with a queue. It is built as C99 and as C++.
#include <magma.h>
#include <magma_lapack.h>

#include "check.h"

int main(void) {
  const double a[4] = {1, 3, 2, 4};
  double x[4] = {4, 6, 0, 0}, *da, *dx, *dy;
  magma_int_t ipiv[2], info;
  magma_queue_t queue, other, current;
  magma_init();
  CHECK(magma_get_dgetrf_nb(700) == magma_get_dgetrf_nb(700, 700));
  CHECK(magma_dmalloc(&da, 4) == 0 && magma_dmalloc(&dx, 4) == 0 && magma_dmalloc(&dy, 4) == 0);
  magma_queue_create(&queue);
  magma_queue_create(0, &other);
  magmablasSetKernelStream(queue);
  magmablasGetKernelStream(&current);
  CHECK(current == queue);

  // A^T (1, 1) = (4, 6).
  magma_dsetmatrix(2, 2, a, 2, da, 2);
  magma_setvector(2, sizeof(double), x, 1, dx, 1);
  magmablas_dlacpy('A', 2, 2, da, 2, dy, 2);
  CHECK(magma_dgetrf_gpu(2, 2, dy, 2, ipiv, &info) == 0);
  CHECK(magma_dgetrs_gpu('T', 2, 1, dy, 2, ipiv, dx, 2, &info) == 0);
  magma_dgemv('N', 2, 2, 1.0, da, 2, dx, 1, 0.0, dx + 2, 1);
  magma_dgetvector(4, dx, 1, x, 1);
  CHECK(fabs(x[0] - 1) + fabs(x[1] - 1) + fabs(x[2] - 3) + fabs(x[3] - 7) < 1e-13);

  // A^T A = (10, 14; 14, 20), then its rows divided by 2, and transposed.
  magma_dgemm('T', MagmaNoTrans, 2, 2, 2, 1.0, da, 2, da, 2, 0.0, dy, 2);
  magmablas_dlaset(MagmaUpperLower, 2, 2, 0.0, 2.0, dx, 2);
  magma_dtrsm('L', 'U', 'N', 'N', 2, 2, 1.0, dx, 2, dy, 2);
  magmablas_dlaswp(2, dy, 2, 1, 1, ipiv, 1);
  magmablas_dtranspose_inplace(2, dy, 2);
  magma_device_sync();
  magmablas_dtranspose(2, 2, dy, 2, dx, 2, other);
  magma_getmatrix(2, 2, sizeof(double), dx, 2, x, 2, other);
  CHECK(x[0] == 7 && x[1] == 10 && x[2] == 5 && x[3] == 7);

  // y = 2 (7, 10, 5, 7) + (7, 5, 10, 7), scaled by 2; then y += (7, 10) (7, 10)^T, and 3 x - y.
  magma_daxpy(4, 2.0, dx, 1, dy, 1);
  magma_dscal_v1(4, 2.0, dy, 1);
  magma_dger(2, 2, 1.0, dx, 1, dx, 1, dy, 2);
  magmablas_dgeadd2(2, 2, 3.0, dx, 2, -1.0, dy, 2);
  CHECK(magma_ddot(2, dx, 1, dy, 1) == 7 * -70 + 10 * -90 && magma_dnrm2(1, dy, 1, queue) == 70);

  const magma_int_t two = 2;
  CHECK(lapackf77_dlange(MagmaMaxNormStr, &two, &two, x, &two, NULL) == 10);
  magmablasSetKernelStream(NULL);
  magma_queue_destroy(queue);
  magma_queue_destroy(other);
  return magma_finalize() != 0;
}
