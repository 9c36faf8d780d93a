// The LU routines for one matrix. It never calls magma_init.
#include "support.h"

static Int info;
// The code is both returned and put in `info`.
#define CHECK_INFO(code, call)                                                                     \
  do {                                                                                             \
    info = 12345;                                                                                  \
    CHECK((call) == (code) && info == (code));                                                     \
  } while (0)

enum Variant {
  HOST,
  GPU,
  NATIVE,
  EXPERT,
  WORK,
  GETF2,
  HOST_NOPIV,
  GETF2_NOPIV,
  GPU_NOPIV,
  VARIANT_COUNT
};

// Leaves the factors in the host's mirror.
static Int factor(enum Variant variant, Matrix a, Int *ipiv) {
  const Int m = a.rows, n = a.cols, ld = a.ld;
  magma_queue_t queues[2] = {queue, queue};
  Int host_bytes = -1, device_bytes = -1;
  switch (variant) {
  case HOST: return MAGMA(getrf)(m, n, a.host, ld, ipiv, &info);
  case HOST_NOPIV: return MAGMA(getrf_nopiv)(m, n, a.host, ld, &info);
  case GETF2_NOPIV: return MAGMA(getf2_nopiv)(m, n, a.host, ld, &info);
  case GPU: MAGMA(getrf_gpu)(m, n, a.device, ld, ipiv, &info); break;
  case NATIVE: MAGMA(getrf_native)(m, n, a.device, ld, ipiv, &info); break;
  case EXPERT: MAGMA(getrf_gpu_expert)(m, n, a.device, ld, ipiv, &info, 8, MagmaNative); break;
  case GETF2: MAGMA(getf2_gpu)(m, n, a.device, ld, ipiv, queue, &info); break;
  case GPU_NOPIV: MAGMA(getrf_nopiv_gpu)(m, n, a.device, ld, &info); break;
  default:
    CHECK_INFO(0, MAGMA(getrf_expert_gpu_work)(m, n, NULL, ld, NULL, &info, MagmaHybrid, 32, 32,
                                               NULL, &host_bytes, NULL, &device_bytes, NULL, NULL));
    CHECK(host_bytes == 0 && device_bytes == 0);
    MAGMA(getrf_expert_gpu_work)(m, n, a.device, ld, ipiv, &info, MagmaHybrid, 32, 32, NULL,
                                 &host_bytes, NULL, &device_bytes, NULL, queues);
  }
  download(a);
  return info;
}

static void every_variant_factors_every_shape(void) {
  const Int shapes[][2] = {{0, 3}, {3, 0}, {1, 1}, {4, 4}, {70, 9}, {9, 70}, {45, 45}};
  for (enum Variant variant = HOST; variant < VARIANT_COUNT; variant++)
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
      const bool pivots = variant < HOST_NOPIV;
      Matrix a = make_random_matrix(shapes[s][0], shapes[s][1]);
      Matrix lu = clone_matrix(pivots ? a : make_dominant(a));
      Int *ipiv = allocate_integers(45);
      CHECK_INFO(0, factor(variant, lu, ipiv));
      check_factors(a, lu, pivots ? ipiv : NULL);
    }
}

// MAGMA's getf2_gpu reports no zero pivot.
static void every_variant_reports_the_first_zero_pivot(void) {
  for (enum Variant variant = HOST; variant < VARIANT_COUNT; variant++) {
    Matrix a = make_dominant(make_random_matrix(40, 40));
    EACH_ENTRY(a)
      if (j == 17 || j == 30) set_entry(a, i, j, 0);
    Matrix lu = clone_matrix(a);
    Int *ipiv = allocate_integers(40);
    CHECK_INFO(18, factor(variant, lu, ipiv));
    if (variant < HOST_NOPIV) check_factors(a, lu, ipiv);
  }
}

static void test_solvers(Int n, Int nrhs) {
  Matrix a = make_random_matrix(n, n), b = make_random_matrix(n, nrhs), lu = clone_matrix(a),
         x = clone_matrix(b);
  Int *ipiv = allocate_integers(n), zero_bytes = 0;
  CHECK_INFO(0, MAGMA(gesv)(n, nrhs, lu.host, lu.ld, ipiv, x.host, x.ld, &info));
  check_solution(MagmaNoTrans, a, x, b);
  CHECK_INFO(0, MAGMA(gesv_gpu)(n, nrhs, lu.device, lu.ld, ipiv, x.device, x.ld, &info));
  check_solution(MagmaNoTrans, a, download(x), b);
  EACH_TRANS(trans) {
    const int index = trans - MagmaNoTrans;
    EACH(int, option, trans, "NTC"[index], "ntc"[index]) {
      x = clone_matrix(b);
      CHECK_INFO(0,
                 MAGMA(getrs_gpu)(option, n, nrhs, lu.device, lu.ld, ipiv, x.device, x.ld, &info));
      check_solution(trans, a, download(x), b);
    }
    x = clone_matrix(b);
    CHECK_INFO(0, MAGMA(getrs_expert_gpu_work)(trans, n, nrhs, lu.device, lu.ld, ipiv, x.device,
                                               x.ld, &info, MagmaNative, NULL, &zero_bytes, NULL,
                                               &zero_bytes, queue));
    check_solution(trans, a, download(x), b);
  }
  lu = clone_matrix(make_dominant(a)), x = clone_matrix(b);
  CHECK_INFO(0, MAGMA(gesv_nopiv_gpu)(n, nrhs, lu.device, lu.ld, x.device, x.ld, &info));
  check_solution(MagmaNoTrans, a, download(x), b);
  EACH_TRANS(trans) {
    x = clone_matrix(b);
    CHECK_INFO(0, MAGMA(getrs_nopiv_gpu)(trans, n, nrhs, lu.device, lu.ld, x.device, x.ld, &info));
    check_solution(trans, a, download(x), b);
  }
}

