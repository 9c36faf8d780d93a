// The BLAS and auxiliary routines, single and batched.
#include "support.h"

#define COMPLEX_c 1
#define COMPLEX_z 1
#if JOIN(COMPLEX_, PRECISION, )
#define DOTU MAGMA(dotu)
#define DOTC MAGMA(dotc)
#define GERU MAGMA(geru)
#define GERC MAGMA(gerc)
#define magma_cnrm2 magma_scnrm2
#define magma_znrm2 magma_dznrm2
#else
#define DOTU MAGMA(dot)
#define DOTC DOTU
#define GERU MAGMA(ger)
#define GERC GERU
#endif
#define NRM2 MAGMA(nrm2)

static Matrix random_operand(magma_trans_t trans, Int rows, Int cols) {
  return trans == MagmaNoTrans ? make_random_matrix(rows, cols) : make_random_matrix(cols, rows);
}

// Entry (i, j) of alpha op(A) op(B) + beta C.
static void check_gemm(magma_trans_t ta, magma_trans_t tb, Value alpha, Matrix a, Matrix b,
                       Value beta, Matrix before, Matrix c) {
  const Int inner_dim = ta == MagmaNoTrans ? a.cols : a.rows;
  EACH_ENTRY(c) {
    Value sum = beta == 0 ? 0 : beta * get_entry(before, i, j);
    for (Int k = 0; k < inner_dim; k++)
      sum += alpha * get_op_entry(ta, a, i, k) * get_op_entry(tb, b, k, j);
    CHECK(is_close(get_entry(c, i, j), sum, inner_dim + 1));
  }
}

static void test_gemm(Int m, Int n, Int k, Value beta) {
  const Value alpha = random_value();
  EACH_TRANS(ta)
    EACH_TRANS(tb) {
      Matrix a = random_operand(ta, m, k), b = random_operand(tb, k, n),
             before = make_random_matrix(m, n);
      Matrix c = clone_matrix(beta == 0 ? fill_matrix(before, NAN, NAN) : before);
      MAGMA(gemm)(ta, tb, m, n, k, to_scalar(alpha), a.device, a.ld, b.device, b.ld,
                  to_scalar(beta), c.device, c.ld, queue);
      check_gemm(ta, tb, alpha, a, b, beta, before, download(c));
    }
}

static void zero_alpha_does_not_read_the_operands(void) {
  Matrix nan = fill_matrix(make_random_matrix(4, 4), NAN, NAN), before = make_random_matrix(4, 4),
         c = clone_matrix(before);
  MAGMA(gemm)('N', 'N', 4, 4, 4, to_scalar(0), nan.device, 7, nan.device, 7, to_scalar(1), c.device,
              7, queue);
  MAGMA(gemv)('N', 4, 4, to_scalar(0), nan.device, 7, nan.device, 1, to_scalar(1), c.device, 1,
              queue);
  CHECK(have_same_bits(download(c), before));
}

static T **make_pointer_array(Matrix all, Int cols, Int count) {
  T **array;
  CHECK(magma_malloc((void **)&array, count * sizeof *array) == 0);
  MAGMA(set_pointer)(array, all.device, all.ld, 0, 0, all.ld * cols, count, queue);
  return array;
}

// Each item has its own A and C, and all share B.
static void test_gemm_batched(magma_trans_t tb, Int count) {
  const Int m = 2, n = 3, k = 4;
  const Value alpha = random_value(), beta = random_value();
  Matrix a = make_random_matrix(m, k * count), b = random_operand(tb, k, n);
  Matrix before = make_random_matrix(m, n * count), c = clone_matrix(before);
  MAGMABLAS(gemm_batched_strided)(MagmaNoTrans, tb, m, n, k, to_scalar(alpha), a.device, a.ld,
                                  a.ld * k, b.device, b.ld, 0, to_scalar(beta), c.device, c.ld,
                                  c.ld * n, count, queue);
  download(c);
  for (Int s = 0; s < count; s++)
    check_gemm(MagmaNoTrans, tb, alpha, slice_columns(a, s * k, k), b, beta,
               slice_columns(before, s * n, n), slice_columns(c, s * n, n));

  Matrix d = clone_matrix(before);
  (count % 2 ? MAGMA(gemm_batched) : MAGMABLAS(gemm_batched))(
      MagmaNoTrans, tb, m, n, k, to_scalar(alpha), (const T **)make_pointer_array(a, k, count),
      a.ld, (const T **)make_pointer_array(b, 0, count), b.ld, to_scalar(beta),
      make_pointer_array(d, n, count), d.ld, count, queue);
  CHECK(have_same_bits(download(d), c));
}

