// The batched LU routines. With an argument, the largest batch is skipped.
#include "support.h"

// The items are consecutive blocks of columns of one matrix.
typedef struct {
  Matrix all;
  Int cols, count;
  T **array;
} Batch;

// Pivot arrays of equal length in pinned memory, which the host and the GPU can both access.
typedef struct {
  Int *all, length, **array;
} PivotArrays;

// PyTorch keeps its arrays of pointers in pinned memory, and most clients on the device.
static void *allocate_pointer_array(Int count) {
  static bool pinned;
  void *array;
  CHECK(((pinned = !pinned) ? magma_malloc_pinned : magma_malloc)(&array, count * sizeof array) ==
        0);
  return array;
}

static Batch make_batch(Matrix all, Int cols, Int count) {
  Batch batch = {all, cols, count, allocate_pointer_array(count)};
  MAGMA(set_pointer)(batch.array, all.device, all.ld, 0, 0, all.ld * cols, count, queue);
  return batch;
}

static Batch make_random_batch(Int rows, Int cols, Int count) {
  return make_batch(make_random_matrix(rows, cols * count), cols, count);
}

static Batch clone_batch(Batch batch) {
  return make_batch(clone_matrix(batch.all), batch.cols, batch.count);
}

static Matrix get_item(Batch batch, Int k) {
  return slice_columns(batch.all, k * batch.cols, batch.cols);
}

static Int *allocate_pinned_integers(Int count) {
  Int *integers;
  CHECK(magma_imalloc_pinned(&integers, count) == 0);
  memset(integers, 0xff, count * sizeof(Int));
  return integers;
}

static PivotArrays allocate_pivot_arrays(Int length, Int count) {
  PivotArrays pivots = {allocate_pinned_integers(length * count), length,
                        allocate_pointer_array(count)};
  magma_iset_pointer(pivots.array, pivots.all, 1, 0, 0, length, count, queue);
  return pivots;
}

static Int *get_ipiv(PivotArrays pivots, Int k) { return pivots.all + k * pivots.length; }

static Batch make_batch_dominant(Batch batch) {
  for (Int k = 0; k < batch.count; k++) make_dominant(get_item(batch, k));
  upload(batch.all);
  return batch;
}

static void check_solutions(magma_trans_t trans, Batch a, Batch x, Batch b) {
  download(x.all);
  for (Int k = 0; k < a.count; k++)
    check_solution(trans, get_item(a, k), get_item(x, k), get_item(b, k));
}

static void test_getrf(Int m, Int n, Int count) {
  EACH(bool, pivots, true, false) {
    Batch a = make_random_batch(m, n, count), lu = clone_batch(pivots ? a : make_batch_dominant(a));
    PivotArrays ipiv = allocate_pivot_arrays(min_int(m, n), count);
    Int *info = allocate_pinned_integers(count), ld = lu.all.ld;
    CHECK(0 == (pivots ? MAGMA(getrf_batched)(m, n, lu.array, ld, ipiv.array, info, count, queue)
                       : MAGMA(getrf_nopiv_batched)(m, n, lu.array, ld, info, count, queue)));
    download(lu.all);
    for (Int k = 0; k < count; k++) {
      CHECK(info[k] == 0);
      check_factors(get_item(a, k), get_item(lu, k), pivots ? get_ipiv(ipiv, k) : NULL);
    }
  }
}