static void singular_system_leaves_b_unchanged(void) {
  Matrix a = fill_matrix(make_random_matrix(3, 3), 1, 1), b = make_random_matrix(3, 2),
         x = clone_matrix(b);
  CHECK_INFO(2, MAGMA(gesv_gpu)(3, 2, a.device, a.ld, allocate_integers(3), x.device, x.ld, &info));
  CHECK_INFO(2, MAGMA(gesv)(3, 2, a.host, a.ld, allocate_integers(3), b.host, b.ld, &info));
  CHECK(have_same_bits(download(x), b));
}

static Int invert(bool expert, Matrix lu, Int *ipiv) {
  Int n = lu.rows, nb = GET(getri_nb)(n), zero_bytes = 0;
  magma_queue_t queues[2] = {queue, queue};
  if (!expert)
    return MAGMA(getri_gpu)(n, lu.device, lu.ld, ipiv, make_random_matrix(n, nb).device, n * nb,
                            &info);
  return MAGMA(getri_expert_gpu_work)(n, lu.device, lu.ld, ipiv, &info, MagmaNative, NULL,
                                      &zero_bytes, NULL, &zero_bytes, queues);
}

static void test_inversion(Int n) {
  EACH(bool, expert, false, true) {
    Matrix a = make_random_matrix(n, n), x = clone_matrix(a);
    Int *ipiv = allocate_integers(n);
    CHECK_INFO(0, factor(GPU, x, ipiv));
    CHECK_INFO(0, invert(expert, x, ipiv));
    check_inverse(a, download(x));
  }
  EACH(magma_uplo_t, uplo, MagmaLower, MagmaUpper)
    EACH(magma_diag_t, diag, MagmaUnit, MagmaNonUnit) {
      Matrix a = make_random_matrix(n, n);
      EACH_ENTRY(a) set_entry(a, i, j, get_entry(a, i, j) / n + 2 * (i == j));
      Matrix x = clone_matrix(a);
      magma_queue_t queues[2] = {queue, queue};
      Int zero_bytes = 0;
      CHECK_INFO(0, diag == MagmaUnit
                        ? MAGMA(trtri_gpu)(uplo, diag, n, x.device, x.ld, &info)
                        : MAGMA(trtri_expert_gpu_work)(uplo, diag, n, x.device, x.ld, &info, NULL,
                                                       &zero_bytes, NULL, &zero_bytes, queues));
      check_inverse(extract_triangle(a, uplo, diag), extract_triangle(download(x), uplo, diag));
      EACH_ENTRY(a) {
        if (i == j ? diag == MagmaUnit : (i < j) != (uplo == MagmaUpper))
          CHECK(get_entry(x, i, j) == get_entry(a, i, j));
      }
    }
}

// Beyond n = 256, MAGMA looks only at the last block of the diagonal, and counts from its start.
static void inversion_finds_a_zero_in_any_block(void) {
  const Int n = 300;
  Int *ipiv = allocate_integers(n);
  for (Int k = 0; k < n; k++) ipiv[k] = k + 1;
  EACH(Int, zero_index, 5, 280) {
    Matrix lu = make_dominant(make_random_matrix(n, n));
    set_entry(lu, zero_index, zero_index, 0);
    Matrix x = clone_matrix(lu);
    CHECK_INFO(zero_index + 1, invert(false, x, ipiv));
    CHECK_INFO(zero_index + 1, invert(true, x, ipiv));
    CHECK_INFO(zero_index + 1,
               MAGMA(trtri_gpu)(MagmaUpper, MagmaNonUnit, n, x.device, x.ld, &info));
    CHECK(have_same_bits(download(x), lu));
  }
}

// MAGMA counts the workspace's bytes in 32 bits. Only n x n entries of it are touched.
static void getri_accepts_int32_max_lwork(void) {
  Matrix a = make_random_matrix(4, 4), x = clone_matrix(a);
  Int ipiv[4];
  CHECK_INFO(0, factor(GPU, x, ipiv));
  CHECK_INFO(0,
             MAGMA(getri_gpu)(4, x.device, x.ld, ipiv, clone_matrix(a).device, INT32_MAX, &info));
  check_inverse(a, download(x));
}

