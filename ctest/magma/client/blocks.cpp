// A block-diagonal solver, as in SUNDIALS and MFEM, with the headers that other clients include.
#include <magma_config.h>
#include <magma_batched.h>
#include <magma_operators.h>
#include <magma_z.h>
#include <magma_zvbatched.h>
#include <magmasparse.h>

#include "check.h"

using Complex = magmaDoubleComplex;
constexpr magma_int_t n = 2, block_count = 3;

static Complex **upload_blocks(const Complex *host, magma_int_t cols, Complex **device,
                               magma_queue_t queue) {
  Complex **array;
  CHECK(magma_zmalloc(device, n * cols * block_count) == MAGMA_SUCCESS);
  CHECK(magma_malloc((void **)&array, block_count * sizeof *array) == MAGMA_SUCCESS);
  magma_zsetmatrix(n, cols * block_count, host, n, *device, n, queue);
  magma_zset_pointer(array, *device, n, 0, 0, n * cols, block_count, queue);
  return array;
}

template <class T, class Real> static void test_operators(T a, T b, Real s) {
  const T sum = {4, 6}, difference = {2, 2}, product = {-5, 10};
  CHECK(a + b == sum && a - b == difference && a * b == product && fabs(product / b - a) < 1e-5);
  CHECK(real(a + s) == 5 && imag(s + a) == 4 && real(a - s) == 1 && s - a == -(a - s));
  CHECK(a * s == a + a && s * a == a + a && (a + a) / s == a && fabs(s / b * b - s) < 1e-5);
  CHECK(a * conj(a) == 25 && 25 == a * conj(a) && a != 3 && 3 != a && a != b);
  CHECK(fabs(a) == 5 && abs1(a) == 7 && abs1(-s) == 2 && conj(s) == real(s) && imag(s) == 0);
  T c = a;
  c += b, c -= s, c *= b, c /= s;
  CHECK(c == (sum - s) * b / s);
}

int main() {
  test_operators(MAGMA_C_MAKE(3, 4), MAGMA_C_MAKE(1, 2), 2.0f);
  test_operators(MAGMA_Z_MAKE(3, 4), MAGMA_Z_MAKE(1, 2), 2.0);

  Complex a[n * n * block_count], expected[n * block_count], actual[n * block_count] = {};
  for (int k = 0; k < n * n * block_count; k++) a[k] = MAGMA_Z_MAKE(k * k % 7, k + 1);
  for (int k = 0; k < n * block_count; k++) expected[k] = MAGMA_Z_MAKE(1, k);
  magma_queue_t queue;
  CHECK(magma_init() == MAGMA_SUCCESS);
  magma_queue_create_from_cuda(0, nullptr, nullptr, nullptr, &queue);
  Complex *da, *dx, *db, **a_array = upload_blocks(a, n, &da, queue);
  Complex **x_array = upload_blocks(expected, 1, &dx, queue);
  Complex **b_array = upload_blocks(actual, 1, &db, queue);
  magma_int_t *ipiv, **ipiv_array, *info;
  CHECK(magma_imalloc(&ipiv, n * block_count) == 0 && magma_imalloc_pinned(&info, block_count) == 0);
  CHECK(magma_malloc((void **)&ipiv_array, block_count * sizeof *ipiv_array) == 0);
  magma_iset_pointer(ipiv_array, ipiv, 1, 0, 0, n, block_count, queue);

  // b = A x, and then b = inv(A) b.
  magmablas_zgemm_batched(MagmaNoTrans, MagmaNoTrans, n, 1, n, MAGMA_Z_ONE, a_array, n, x_array, n,
                          MAGMA_Z_ZERO, b_array, n, block_count, queue);
  CHECK(magma_zgetrf_batched(n, n, a_array, n, ipiv_array, info, block_count, queue) == 0);
  CHECK(magma_zgetrs_batched(MagmaNoTrans, n, 1, a_array, n, ipiv_array, b_array, n, block_count,
                             queue) == 0);
  magma_zgetvector(n * block_count, db, 1, actual, 1, queue);
  for (int k = 0; k < n * block_count; k++)
    CHECK(info[k / n] == 0 && fabs(actual[k] - expected[k]) < 1e-12);
  magma_queue_destroy(queue);
  return magma_finalize();
}