static void gemm_batched_only_scales_if_k_is_zero(void) {
  Matrix before = make_random_matrix(2, 6), c = clone_matrix(before);
  MAGMA(gemm_batched)(MagmaTrans, MagmaNoTrans, 2, 3, 0, to_scalar(1), NULL, 1, NULL, 1,
                      to_scalar(2), make_pointer_array(c, 3, 2), c.ld, 2, queue);
  download(c);
  EACH_ENTRY(c) CHECK(get_entry(c, i, j) == 2 * get_entry(before, i, j));
}

static Int get_vector_index(Int k, Int length, Int inc) {
  return (inc > 0 ? k : k + 1 - length) * inc;
}

static Value get_vector_entry(Matrix x, Int k, Int length, Int inc) {
  return get_entry(x, get_vector_index(k, length, inc), 0);
}

// Compares the whole of y, so also the gaps between its entries, with alpha x + beta y_before.
static void check_axpby(Int n, Value alpha, Matrix x, Int incx, Value beta, Matrix before, Matrix y,
                        Int incy) {
  download(y);
  for (Int k = 0; k < n; k++) {
    const Int index = get_vector_index(k, n, incy);
    const Value old = get_entry(before, index, 0);
    CHECK(is_close(get_entry(y, index, 0), alpha * get_vector_entry(x, k, n, incx) + beta * old, 1));
    set_entry(y, index, 0, old);
  }
  CHECK(have_same_bits(y, before));
  upload(y);
}

static void test_vector_routines(Int n, Int incx, Int incy) {
  const Value alpha = random_value();
  Matrix x = make_random_matrix(60, 1), before = make_random_matrix(60, 1), y = clone_matrix(before);
  MAGMA(axpy)(n, to_scalar(alpha), x.device, incx, y.device, incy, queue);
  check_axpby(n, alpha, x, incx, 1, before, y, incy);
  MAGMA(copy)(n, x.device, incx, y.device, incy, queue);
  check_axpby(n, 1, x, incx, 0, before, y, incy);
  MAGMA(scal)(n, to_scalar(alpha), y.device, incy, queue);
  check_axpby(n, 0, x, incx, incy > 0 ? alpha : 1, before, y, incy);
  if (incx != 0) {
    Matrix swapped = clone_matrix(x);
    MAGMA(swap)(n, swapped.device, incx, y.device, incy, queue);
    check_axpby(n, 1, x, incx, 0, before, y, incy);
    check_axpby(n, 1, before, incy, 0, x, swapped, incx);
  }
  Value dotu = 0, dotc = 0;
  double norm = 0;
  for (Int k = 0; k < n; k++) {
    const Value a = get_vector_entry(x, k, n, incx), b = get_vector_entry(y, k, n, incy);
    dotu += a * b, dotc += conj(a) * b, norm = hypot(norm, cabs(a));
  }
  CHECK(is_close(to_value(DOTU(n, x.device, incx, y.device, incy, queue)), dotu, fabs(1.0 * n)));
  CHECK(is_close(to_value(DOTC(n, x.device, incx, y.device, incy, queue)), dotc, fabs(1.0 * n)));
  CHECK(is_close(NRM2(n, x.device, incx, queue), incx > 0 ? norm : 0, norm));
}

static void nrm2_does_not_overflow_or_underflow(void) {
  const double huge = sizeof(Real) == sizeof(float) ? 0x1p100 : 0x1p1000;
  EACH(double, size, huge, 1 / huge) {
    Matrix x = fill_matrix(make_random_matrix(4, 1), size, size);
    CHECK(is_close(NRM2(4, x.device, 1, queue), 2 * size, size));
  }
}