// MAGMA's transposed solves are wrong.
static void test_solvers(Int n, Int nrhs, Int count) {
  EACH(bool, pivots, true, false) {
    Batch a = make_random_batch(n, n, count), lu = clone_batch(pivots ? a : make_batch_dominant(a));
    Batch b = make_random_batch(n, nrhs, count), x = clone_batch(b);
    PivotArrays p = allocate_pivot_arrays(n, count);
    Int *info = allocate_pinned_integers(count), ld = lu.all.ld;
    CHECK(0 == (pivots ? MAGMA(gesv_batched)(n, nrhs, lu.array, ld, p.array, x.array, ld, info,
                                             count, queue)
                       : MAGMA(gesv_nopiv_batched)(n, nrhs, lu.array, ld, x.array, ld, info, count,
                                                   queue)));
    check_solutions(MagmaNoTrans, a, x, b);
    for (Int k = 0; k < count; k++) CHECK(info[k] == 0);
    EACH_TRANS(t) {
      x = clone_batch(b);
      CHECK(0 == (pivots ? MAGMA(getrs_batched)(t, n, nrhs, lu.array, ld, p.array, x.array, ld,
                                                count, queue)
                         : MAGMA(getrs_nopiv_batched)(t, n, nrhs, lu.array, ld, x.array, ld, info,
                                                      count, queue)));
      check_solutions(t, a, x, b);
    }
    if (!pivots) continue;
    Batch lu_copy = clone_batch((download(lu.all), lu)), inverse = make_random_batch(n, n, count);
    CHECK(0 == MAGMA(getri_outofplace_batched)(n, lu.array, ld, p.array, inverse.array, ld, NULL,
                                               count, queue));
    CHECK(have_same_bits(download(lu.all), lu_copy.all));
    download(inverse.all);
    for (Int k = 0; k < count; k++) check_right_inverse(get_item(a, k), get_item(inverse, k));
  }
}

static void test_large_batch(Int count) {
  Batch a = make_random_batch(2, 2, count), lu = clone_batch(a), b = make_random_batch(2, 1, count),
        x = clone_batch(b);
  Int **p = allocate_pivot_arrays(2, count).array, *info = allocate_pinned_integers(count),
      ld = a.all.ld;
  CHECK(0 == MAGMA(gesv_batched)(2, 1, lu.array, ld, p, x.array, ld, info, count, queue));
  check_solutions(MagmaNoTrans, a, x, b);
  for (Int k = 0; k < count; k++) CHECK(info[k] == 0);
}

static void singular_and_nan_items_do_not_affect_others(Int n) {
  enum { COUNT = 19, ALL_EQUAL = 1, ZERO_COLUMN = 8, HAS_NAN = 9, ALL_NAN = 18 };
  Batch a = make_random_batch(n, n, COUNT), b = make_random_batch(n, 2, COUNT), x = clone_batch(b);
  fill_matrix(get_item(a, ALL_EQUAL), 0.5, 0.5);
  fill_matrix(slice_columns(get_item(a, ZERO_COLUMN), n - 1, 1), 0, 0);
  fill_matrix(slice_columns(get_item(a, HAS_NAN), 1, 1), 1, NAN);
  fill_matrix(get_item(a, ALL_NAN), NAN, NAN);
  Batch lu = clone_batch(a), inverse = make_random_batch(n, n, COUNT);
  PivotArrays p = allocate_pivot_arrays(n, COUNT);
  Batch getrf_lu = clone_batch(a);
  PivotArrays getrf_p = allocate_pivot_arrays(n, COUNT);
  Int *getrf_info = allocate_pinned_integers(COUNT);
  CHECK(0 == MAGMA(getrf_batched)(n, n, getrf_lu.array, a.all.ld, getrf_p.array, getrf_info, COUNT,
                                  queue));
  Int *info = allocate_pinned_integers(COUNT), *inverse_info = allocate_pinned_integers(COUNT),
      ld = a.all.ld;
  CHECK(0 == MAGMA(gesv_batched)(n, 2, lu.array, ld, p.array, x.array, ld, info, COUNT, queue));
  CHECK(0 == MAGMA(getri_outofplace_batched)(n, lu.array, ld, p.array, inverse.array, ld,
                                             inverse_info, COUNT, queue));
  download(getrf_lu.all), download(lu.all), download(x.all), download(inverse.all);
  for (Int k = 0; k < COUNT; k++) {
    CHECK(info[k] == (k == ALL_EQUAL ? 2 : k == ZERO_COLUMN ? n : 0) && inverse_info[k] == info[k]);
    CHECK(getrf_info[k] == info[k]);
    for (Int i = 0; i < n; i++)
      EACH(Int, row, get_ipiv(p, k)[i], get_ipiv(getrf_p, k)[i]) CHECK(row > i && row <= n);
    if (k == HAS_NAN || k == ALL_NAN) {
      CHECK(isnan(creal(get_entry(get_item(x, k), 0, 0))));
      continue;
    }
    check_factors(get_item(a, k), get_item(lu, k), get_ipiv(p, k));
    check_factors(get_item(a, k), get_item(getrf_lu, k), get_ipiv(getrf_p, k));
    if (info[k]) {
      CHECK(have_same_bits(get_item(x, k), get_item(b, k)));
    } else {
      check_solution(MagmaNoTrans, get_item(a, k), get_item(x, k), get_item(b, k));
      check_right_inverse(get_item(a, k), get_item(inverse, k));
    }
  }
}

