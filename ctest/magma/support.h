// Matrices and checks for the tests of MAGMA's interface. PRECISION is s, d, c or z.
// Nothing is freed.
#ifndef GABBRO_MAGMA_TEST_SUPPORT_H
#define GABBRO_MAGMA_TEST_SUPPORT_H

#include "check.h"
#include "residual.h"

#include <complex.h>
#include <float.h>
#include <magma_v2.h>
#include <string.h>

#define JOIN_(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_(a, b, c)
#define MAGMA(name) JOIN(magma_, PRECISION, name)
#define MAGMABLAS(name) JOIN(magmablas_, PRECISION, name)
#define GET(name) JOIN(magma_get_, PRECISION, name)
#define EACH(type, name, ...)                                                                      \
  for (type name##s_[] = {__VA_ARGS__}, *name##_ = name##s_, name;                                 \
       name##_ < name##s_ + sizeof name##s_ / sizeof name && (name = *name##_, 1); name##_++)
#define EACH_TRANS(name) EACH(magma_trans_t, name, MagmaNoTrans, MagmaTrans, MagmaConjTrans)
#define EACH_ENTRY(a)                                                                              \
  for (Int j = 0; j < (a).cols; j++)                                                               \
    for (Int i = 0; i < (a).rows; i++)

typedef magma_int_t Int;
typedef double complex Value;
typedef float entry_s_, real_s_, real_c_;
typedef double entry_d_, real_d_, real_z_;
typedef magmaFloatComplex entry_c_;
typedef magmaDoubleComplex entry_z_;
typedef JOIN(entry_, PRECISION, _) T;
typedef JOIN(real_, PRECISION, _) Real;

#define IS_COMPLEX (sizeof(T) > sizeof(Real))
#define EPSILON (sizeof(Real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON)
#define PADDING 777.0

static magma_queue_t queue;

// A matrix on the device, with a mirror on the host. Rows beyond `rows` hold PADDING.
typedef struct {
  Int rows, cols, ld;
  T *host, *device;
} Matrix;

static inline Int min_int(Int a, Int b) { return a < b ? a : b; }

static inline T to_scalar(Value value) {
  const Real parts[2] = {creal(value), cimag(value)};
  T result;
  memcpy(&result, parts, sizeof result);
  return result;
}

// A view of the host's mirror of op(A).
static inline MatrixView view_host(magma_trans_t trans, Matrix a) {
  return view_op("NTC"[trans - MagmaNoTrans],
                 view_column_major(a.host, a.rows, a.cols, a.ld, sizeof(Real), IS_COMPLEX));
}

static inline Value to_value(T scalar) {
  Real parts[2] = {0, 0};
  memcpy(parts, &scalar, sizeof scalar);
  return CMPLX(parts[0], parts[1]);
}

static inline Value get_entry(Matrix a, Int i, Int j) { return to_value(a.host[i + j * a.ld]); }

static inline void set_entry(Matrix a, Int i, Int j, Value value) {
  a.host[i + j * a.ld] = to_scalar(value);
}

static inline Value get_op_entry(magma_trans_t trans, Matrix a, Int i, Int j) {
  return trans == MagmaNoTrans ? get_entry(a, i, j)
         : trans == MagmaTrans ? get_entry(a, j, i)
                               : conj(get_entry(a, j, i));
}

static inline Value random_value(void) {
  static uint32_t state = 1;
  Real parts[2];
  for (int k = 0; k < 2; k++) parts[k] = (state = state * 1664525 + 1013904223) / 0x1p31 - 1;
  return CMPLX(parts[0], IS_COMPLEX ? parts[1] : 0);
}

static inline Matrix upload(Matrix a) {
  MAGMA(setmatrix)(a.ld, a.cols, a.host, a.ld, a.device, a.ld, queue);
  return a;
}

static inline Matrix download(Matrix a) {
  MAGMA(getmatrix)(a.ld, a.cols, a.device, a.ld, a.host, a.ld, queue);
  for (Int j = 0; j < a.cols; j++)
    for (Int i = a.rows; i < a.ld; i++) CHECK(get_entry(a, i, j) == PADDING);
  return a;
}

static inline Matrix make_random_matrix(Int rows, Int cols) {
  Matrix a = {rows, cols, rows + 3, NULL, NULL};
  CHECK(MAGMA(malloc_cpu)(&a.host, a.ld * cols) == 0 && MAGMA(malloc)(&a.device, a.ld * cols) == 0);
  for (Int j = 0; j < cols; j++)
    for (Int i = 0; i < a.ld; i++) set_entry(a, i, j, i < rows ? random_value() : PADDING);
  return upload(a);
}

static inline Matrix slice_columns(Matrix a, Int first, Int count) {
  return (Matrix){a.rows, count, a.ld, a.host + first * a.ld, a.device + first * a.ld};
}

// Makes `a` diagonally dominant, so that it needs no pivoting. Does not upload it.
static inline Matrix make_dominant(Matrix a) {
  for (Int k = 0; k < min_int(a.rows, a.cols); k++)
    set_entry(a, k, k, get_entry(a, k, k) + 2 * a.rows + 1);
  return a;
}

static inline Matrix clone_matrix(Matrix a) {
  Matrix copy = make_random_matrix(a.rows, a.cols);
  memcpy(copy.host, a.host, a.ld * a.cols * sizeof(T));
  return upload(copy);
}

static inline Matrix fill_matrix(Matrix a, Value off_diagonal, Value diagonal) {
  EACH_ENTRY(a) set_entry(a, i, j, i == j ? diagonal : off_diagonal);
  return upload(a);
}

static inline bool have_same_bits(Matrix a, Matrix b) {
  return memcmp(a.host, b.host, a.ld * a.cols * sizeof(T)) == 0;
}

// The triangle of `a` that BLAS would read, with zeros beside it.
static inline Matrix extract_triangle(Matrix a, magma_uplo_t uplo, magma_diag_t diag) {
  Matrix t = clone_matrix(a);
  EACH_ENTRY(t) {
    if (i == j ? diag == MagmaUnit : (i < j) != (uplo == MagmaUpper)) set_entry(t, i, j, i == j);
  }
  return t;
}

// Pivots that no routine has written are out of range.
static inline Int *allocate_integers(Int count) {
  Int *integers;
  CHECK(magma_imalloc_cpu(&integers, count) == 0);
  memset(integers, 0xff, count * sizeof(Int));
  return integers;
}

static inline bool is_close(Value actual, Value expected, double scale) {
  return cabs(actual - expected) <= 8 * EPSILON * scale;
}

// P A = L U, entry by entry against |L| |U|. With pivots, no multiplier is larger than 1.
static inline void check_factors(Matrix a, Matrix lu, const Int *pivots) {
  const Int steps = min_int(a.rows, a.cols);
  Int source[a.rows + 1];
  for (Int i = 0; i < a.rows; i++) source[i] = i;
  for (Int k = 0; pivots && k < steps; k++) {
    CHECK(pivots[k] > k && pivots[k] <= a.rows);
    const Int saved = source[k];
    source[k] = source[pivots[k] - 1], source[pivots[k] - 1] = saved;
  }
  EACH_ENTRY(a) {
    Value sum = 0;
    double scale = 0;
    for (Int k = 0; k <= min_int(i, j); k++) {
      const Value term = (k == i ? 1 : get_entry(lu, i, k)) * get_entry(lu, k, j);
      sum += term, scale += fabs(creal(term)) + fabs(cimag(term));
    }
    CHECK(is_close(sum, get_entry(a, source[i], j), scale * sqrt(steps)));
    CHECK(!pivots || i <= j || cabs(get_entry(lu, i, j)) <= (IS_COMPLEX ? 1.5 : 1));
  }
}

// op(A) op(B) = alpha C, in norm.
static inline void check_product(magma_trans_t op_a, Matrix a, magma_trans_t op_b, Matrix b,
                                 Value alpha, Matrix c) {
  const MatrixView left = view_host(op_a, a), right = view_host(op_b, b);
  const double scale = left.cols * find_max_modulus(left) * find_max_modulus(right);
  const Complex c_factor = {creal(alpha), cimag(alpha)};
  CHECK(isfinite(scale));
  CHECK(compute_residual(left, right, c_factor, view_host(MagmaNoTrans, c)) <= 8 * EPSILON * scale);
}

static inline void check_solution(magma_trans_t trans, Matrix a, Matrix x, Matrix b) {
  check_product(trans, a, MagmaNoTrans, x, 1, b);
}

// X A = I, which is the residual that LAPACK's getri keeps small.
static inline void check_inverse(Matrix a, Matrix x) {
  static Matrix identity;
  if (identity.rows != a.rows) identity = fill_matrix(make_random_matrix(a.rows, a.rows), 0, 1);
  check_product(MagmaNoTrans, x, MagmaNoTrans, a, 1, identity);
}

// A X = I.
static inline void check_right_inverse(Matrix a, Matrix x) { check_inverse(x, a); }

#endif