static void test_ger(Int m, Int n, Int incx, Int incy, bool conjugates) {
  const Value alpha = random_value();
  Matrix x = make_random_matrix(20, 1), y = make_random_matrix(20, 1);
  Matrix before = make_random_matrix(m, n), a = clone_matrix(before);
  if (conjugates) GERC(m, n, to_scalar(alpha), x.device, incx, y.device, incy, a.device, a.ld, queue);
  else GERU(m, n, to_scalar(alpha), x.device, incx, y.device, incy, a.device, a.ld, queue);
  download(a);
  EACH_ENTRY(a) {
    const Value right = get_vector_entry(y, j, n, incy);
    const Value term = alpha * get_vector_entry(x, i, m, incx) * (conjugates ? conj(right) : right);
    CHECK(is_close(get_entry(a, i, j), get_entry(before, i, j) + term, 1));
  }
}

// A count of 1 takes the routine for one matrix.
static void test_gemv(magma_trans_t trans, Int incx, Int incy, Int count) {
  const Int m = 3, n = 5, rows = trans == MagmaNoTrans ? m : n, cols = m + n - rows;
  const Value alpha = random_value(), beta = random_value();
  Matrix a = make_random_matrix(m, n * count), x = make_random_matrix(10, count);
  Matrix before = make_random_matrix(15, count), y = clone_matrix(before);
  if (count == 1)
    MAGMA(gemv)(trans, m, n, to_scalar(alpha), a.device, a.ld, x.device, incx, to_scalar(beta),
                y.device, incy, queue);
  else
    MAGMABLAS(gemv_batched)(trans, m, n, to_scalar(alpha),
                            (const T **)make_pointer_array(a, n, count), a.ld,
                            (const T **)make_pointer_array(x, 1, count), incx, to_scalar(beta),
                            make_pointer_array(y, 1, count), incy, count, queue);
  download(y);
  for (Int s = 0; s < count; s++)
    for (Int i = 0; i < rows; i++) {
      const Int y_index = get_vector_index(i, rows, incy);
      Value sum = beta * get_entry(before, y_index, s);
      for (Int k = 0; k < cols; k++)
        sum += alpha * get_op_entry(trans, slice_columns(a, s * n, n), i, k) *
               get_entry(x, get_vector_index(k, cols, incx), s);
      CHECK(is_close(get_entry(y, y_index, s), sum, cols + 1));
      set_entry(y, y_index, s, get_entry(before, y_index, s));
    }
  CHECK(have_same_bits(y, before));
}

static void test_trsm(magma_side_t side, magma_uplo_t uplo, magma_trans_t trans,
                      magma_diag_t diag) {
  const Int m = 9, n = 6, order = side == MagmaLeft ? m : n;
  Matrix a = upload(make_dominant(make_random_matrix(order, order))), b = make_random_matrix(m, n);
  EACH(Value, alpha, 1, 0, random_value()) {
    Matrix x = clone_matrix(b), t = extract_triangle(a, uplo, diag);
    MAGMA(trsm)(side, uplo, trans, diag, m, n, to_scalar(alpha), a.device, a.ld, x.device, x.ld,
                queue);
    if (side == MagmaLeft) check_product(trans, t, MagmaNoTrans, download(x), alpha, b);
    else check_product(MagmaNoTrans, download(x), trans, t, alpha, b);
  }
}