// The first two items have a tie. In the others, |re| + |im| and the modulus disagree.
static void pivot_is_first_maximum(Int n) {
  enum { COUNT = 4 };
  Batch a = make_random_batch(n, n, COUNT);
  for (Int k = 0; k < COUNT; k++) {
    set_entry(get_item(a, k), 1, 0, k < 2 ? 4 : 3 + 3 * I);
    set_entry(get_item(a, k), n - 1, 0, k < 2 ? -4 : 5);
  }
  Batch lu = clone_batch(a);
  PivotArrays p = allocate_pivot_arrays(n, COUNT);
  CHECK(0 == MAGMA(getrf_batched)(n, n, lu.array, lu.all.ld, p.array,
                                  allocate_pinned_integers(COUNT), COUNT, queue));
  download(lu.all);
  for (Int k = 0; k < COUNT; k++) {
    CHECK(get_ipiv(p, k)[0] == (k < 2 || IS_COMPLEX ? 2 : n));
    check_factors(get_item(a, k), get_item(lu, k), get_ipiv(p, k));
  }
}

enum { ITEM_COUNT = 9 };
typedef struct {
  Matrix input[ITEM_COUNT], result[ITEM_COUNT];
  T **array;
  Int *rows, *cols, *ld;
} VariableBatch;

// An empty item has a null pointer.
static VariableBatch make_variable_batch(const Int rows[ITEM_COUNT], const Int cols[ITEM_COUNT],
                                         bool is_dominant) {
  VariableBatch all = {.rows = allocate_pinned_integers(ITEM_COUNT),
                       .cols = allocate_pinned_integers(ITEM_COUNT)};
  T *addresses[ITEM_COUNT];
  Int ld[ITEM_COUNT];
  for (Int k = 0; k < ITEM_COUNT; k++) {
    Matrix a = all.input[k] = make_random_matrix(all.rows[k] = rows[k], all.cols[k] = cols[k]);
    all.result[k] = clone_matrix(is_dominant ? make_dominant(a) : a);
    addresses[k] = rows[k] && cols[k] ? all.result[k].device : NULL, ld[k] = a.ld;
  }
  CHECK(magma_imalloc(&all.ld, ITEM_COUNT) == 0);
  magma_isetvector(ITEM_COUNT, ld, 1, all.ld, 1, queue);
  magma_setvector(ITEM_COUNT, sizeof(T *), addresses, 1,
                  all.array = allocate_pointer_array(ITEM_COUNT), 1, queue);
  return all;
}

