// The mixed-precision solvers. PRECISION is d or z, and LOW is s or c.
#include "support.h"

#define MIXED(name) JOIN(JOIN(magma_, PRECISION, LOW), name, )
typedef JOIN(entry_, LOW, _) Low;
typedef __typeof__(MIXED(gesv_gpu)) Solver;

static Int info, iter, *ipiv, *dipiv;
static Low *low_work;

// Returns A as the solver leaves it.
static Matrix solve(Solver solver, magma_trans_t trans, Matrix a, Matrix b, Matrix x) {
  const Int n = a.rows, nrhs = b.cols;
  Matrix a_copy = clone_matrix(a), b_copy = clone_matrix(b);
  CHECK(magma_imalloc(&dipiv, n) == 0);
  CHECK(magma_malloc((void **)&low_work, n * (n + nrhs) * sizeof(Low)) == 0);
  T *work = make_random_matrix(n, nrhs).device;
  const Int code =
      solver(trans, n, nrhs, a_copy.device, a_copy.ld, ipiv = allocate_integers(n), dipiv,
             b_copy.device, b_copy.ld, x.device, x.ld, work, low_work, &iter, &info);
  CHECK(code == info && have_same_bits(download(b_copy), b));
  download(x);
  return download(a_copy);
}

static void test_refinement(Solver solver, magma_trans_t trans, Int n, Int nrhs) {
  Matrix a = make_random_matrix(n, n), b = make_random_matrix(n, nrhs),
         x = fill_matrix(clone_matrix(b), NAN, NAN);
  CHECK(have_same_bits(solve(solver, trans, a, b, x), a) && info == 0 && iter > 0 && iter < 10);
  check_solution(trans, a, x, b);

  Int *rows = allocate_integers(n), *expected = allocate_integers(n);
  magma_igetvector(n, dipiv, 1, rows, 1, queue);
  magma_swp2pswp(trans, n, ipiv, expected);
  CHECK(memcmp(rows, expected, n * sizeof(Int)) == 0);

  // Reuses the factors and the permutation for another solve, with X overwriting B.
  Matrix y = clone_matrix(b);
  CHECK(0 == MIXED(getrs_gpu)(trans, n, nrhs, low_work, n, dipiv, y.device, y.ld, y.device, y.ld,
                              low_work + n * n, &info));
  download(y);
  const double tolerance = 1e-3 * find_max_modulus(view_host(MagmaNoTrans, x));
  EACH_ENTRY(y) CHECK(cabs(get_entry(y, i, j) - get_entry(x, i, j)) < tolerance);
}

static void permutation_matches_magma(void) {
  Int swaps[3] = {3, 3, 3}, rows[3];
  magma_swp2pswp(MagmaNoTrans, 3, swaps, rows);
  CHECK(rows[0] == 2 && rows[1] == 0 && rows[2] == 1);
  magma_swp2pswp(MagmaTrans, 3, swaps, rows);
  CHECK(rows[0] == 1 && rows[1] == 2 && rows[2] == 0);
}

static void check_fallback(magma_trans_t trans, Matrix a, Int expected) {
  Matrix b = make_random_matrix(a.rows, 2), x = clone_matrix(b),
         lu = solve(MIXED(gesv_gpu), trans, a, b, x);
  CHECK(info == 0 && iter == expected);
  check_factors(a, lu, ipiv);
  check_solution(trans, a, x, b);
}

static void falls_back_to_double_precision(magma_trans_t trans) {
  Matrix huge = make_random_matrix(6, 6),
         nearly_singular = fill_matrix(make_random_matrix(2, 2), 1, 1);
  Matrix hilbert = make_random_matrix(10, 10), singular = clone_matrix(nearly_singular),
         b = make_random_matrix(2, 1);
  set_entry(huge, 4, 2, IS_COMPLEX ? 1e40 * I : 1e40);
  check_fallback(trans, huge, -2);
  if (IS_COMPLEX) {
    // A complex step that single precision would flush to zero.
    set_entry(huge, 4, 2, 0.5 + 1e-100 * I);
    check_fallback(trans, huge, -2);
  }
  set_entry(nearly_singular, 1, 1, 1 + 1e-10);
  check_fallback(trans, nearly_singular, -3);
  EACH_ENTRY(hilbert) set_entry(hilbert, i, j, 1.0 / (i + j + 1));
  check_fallback(trans, hilbert, -31);
  solve(MIXED(gesv_gpu), trans, singular, b, clone_matrix(b));
  CHECK(info == 2 && iter == -3);
}