static void test_trsm_batched(magma_side_t side, magma_uplo_t uplo, magma_trans_t trans,
                              magma_diag_t diag, Int count) {
  const Int m = 3, n = 2, order = side == MagmaLeft ? m : n;
  const Value alpha = random_value();
  Matrix a = make_random_matrix(order, order * count), b = make_random_matrix(m, n * count);
  for (Int s = 0; s < count; s++) make_dominant(slice_columns(a, s * order, order));
  Matrix x = clone_matrix(b);
  (count % 2 ? MAGMA(trsm_batched) : MAGMABLAS(trsm_batched))(
      side, uplo, trans, diag, m, n, to_scalar(alpha), make_pointer_array(upload(a), order, count),
      a.ld, make_pointer_array(x, n, count), x.ld, count, queue);
  download(x);
  EACH(Int, s, 0, count / 2, count - 1) {
    Matrix t = extract_triangle(slice_columns(a, s * order, order), uplo, diag);
    Matrix x_item = slice_columns(x, s * n, n), b_item = slice_columns(b, s * n, n);
    if (side == MagmaLeft) check_product(trans, t, MagmaNoTrans, x_item, alpha, b_item);
    else check_product(MagmaNoTrans, x_item, trans, t, alpha, b_item);
  }
}

static void test_geadd(Int m, Int n, Value beta) {
  const Value alpha = random_value();
  Matrix a = make_random_matrix(m, n), before = make_random_matrix(m, n);
  Matrix b = clone_matrix(beta == 0 ? fill_matrix(before, NAN, NAN) : before);
  if (beta == 1) MAGMABLAS(geadd)(m, n, to_scalar(alpha), a.device, a.ld, b.device, b.ld, queue);
  else
    MAGMABLAS(geadd2)(m, n, to_scalar(alpha), a.device, a.ld, to_scalar(beta), b.device, b.ld,
                      queue);
  download(b);
  EACH_ENTRY(b) {
    const Value old_term = beta == 0 ? 0 : beta * get_entry(before, i, j);
    CHECK(is_close(get_entry(b, i, j), alpha * get_entry(a, i, j) + old_term, 1));
  }
}

static void test_host_trtri(magma_uplo_t uplo, magma_diag_t diag, Int n) {
  Matrix a = make_random_matrix(n, n);
  EACH_ENTRY(a) set_entry(a, i, j, get_entry(a, i, j) / n + 2 * (i == j));
  Matrix x = clone_matrix(a);
  Int info;
  CHECK(MAGMA(trtri)(uplo, diag, n, x.host, x.ld, &info) == 0 && info == 0);
  check_inverse(extract_triangle(a, uplo, diag), extract_triangle(x, uplo, diag));
  EACH_ENTRY(a) {
    if (i == j ? diag == MagmaUnit : (i < j) != (uplo == MagmaUpper))
      CHECK(get_entry(x, i, j) == get_entry(a, i, j));
  }
  set_entry(a, n - 1, n - 1, 0), x = clone_matrix(a);
  CHECK(MAGMA(trtri)(uplo, MagmaNonUnit, n, x.host, x.ld, &info) == n && info == n);
  CHECK(MAGMA(trtri)(uplo, diag, n, x.host, n - 1, &info) == -5 && have_same_bits(x, a));
  CHECK(MAGMA(trtri)(uplo, diag, 0, NULL, 1, &info) == 0);
}

// The rows of the stored transpose are columns. Pivots may point above k1, and lie `inc` apart.
static void test_laswp(void) {
  const Int ipiv[] = {-9, 0, -9, 0, 7, 0, 2, 0, 5, 0, 7}, inc = 2, k1 = 3, k2 = 6;
  Matrix expected = make_random_matrix(5, 7), a = clone_matrix(expected);
  MAGMABLAS(laswp)(5, a.device, a.ld, k1, k2, ipiv, inc, queue);
  for (Int k = k1 - 1; k < k2; k++)
    for (Int i = 0; i < 5; i++) {
      const Value saved = get_entry(expected, i, k);
      set_entry(expected, i, k, get_entry(expected, i, ipiv[k * inc] - 1));
      set_entry(expected, i, ipiv[k * inc] - 1, saved);
    }
  CHECK(have_same_bits(download(a), expected));
  MAGMABLAS(laswp)(5, a.device, a.ld, 2, k2, ipiv, inc, queue);
  CHECK(have_same_bits(download(a), expected));
}