static void test_vbatched(const Int n[ITEM_COUNT], const Int other[ITEM_COUNT], bool tests_getrs) {
  PivotArrays p = allocate_pivot_arrays(140, ITEM_COUNT);
  for (int variant = 0; variant < 4; variant++) {
    VariableBatch a = make_variable_batch(n, other, variant == 2);
    Int *info = allocate_pinned_integers(ITEM_COUNT), bytes = -1;
    fill_matrix(slice_columns(a.input[7], 4, 1), 0, 0),
        fill_matrix(slice_columns(a.result[7], 4, 1), 0, 0);
    CHECK(0 == MAGMA(getrf_vbatched_max_nocheck_work)(NULL, NULL, 600, 600, 140, 24000, NULL, NULL,
                                                      NULL, NULL, NULL, &bytes, ITEM_COUNT,
                                                      queue) &&
          bytes == 0);
    if (variant == 0)
      CHECK(0 ==
            MAGMA(getrf_vbatched)(a.rows, a.cols, a.array, a.ld, p.array, info, ITEM_COUNT, queue));
    if (variant == 1)
      CHECK(0 == MAGMA(getrf_vbatched_max_nocheck_work)(a.rows, a.cols, 600, 600, 140, 24000,
                                                        a.array, a.ld, p.array, info, NULL, &bytes,
                                                        ITEM_COUNT, queue));
    if (variant == 3) {
      Int nb = 0, recnb = 0;
      GET(getrf_vbatched_nbparam)(33, 40, &nb, &recnb);
      CHECK(nb > 0 && recnb > 0);
      CHECK(0 == MAGMA(getrf_vbatched_max_nocheck)(a.rows, a.cols, NULL, 600, 600, 140, 24000, nb,
                                                   recnb, a.array, a.ld, p.array, NULL, info,
                                                   ITEM_COUNT, queue));
    }
    if (variant == 2)
      CHECK(0 ==
            MAGMA(getrf_nopiv_vbatched)(a.rows, a.cols, a.array, a.ld, info, ITEM_COUNT, queue));
    for (Int k = 0; k < ITEM_COUNT; k++) {
      check_factors(a.input[k], download(a.result[k]), variant != 2 ? get_ipiv(p, k) : NULL);
      CHECK(info[k] == (k == 7 ? 5 : 0));
    }
  }
  if (!tests_getrs) return;
  VariableBatch a = make_variable_batch(n, n, false);
  Int *info = allocate_pinned_integers(ITEM_COUNT);
  CHECK(0 ==
        MAGMA(getrf_vbatched)(a.rows, a.cols, a.array, a.ld, p.array, info, ITEM_COUNT, queue));
  EACH_TRANS(t) {
    VariableBatch b = make_variable_batch(n, other, false);
    CHECK(0 == MAGMA(getrs_vbatched)(t, a.rows, b.cols, a.array, a.ld, p.array, b.array, b.ld,
                                     memset(info, 1, ITEM_COUNT * sizeof *info), ITEM_COUNT,
                                     queue));
    for (Int k = 0; k < ITEM_COUNT; k++) {
      check_solution(t, a.input[k], download(b.result[k]), b.input[k]);
      CHECK(info[k] == 0);
    }
  }
}

// The host rejects the call before it changes any item. A kernel skips the illegal item, reports it
// in `info`, and processes the others.
static void check_rejection(Int status, Int expected, const Int *info, VariableBatch changed,
                            Int illegal_index) {
  for (Int k = 0; k < ITEM_COUNT; k++) {
    const bool untouched = have_same_bits(download(changed.result[k]), changed.input[k]);
    CHECK(status ? status == expected : info[k] == (k == illegal_index ? expected : 0));
    CHECK(k == illegal_index || status ? untouched : k != 3 || !untouched);
  }
}

static void vbatched_rejects_illegal_items(void) {
  const Int n[ITEM_COUNT] = {3, 0, 1, 33, 8, 8, 2, 40, 5};
  PivotArrays p = allocate_pivot_arrays(40, ITEM_COUNT);
  Int *info = allocate_pinned_integers(ITEM_COUNT);
  EACH(Int, illegal_index, 7, 8) {
    EACH(Int, code, -1, -2, -3, -4) {
      VariableBatch a = make_variable_batch(n, n, false);
      const Int k = code == -3 ? 1 : illegal_index;
      if (code == -1) a.rows[k] = -1;
      if (code == -2) a.cols[k] = -1;
      if (code == -3) a.rows[k] = a.cols[k] = 1;
      if (code == -4) a.rows[k] += 4;
      check_rejection(
          MAGMA(getrf_vbatched)(a.rows, a.cols, a.array, a.ld, p.array, info, ITEM_COUNT, queue),
          code, info, a, k);
    }
    EACH(Int, code, -3, -6) {
      VariableBatch a = make_variable_batch(n, n, false), b = make_variable_batch(n, n, false);
      CHECK(0 ==
            MAGMA(getrf_vbatched)(a.rows, a.cols, a.array, a.ld, p.array, info, ITEM_COUNT, queue));
      magma_queue_sync(queue);
      if (code == -3) b.cols[illegal_index] = -1;
      if (code == -6) get_ipiv(p, illegal_index)[2] = illegal_index == 7 ? 0 : 6;
      check_rejection(MAGMA(getrs_vbatched)('N', a.rows, b.cols, a.array, a.ld, p.array, b.array,
                                            b.ld, info, ITEM_COUNT, queue),
                      code, info, b, illegal_index);
    }
  }
}