static void illegal_arguments_return_magma_codes(void) {
  Matrix before = make_random_matrix(4, 4), matrix = clone_matrix(before);
  T *a = matrix.device, *h = matrix.host;
  Int p[4] = {1, 2, 3, 4}, out_of_range[4] = {1, 2, 5, 4}, zero_bytes = 0;
  const magma_trans_t no_trans = MagmaNoTrans;
  CHECK_INFO(-1, MAGMA(getrf)(-1, 4, h, 7, p, &info));
  CHECK_INFO(-2, MAGMA(getrf)(4, -1, h, 7, p, &info));
  CHECK_INFO(-3, MAGMA(getrf)(4, 4, NULL, 7, p, &info));
  CHECK_INFO(-4, MAGMA(getrf)(4, 4, h, 3, p, &info));
  CHECK_INFO(-4, MAGMA(getrf_nopiv)(4, 4, h, 3, &info));
  CHECK_INFO(-7, MAGMA(gesv)(4, 1, h, 7, p, h, 3, &info));
  CHECK_INFO(0, MAGMA(gesv)(4, 0, h, 7, p, NULL, 4, &info));
  CHECK(have_same_bits(matrix, before));
  CHECK_INFO(0, MAGMA(getrf_gpu)(0, 4, NULL, 0, NULL, &info));
  CHECK_INFO(-4, MAGMA(getrf_gpu)(4, 4, a, 3, p, &info));
  CHECK_INFO(-4, MAGMA(getrf_nopiv_gpu)(4, 4, a, 3, &info));
  CHECK_INFO(-7, MAGMA(getrf_gpu_expert)(4, 4, a, 7, p, &info, 8, 0));
  CHECK_INFO(-8, MAGMA(getrf_gpu_expert)(4, 4, a, 7, p, &info, 0, MagmaHybrid));
  CHECK_INFO(-9, MAGMA(getrf_expert_gpu_work)(4, 4, a, 7, p, &info, MagmaHybrid, 8, 0, NULL,
                                              &zero_bytes, NULL, &zero_bytes, NULL, &queue));
  CHECK_INFO(-2, MAGMA(getf2_gpu)(4, 513, a, 7, p, queue, &info));
  CHECK_INFO(-1, MAGMA(getrs_gpu)(0, 4, 1, a, 7, p, a, 7, &info));
  CHECK_INFO(-3, MAGMA(getrs_gpu)(no_trans, 4, -1, a, 7, p, a, 7, &info));
  CHECK_INFO(-5, MAGMA(getrs_gpu)(no_trans, 4, 1, a, 3, p, a, 7, &info));
  CHECK_INFO(-6, MAGMA(getrs_gpu)(no_trans, 4, 1, a, 7, out_of_range, a, 7, &info));
  CHECK_INFO(-8, MAGMA(getrs_gpu)(no_trans, 4, 1, a, 7, p, a, 3, &info));
  CHECK_INFO(-10, MAGMA(getrs_expert_gpu_work)(no_trans, 4, 1, a, 7, p, a, 7, &info, 0, NULL,
                                               &zero_bytes, NULL, &zero_bytes, queue));
  CHECK_INFO(-7, MAGMA(getrs_nopiv_gpu)(no_trans, 4, 1, a, 7, a, 3, &info));
  CHECK_INFO(-7, MAGMA(gesv_gpu)(4, 1, a, 7, p, a, 3, &info));
  CHECK_INFO(0, MAGMA(gesv_gpu)(4, 0, a, 7, p, NULL, 4, &info));
  CHECK_INFO(-6, MAGMA(gesv_nopiv_gpu)(4, 1, a, 7, a, 3, &info));
  CHECK_INFO(-3, MAGMA(getri_gpu)(4, a, 3, p, a, 256, &info));
  CHECK_INFO(-4, MAGMA(getri_gpu)(4, a, 7, out_of_range, a, 256, &info));
  CHECK_INFO(-6, MAGMA(getri_gpu)(4, a, 7, p, a, 255, &info));
  CHECK_INFO(-6, MAGMA(getri_gpu)(4, a, 7, p, a, -1, &info));
  CHECK_INFO(-1, MAGMA(trtri_gpu)(MagmaFull, MagmaUnit, 4, a, 7, &info));
  CHECK_INFO(-2, MAGMA(trtri_gpu)(MagmaUpper, 0, 4, a, 7, &info));
  CHECK_INFO(-5, MAGMA(trtri_gpu)(MagmaUpper, MagmaUnit, 4, a, 3, &info));
  CHECK(have_same_bits(download(matrix), before));
}

int main(void) {
  magma_queue_create(0, &queue);
  every_variant_factors_every_shape();
  every_variant_reports_the_first_zero_pivot();
  test_solvers(0, 2), test_solvers(1, 1), test_solvers(5, 1), test_solvers(37, 11);
  singular_system_leaves_b_unchanged();
  test_inversion(0), test_inversion(1), test_inversion(70);
  inversion_finds_a_zero_in_any_block();
  getri_accepts_int32_max_lwork();
  illegal_arguments_return_magma_codes();
  magma_queue_destroy(queue);
}