static void test_lacpy_and_laset(magma_uplo_t uplo, Int m, Int n) {
  Matrix a = make_random_matrix(m, n), before = make_random_matrix(m, n), b = clone_matrix(before),
         c = clone_matrix(before);
  const Value off = random_value(), on = random_value();
  MAGMABLAS(lacpy)(uplo, m, n, a.device, a.ld, b.device, b.ld, queue);
  MAGMABLAS(laset)(uplo, m, n, to_scalar(off), to_scalar(on), c.device, c.ld, queue);
  download(b), download(c);
  EACH_ENTRY(a) {
    const bool inside = uplo == MagmaFull || (uplo == MagmaLower ? i >= j : i <= j);
    CHECK(get_entry(b, i, j) == get_entry(inside ? a : before, i, j));
    CHECK(get_entry(c, i, j) == (!inside ? get_entry(before, i, j) : i == j ? on : off));
  }
}

static void test_transpose(Int m, Int n) {
  Matrix a = make_random_matrix(m, n), b = make_random_matrix(n, m), c = make_random_matrix(m, m),
         d = clone_matrix(c);
  MAGMABLAS(transpose)(m, n, a.device, a.ld, b.device, b.ld, queue);
  MAGMABLAS(transpose_inplace)(m, d.device, d.ld, queue);
  download(b), download(d);
  EACH_ENTRY(a) CHECK(get_entry(a, i, j) == get_entry(b, j, i));
  EACH_ENTRY(c) CHECK(get_entry(c, i, j) == get_entry(d, j, i));
#if JOIN(COMPLEX_, PRECISION, )
  MAGMABLAS(transpose_conj)(m, n, a.device, a.ld, b.device, b.ld, queue);
  MAGMABLAS(transpose_conj_inplace)(m, d.device, d.ld, queue);
  download(b), download(d);
  EACH_ENTRY(a) CHECK(get_entry(a, i, j) == conj(get_entry(b, j, i)));
  EACH_ENTRY(c) CHECK(get_entry(c, i, j) == conj(get_entry(d, i, j)));
#endif
}

static void test_lange(void) {
  Matrix a = fill_matrix(make_random_matrix(2, 3), -1, IS_COMPLEX ? CMPLX(3, 4) : 5);
#define NORM(kind) MAGMABLAS(lange)(kind, 2, 3, a.device, a.ld, NULL, 0, queue)
  CHECK(NORM(MagmaOneNorm) == 6 && NORM('O') == 6 && NORM(MagmaInfNorm) == 7 && NORM('m') == 5);
  CHECK(fabs(NORM(MagmaFrobeniusNorm) - sqrt(54)) < 1e-6 && NORM('e') == NORM('F'));
  CHECK(NORM(MagmaTwoNorm) == -1);
  set_entry(a, 0, 1, NAN), upload(a);
  EACH(magma_norm_t, kind, MagmaOneNorm, MagmaInfNorm, MagmaMaxNorm, MagmaFrobeniusNorm)
    CHECK(isnan(NORM(kind)));
}