// Items with a subnormal pivot, with a huge one, and with normal entries whose elimination gives a
// subnormal pivot, among well-scaled items. All the arithmetic is exact.
static void extreme_pivots(Int n) {
  enum { COUNT = 6, SUBNORMAL = 1, LARGE = 2, VANISHING = 4 };
  const double min_normal = sizeof(Real) == sizeof(float) ? FLT_MIN : DBL_MIN,
               root = sqrt(min_normal) / 32;
  Batch a = make_random_batch(n, n, COUNT), b = make_random_batch(n, 1, COUNT);
  for (Int k = 0; k < COUNT; k++) {
    const double magnitude = k == SUBNORMAL ? min_normal / 1024 : k == LARGE ? 0.5 / min_normal : 1;
    Matrix m = fill_matrix(get_item(a, k), 0, 4 * magnitude),
           sums = fill_matrix(get_item(b, k), 0, 0);
    for (Int i = 1; i < n; i++) set_entry(m, i, i - 1, magnitude);
    if (k == VANISHING) {
      fill_matrix(m, 0, 1), set_entry(m, 1, 1, 0), set_entry(m, 2, 1, 0);
      set_entry(m, 0, 1, root), set_entry(m, 1, 0, root), set_entry(m, 2, 0, root / 2);
    }
    // The solution is all ones, except for VANISHING, where it is the second unit vector.
    EACH_ENTRY(m)
      if (k != VANISHING || j == 1)
        set_entry(sums, i, 0, get_entry(sums, i, 0) + get_entry(m, i, j));
    upload(m), upload(sums);
  }
  Batch x = clone_batch(b);
  PivotArrays p = allocate_pivot_arrays(n, COUNT);
  Int *info = allocate_pinned_integers(COUNT), ld = a.all.ld;
  CHECK(0 == MAGMA(gesv_batched)(n, 1, a.array, ld, p.array, x.array, ld, info, COUNT, queue));
  CHECK(0 == MAGMA(getrs_batched)('N', n, 1, a.array, ld, p.array, b.array, ld, COUNT, queue));
  download(a.all), download(x.all), download(b.all);
  for (Int k = 0; k < COUNT; k++) {
    CHECK(info[k] == 0 && get_entry(get_item(a, k), 2, 1) == (k == VANISHING ? 0.5 : 0.25));
    for (Int i = 0; i < n; i++)
      EACH(Value, actual, get_entry(x.all, i, k), get_entry(b.all, i, k))
        CHECK(actual == (k != VANISHING || i == 1));
  }
}