// `shift` is 1 for the routines that count `trans` as an argument.
static void test_bad_arguments(Solver solver, Int shift) {
  T *a = make_random_matrix(4, 4).device;
#define CODE(trans, n, lda, ldb, ldx)                                                              \
  solver(trans, n, 1, a, lda, ipiv, dipiv, a, ldb, a, ldx, a, low_work, &iter, &info)
  CHECK(CODE(0, 4, 7, 7, 7) == -1 && CODE('N', -1, 7, 7, 7) == -1 - shift);
  CHECK(CODE('N', 4, 3, 7, 7) == -4 - shift && CODE('N', 4, 7, 3, 7) == -8 - shift);
  CHECK(CODE('N', 4, 7, 7, 3) == -10 - shift && CODE('N', 0, 1, 1, 1) == 0 && iter == 0);
}

static void getrs_rejects_overflow_and_illegal_permutations(void) {
  Matrix a = make_random_matrix(3, 3), b = make_random_matrix(3, 1), x = clone_matrix(b);
  solve(MIXED(gesv_gpu), MagmaNoTrans, a, b, x);
  Matrix before = clone_matrix(x);
#define GETRS                                                                                      \
  MIXED(getrs_gpu)('N', 3, 1, low_work, 3, dipiv, b.device, 6, x.device, 6, low_work + 9, &info)
  fill_matrix(b, 1, 1e40);
  CHECK(GETRS == 1);
  fill_matrix(b, 1, 1);
  EACH(Int, last, 0, 3, -1) {
    magma_isetvector(3, (Int[]){0, 1, last}, 1, dipiv, 1, queue);
    CHECK(GETRS == -6);
  }
  CHECK(have_same_bits(download(x), before));
}

static void test_conversion(void) {
  Matrix a = make_random_matrix(5, 3), back = make_random_matrix(5, 3);
  Low *low;
  CHECK(magma_malloc((void **)&low, 18 * sizeof *low) == 0);
  EACH(double, corner, 0.1, 1e39) {
    set_entry(a, 4, 2, corner);
    JOIN(MAGMABLAS(lag2), LOW, )(5, 3, upload(a).device, a.ld, low, 6, queue, &info);
    CHECK(info == (corner > 1));
    JOIN(JOIN(magmablas_, LOW, lag2), PRECISION, )(5, 3, low, 6, back.device, back.ld, queue,
                                                   &info);
    download(back);
    EACH_ENTRY(a) CHECK(info == 0 && get_entry(back, i, j) == (float complex)get_entry(a, i, j));
  }
}

int main(void) {
  magma_queue_create(0, &queue);
  EACH_TRANS(trans) {
    test_refinement(MIXED(gesv_gpu), trans, 9, 1), test_refinement(MIXED(gesv_gpu), trans, 50, 7);
    falls_back_to_double_precision(trans);
  }
  test_conversion();
  permutation_matches_magma();
  test_bad_arguments(MIXED(gesv_gpu), 0);
  getrs_rejects_overflow_and_illegal_permutations();
#ifdef HAS_ITEREF
  EACH_TRANS(trans)
    test_refinement(magma_dsgesv_iteref_gpu, trans, 20, 2),
        test_refinement(magma_dhgesv_iteref_gpu, trans, 20, 1);
  test_bad_arguments(magma_dsgesv_iteref_gpu, 1), test_bad_arguments(magma_dhgesv_iteref_gpu, 1);
#endif
  magma_queue_destroy(queue);
}
