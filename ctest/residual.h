// The matrix arithmetic with which the C and C++ tests check results: loops in double precision on
// views of matrices of any of the four precisions.
#ifndef GABBRO_TEST_RESIDUAL_H
#define GABBRO_TEST_RESIDUAL_H

#include "check.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>

// Entry (i, j) has index i * row_stride + j * col_stride in `data`. It consists of one real number
// of `real_bytes` bytes, or of two if `is_complex`.
typedef struct {
  const void *data;
  size_t rows, cols, row_stride, col_stride, real_bytes;
  bool is_complex, is_conjugated;
} MatrixView;

typedef struct {
  double re, im;
} Complex;

static inline MatrixView view_column_major(const void *data, size_t rows, size_t cols, size_t ld,
                                           size_t real_bytes, bool is_complex) {
  const MatrixView a = {data, rows, cols, 1, ld, real_bytes, is_complex, false};
  return a;
}

// op(A), where `op` is N, T or C in either case.
static inline MatrixView view_op(char op, MatrixView a) {
  if (toupper(op) == 'N') return a;
  MatrixView result = a;
  result.rows = a.cols, result.row_stride = a.col_stride;
  result.cols = a.rows, result.col_stride = a.row_stride;
  result.is_conjugated = a.is_conjugated != (toupper(op) == 'C');
  return result;
}

static inline double read_real(const MatrixView *a, size_t index) {
  return a->real_bytes == sizeof(float) ? ((const float *)a->data)[index]
                                        : ((const double *)a->data)[index];
}

static inline Complex read_entry(const MatrixView *a, size_t i, size_t j) {
  const size_t index = (i * a->row_stride + j * a->col_stride) << a->is_complex;
  const double im = a->is_complex ? read_real(a, index + 1) : 0;
  const Complex value = {read_real(a, index), a->is_conjugated ? -im : im};
  return value;
}

// max(bound, |re + i im|), where NaN counts as infinity.
static inline double max_with_modulus(double bound, double re, double im) {
  if (fabs(re) + fabs(im) <= bound) return bound;
  return isnan(re) || isnan(im) ? INFINITY : fmax(bound, hypot(re, im));
}

// max |A(i, j)|, or infinity if A has a NaN.
static inline double find_max_modulus(MatrixView a) {
  double max_modulus = 0;
  for (size_t j = 0; j < a.cols; j++)
    for (size_t i = 0; i < a.rows; i++) {
      const Complex value = read_entry(&a, i, j);
      max_modulus = max_with_modulus(max_modulus, value.re, value.im);
    }
  return max_modulus;
}

// max |A B - alpha C| over the entries, or infinity if one is NaN. Skips the zeros of B.
static inline double compute_residual(MatrixView a, MatrixView b, Complex alpha, MatrixView c) {
  CHECK(a.rows == c.rows && a.cols == b.rows && b.cols == c.cols);
  // A contiguous copy of A, followed by one column of the product.
  const size_t m = a.rows;
  Complex *packed_a = (Complex *)malloc((m * (a.cols + 1) + 1) * sizeof(Complex));
  CHECK(packed_a);
  Complex *sums = packed_a + m * a.cols;
  for (size_t k = 0; k < a.cols; k++)
    for (size_t i = 0; i < m; i++) packed_a[i + k * m] = read_entry(&a, i, k);

  double residual = 0;
  for (size_t j = 0; j < c.cols; j++) {
    for (size_t i = 0; i < m; i++) sums[i].re = sums[i].im = 0;
    for (size_t k = 0; k < a.cols; k++) {
      const Complex x = read_entry(&b, k, j), *column = packed_a + k * m;
      if (a.is_complex && (x.re != 0 || x.im != 0))
        for (size_t i = 0; i < m; i++) {
          const double re = column[i].re, im = column[i].im;
          sums[i].re += re * x.re - im * x.im, sums[i].im += re * x.im + im * x.re;
        }
      else if (x.re != 0)
        for (size_t i = 0; i < m; i++) sums[i].re += column[i].re * x.re;
    }
    for (size_t i = 0; i < m; i++) {
      const Complex y = read_entry(&c, i, j);
      residual = max_with_modulus(residual, sums[i].re - (alpha.re * y.re - alpha.im * y.im),
                                  sums[i].im - (alpha.re * y.im + alpha.im * y.re));
    }
  }
  free(packed_a);
  return residual;
}

#endif