static void bad_arguments_change_nothing(void) {
  Matrix before = make_random_matrix(4, 4), c = clone_matrix(before);
  const T one = to_scalar(1), *a = before.device;
  const magma_trans_t no_trans = MagmaNoTrans;
  MAGMA(gemm)(no_trans, 0, 4, 4, 4, one, a, 7, a, 7, one, c.device, 7, queue);
  MAGMA(gemm)(no_trans, no_trans, 4, 4, 4, one, a, 7, a, 3, one, c.device, 7, queue);
  MAGMA(gemv)(no_trans, 4, 4, one, a, 7, a, 0, one, c.device, 1, queue);
  MAGMA(trsm)(MagmaBothSides, MagmaLower, no_trans, MagmaUnit, 4, 4, one, a, 7, c.device, 7, queue);
  MAGMABLAS(laset)(MagmaHessenberg, 4, 4, one, one, c.device, 7, queue);
  MAGMABLAS(transpose)(4, 4, a, 7, c.device, 3, queue);
  MAGMABLAS(gemm_batched_strided)(no_trans, no_trans, 4, 4, 4, one, a, 7, 0, a, 7, 0, one, c.device,
                                  7, 0, -1, queue);
  T **array = make_pointer_array(c, 0, 1);
  const T **inputs = (const T **)make_pointer_array(before, 0, 1);
  MAGMA(gemm_batched)(no_trans, no_trans, 4, 4, 4, one, inputs, 7, NULL, 7, one, array, 7, 1, queue);
  MAGMA(gemm_batched)(no_trans, no_trans, 4, 4, 4, one, inputs, 3, inputs, 7, one, array, 7, 1, queue);
  MAGMABLAS(trsm_batched)(MagmaLeft, MagmaLower, no_trans, MagmaUnit, 4, 4, one, (T **)inputs, 7,
                          array, 7, -1, queue);
  MAGMABLAS(geadd)(4, 4, one, a, 7, c.device, 3, queue);
  MAGMA(axpy)(4, one, a, 1, c.device, 0, queue);
  MAGMA(copy)(4, NULL, 1, c.device, 1, queue);
  MAGMA(swap)(4, c.device, 1, NULL, 1, queue);
  MAGMA(scal)(4, to_scalar(2), c.device, -1, queue);
  GERU(4, 4, one, a, 0, a, 1, c.device, 7, queue);
  GERU(4, 4, one, a, 1, a, 1, c.device, 3, queue);
  CHECK(isnan(creal(to_value(DOTU(4, a, 1, NULL, 1, queue)))) && isnan(NRM2(4, NULL, 1, queue)));
  CHECK(have_same_bits(download(c), before));
}

int main(void) {
  magma_queue_create(0, &queue);
  test_gemm(7, 5, 9, random_value()), test_gemm(20, 30, 10, 0), test_gemm(3, 2, 0, 0.5),
      test_gemm(0, 2, 2, 1);
  EACH_TRANS(trans) {
    EACH(Int, count, 1, 5)
      test_gemv(trans, 1, 1, count), test_gemv(trans, -2, 3, count), test_gemv(trans, 2, -1, count);
    test_gemm_batched(trans, 5);
    EACH(magma_side_t, side, MagmaLeft, MagmaRight)
      EACH(magma_uplo_t, uplo, MagmaLower, MagmaUpper)
        EACH(magma_diag_t, diag, MagmaUnit, MagmaNonUnit)
          test_trsm(side, uplo, trans, diag),
              test_trsm_batched(side, uplo, trans, diag, diag == MagmaUnit ? 3 : 4);
  }
  if (sizeof(T) == sizeof(float))
    test_trsm_batched(MagmaLeft, MagmaUpper, MagmaNoTrans, MagmaNonUnit, 66000);
  gemm_batched_only_scales_if_k_is_zero();
  EACH(Int, incy, 1, 3, -1) {
    EACH(Int, n, -1, 0, 1, 19)
      EACH(Int, incx, 1, 2, -3, 0) test_vector_routines(n, incx, incy);
    EACH(Int, incx, 1, -2)
      EACH(Int, m, 0, 7) test_ger(m, 5, incx, incy, false), test_ger(m, 5, incx, incy, true);
  }
  nrm2_does_not_overflow_or_underflow();
  EACH(Value, beta, 0, 1, random_value()) test_geadd(7, 4, beta), test_geadd(0, 4, beta);
  EACH(magma_uplo_t, uplo, MagmaLower, MagmaUpper)
    test_host_trtri(uplo, MagmaUnit, 5), test_host_trtri(uplo, MagmaNonUnit, 70);
  test_gemm_batched(MagmaNoTrans, 66000), test_gemv(MagmaNoTrans, 1, 1, 66000);
  zero_alpha_does_not_read_the_operands();
  test_laswp(), test_lange();
  EACH(magma_uplo_t, uplo, MagmaLower, MagmaUpper, MagmaFull)
    test_lacpy_and_laset(uplo, 4, 7), test_lacpy_and_laset(uplo, 7, 4);
  test_transpose(0, 3), test_transpose(5, 40), test_transpose(270, 19);
  bad_arguments_change_nothing();
  magma_queue_destroy(queue);
}
