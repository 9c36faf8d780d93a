// A matrix whose factorization is known, and exact in single precision in any order of operations.
#ifndef GABBRO_TEST_EXACT_H
#define GABBRO_TEST_EXACT_H

#include "check.h"
#include <magma_v2.h>
#include <stddef.h>

// Below the diagonal, the rows of L repeat.
enum { PERIOD = 5 };

static float exact_l(size_t i, size_t k) {
  return i == k ? 1 : ((int)((i * 2 + k * 3) % PERIOD) - 2) / 4.0f;
}

static float exact_u(size_t k, size_t j) { return k == j ? 4 : (int)((k + j) % 3) - 1; }

static float exact_product(size_t i, size_t j) {
  float sum = 0;
  for (size_t k = 0; k <= i && k <= j; k++)
    sum += exact_l(i, k) * exact_u(k, j);
  return sum;
}

// Step k exchanges rows k and m - 1 - k, as long as that row is below it.
static size_t exact_pivot(size_t m, size_t k) { return 2 * k < m ? m - 1 - k : k; }

static void fill_exact_matrix(size_t m, size_t n, float *a, size_t lda) {
  for (size_t j = 0; j < n; j++) {
    float *column = a + j * lda;
    for (size_t i = 0; i < m; i++)
      column[i] = i <= j + PERIOD ? exact_product(i, j) : column[i - PERIOD];
    for (size_t k = 0; k < m && k < n; k++) {
      const float saved = column[k];
      column[k] = column[exact_pivot(m, k)];
      column[exact_pivot(m, k)] = saved;
    }
  }
}

static void check_exact_factors(size_t m, size_t n, const float *lu, size_t lda,
                                const magma_int_t *ipiv) {
  for (size_t j = 0; j < n; j++) {
    const float *column = lu + j * lda;
    CHECK(j >= m || (size_t)ipiv[j] == exact_pivot(m, j) + 1);
    for (size_t i = 0; i < m; i++)
      CHECK(column[i] == (i <= j            ? exact_u(i, j)
                          : i <= j + PERIOD ? exact_l(i, j)
                                            : column[i - PERIOD]));
  }
}

#endif