static void empty_batches_and_bad_arguments(void) {
  Batch before = make_random_batch(4, 4, 2), batch = clone_batch(before);
  T **a = batch.array;
  Int **p = allocate_pivot_arrays(4, 2).array, *info = allocate_pinned_integers(2);
  const magma_trans_t no_trans = MagmaNoTrans;
  CHECK(0 == MAGMA(getrf_batched)(4, 4, NULL, 7, NULL, NULL, 0, queue));
  CHECK(0 == MAGMA(getrs_batched)(no_trans, 4, 0, a, 7, p, NULL, 7, 2, queue));
  CHECK(0 == MAGMA(getrf_vbatched)(NULL, NULL, NULL, NULL, NULL, NULL, 0, queue));
  CHECK(-1 == MAGMA(getrf_batched)(-1, 4, a, 7, p, info, 2, queue));
  CHECK(-2 == MAGMA(getrf_batched)(4, -1, a, 7, p, info, 2, queue));
  CHECK(-4 == MAGMA(getrf_batched)(4, 4, a, 3, p, info, 2, queue));
  CHECK(-5 == MAGMA(getrf_batched)(4, 4, a, 7, NULL, info, 2, queue));
  CHECK(-6 == MAGMA(getrf_batched)(4, 4, a, 7, p, NULL, 2, queue));
  CHECK(-7 == MAGMA(getrf_batched)(4, 4, a, 7, p, info, -1, queue));
  CHECK(-6 == MAGMA(getrf_nopiv_batched)(4, 4, a, 7, info, -1, queue));
  CHECK(-1 == MAGMA(getrs_batched)(0, 4, 1, a, 7, p, a, 7, 2, queue));
  CHECK(-8 == MAGMA(getrs_batched)(no_trans, 4, 1, a, 7, p, a, 3, 2, queue));
  CHECK(-9 == MAGMA(getrs_batched)(no_trans, 4, 1, a, 7, p, a, 7, -1, queue));
  CHECK(-8 == MAGMA(getrs_nopiv_batched)(no_trans, 4, 1, a, 7, a, 3, info, 2, queue));
  CHECK(-6 == MAGMA(gesv_batched)(4, 1, a, 7, p, a, 3, info, 2, queue));
  CHECK(-9 == MAGMA(gesv_batched)(4, 1, a, 7, p, a, 7, info, -1, queue));
  CHECK(-8 == MAGMA(gesv_nopiv_batched)(4, 1, a, 7, a, 7, info, -1, queue));
  CHECK(-3 == MAGMA(getri_outofplace_batched)(4, a, 3, p, a, 7, info, 2, queue));
  CHECK(-6 == MAGMA(getri_outofplace_batched)(4, a, 7, p, a, 3, info, 2, queue));
  CHECK(-8 == MAGMA(getri_outofplace_batched)(4, a, 7, p, a, 7, info, -1, queue));
  CHECK(-7 == MAGMA(getrf_vbatched)(info, info, a, info, p, info, -1, queue));
  CHECK(have_same_bits(download(batch.all), before.all) && info[0] == -1);
}

// Fused multiply-adds would leave a pivot of about eps in each.
static void singular_integer_matrices_are_reported(void) {
  const Value entries[][4] = {{1, 3, 2, 6}, {2, 3, 4, 6}};
  Batch lu = make_random_batch(2, 2, 2);
  EACH_ENTRY(lu.all) set_entry(lu.all, i, j, entries[j / 2][i + j % 2 * 2]);
  upload(lu.all);
  Int *info = allocate_pinned_integers(2);
  CHECK(0 == MAGMA(getrf_batched)(2, 2, lu.array, lu.all.ld, allocate_pivot_arrays(2, 2).array,
                                  info, 2, queue));
  magma_queue_sync(queue);
  CHECK(info[0] == 2 && info[1] == 2);
}

int main(int argc, char **argv) {
  (void)argv;
  magma_queue_create(0, &queue);
  EACH(Int, n, 0, 1, 2, 3, 4, 7, 8, 16, 17, 32, 33)
    test_getrf(n, n, 11), test_solvers(n, 1 + n % 3, 11);
  test_getrf(9, 4, 5), test_getrf(4, 9, 5), test_getrf(4, 0, 5), test_getrf(70, 70, 1),
      test_getrf(5, 5, 333), test_getrf(256, 3, 2), test_getrf(20, 31, 3), test_getrf(300, 40, 1),
      test_getrf(40, 150, 2);
  test_solvers(70, 66, 2), test_getrf(33, 2, 70);
  EACH(Int, n, 2, 3, 8, 35) singular_and_nan_items_do_not_affect_others(n);
  test_solvers(3, 4096, 2);
  if (argc == 1) test_large_batch(66001);
  test_vbatched((Int[]){3, 0, 1, 33, 8, 8, 2, 17, 131}, (Int[]){5, 4, 1, 2, 8, 0, 70, 17, 3}, true);
  test_vbatched((Int[]){32, 530, 3, 128, 0, 1, 40, 65, 9}, (Int[]){32, 36, 520, 5, 0, 1, 9, 97, 4},
                false);
  vbatched_rejects_illegal_items();
  EACH(Int, n, 3, 20, 40) extreme_pivots(n), pivot_is_first_maximum(n);
  singular_integer_matrices_are_reported();
  empty_batches_and_bad_arguments();
  magma_queue_destroy(queue);
}
