// Compares Gabbro's routines with ScaLAPACK's, on grids of some of seven ranks.
#define _GNU_SOURCE
#include "check.h"
#include <complex.h>
#include <dlfcn.h>
#include <gabbro_scalapack.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void Cblacs_pinfo(int *, int *);
void Cblacs_get(int, int, int *);
void Cblacs_gridmap(int *, int *, int, int, int);
void Cblacs_gridinfo(int, int *, int *, int *, int *);
void Cblacs_gridexit(int);
void Cblacs_exit(int);
void pdgecon_(const char *, int *, double *, int *, int *, int *, double *, double *, double *, int *,
              int *, int *, int *, size_t);

enum { DTYPE, CONTEXT, ROWS, COLS, MB, NB, RSRC, CSRC, LLD };
enum { FAILED = -1010 };
// Some trials change a descriptor into another legal one, which claims more columns.
enum { SPARE_COLS = 16 };

static int context, grid_rows, grid_cols, my_row, my_col;
static void *scalapack;
static int reported_position;
static char reported_name[8];

void pxerbla_(const int *grid, const char *name, const int *position, size_t len) {
  CHECK(*grid == context && len < sizeof reported_name);
  memcpy(memset(reported_name, 0, sizeof reported_name), name, len);
  reported_position = *position;
}

// While this is set, the grid appears to number its ranks in column-major order.
static int is_transposed;

void blacs_gridinfo_(const int *grid, int *rows, int *cols, int *row, int *col) {
  Cblacs_gridinfo(*grid, rows, cols, is_transposed ? col : row, is_transposed ? row : col);
}

// A submatrix that starts at block (2, 2) of a matrix whose first block is on the last process row
// and column.
typedef struct {
  int rows, cols, row, col, desc[9], local_cols, *ipiv;
  double *data;
} Matrix;

typedef double Entry(int i, int j);

// The index in the submatrix of a local row or column; it may lie outside.
static int to_global(int local, int block, int process, int processes) {
  return (local / block * processes + (process + 1) % processes - 2) * block + local % block;
}

static int count_local(int len, int block, int process, int processes) {
  int count = 0;
  while (to_global(count, block, process, processes) < len) count++;
  return count;
}

static Matrix make_matrix(int rows, int cols, int block, Entry *entry) {
  int ld = count_local(rows, block, my_row, grid_rows) + 1, skip = 2 * block;
  Matrix a = {
      rows,
      cols,
      skip + 1,
      skip + 1,
      {1, context, skip + rows, skip + cols, block, block, grid_rows - 1, grid_cols - 1, ld},
      count_local(cols, block, my_col, grid_cols),
      calloc(ld + block, sizeof(int)),
      NULL};
  a.data = calloc((size_t)ld * (a.local_cols + SPARE_COLS), sizeof(double));
  for (int j = 0; j < a.local_cols; j++)
    for (int i = 0; i < ld - 1; i++) {
      int row = to_global(i, block, my_row, grid_rows),
          col = to_global(j, block, my_col, grid_cols);
      if (row >= 0 && col >= 0) a.data[i + (size_t)j * ld] = entry(row, col);
    }
  return a;
}

// The largest difference from `entry` on this rank, or NaN. Frees the matrix.
static double max_error(Matrix a, Entry *entry) {
  Matrix expected = make_matrix(a.rows, a.cols, a.desc[MB], entry);
  double max_difference = 0;
  for (size_t k = 0; k < (size_t)a.desc[LLD] * a.local_cols; k++) {
    double difference = fabs(a.data[k] - expected.data[k]);
    if (difference > max_difference || isnan(difference)) max_difference = difference;
  }
  free(a.data), free(a.ipiv), free(expected.data), free(expected.ipiv);
  return max_difference;
}

static int order;
static double scale = 1;

static double random_entry(int i, int j) {
  unsigned long long x = (i * 40503ULL + j + 1) * 0x9e3779b97f4a7c15ULL;
  return scale * ((int)((x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL >> 54) - 512);
}
static double singular_entry(int i, int j) { return j == order / 2 ? 0 : random_entry(i, j); }
static double entry_with_nan(int i, int j) {
  return i == order - 1 && j == 1 ? NAN : random_entry(i, j);
}
static double solution_entry(int i, int j) { return (i + j) % 3 - 1; }
static double identity_entry(int i, int j) { return i == j; }
static double permutation_entry(int i, int j) { return i == (j ^ 1); }
static double rhs_entry(int i, int j) {
  double sum = 0;
  for (int k = 0; k < order; k++) sum += random_entry(i, k) * solution_entry(k, j);
  return sum;
}

static int getrf(__typeof__(pdgetrf_) routine, Matrix *a) {
  int info = 99;
  routine(&a->rows, &a->cols, a->data, &a->row, &a->col, a->desc, a->ipiv, &info);
  return info;
}

static int gesv(__typeof__(pdgesv_) routine, Matrix *a, Matrix *b) {
  int info = 99;
  routine(&a->rows, &b->cols, a->data, &a->row, &a->col, a->desc, a->ipiv, b->data, &b->row, &b->col,
          b->desc, &info);
  return info;
}

static char trans = 'N';

static int getrs(__typeof__(pdgetrs_) routine, Matrix *a, Matrix *b) {
  int info = 99;
  routine(&trans, &a->rows, &b->cols, a->data, &a->row, &a->col, a->desc, a->ipiv, b->data, &b->row,
          &b->col, b->desc, &info);
  return info;
}

enum { WORK_LEN = 1 << 14 };
static double work[WORK_LEN];
static int iwork[WORK_LEN], lwork = WORK_LEN, liwork = WORK_LEN;

static int getri(__typeof__(pdgetri_) routine, Matrix *a) {
  int info = 99;
  routine(&a->rows, a->data, &a->row, &a->col, a->desc, a->ipiv, work, &lwork, iwork, &liwork, &info);
  return info;
}

// Solves (alpha A) X = alpha^2 B in another precision, so that X is alpha times the solution.
#define SOLVES_IN(Type, routine, alpha, tolerance)                                                 \
  static void solves_by_##routine(int block) {                                                     \
    Matrix a = make_matrix(order, order, block, random_entry),                                     \
           b = make_matrix(order, 3, block, rhs_entry);                                            \
    size_t a_len = (size_t)a.desc[LLD] * a.local_cols;                                             \
    size_t b_len = (size_t)b.desc[LLD] * b.local_cols;                                             \
    Type *lu = calloc(a_len + b_len + 1, sizeof(Type)), *x = lu + a_len;                           \
    for (size_t k = 0; k < a_len; k++) lu[k] = (alpha) * a.data[k];                                \
    for (size_t k = 0; k < b_len; k++) x[k] = (alpha) * (alpha) * b.data[k];                       \
    int info = 99;                                                                                 \
    routine(&order, &b.cols, (void *)lu, &a.row, &a.col, a.desc, a.ipiv, (void *)x, &b.row,        \
            &b.col, b.desc, &info);                                                                \
    for (size_t k = 0; k < b_len; k++) {                                                           \
      b.data[k] = creal(x[k] / (alpha));                                                           \
      CHECK(fabs(cimag(x[k] / (alpha))) < tolerance);                                              \
    }                                                                                              \
    CHECK(info == 0 && max_error(b, solution_entry) < tolerance);                                  \
    free(lu), free(a.data), free(a.ipiv);                                                          \
  }

SOLVES_IN(float, psgesv_, 2, 1e-2)
SOLVES_IN(float complex, pcgesv_, 1 + 2 * I, 1e-2)
SOLVES_IN(double complex, pzgesv_, 1 + 2 * I, 1e-9)

static void scalapack_solves_with_our_factors(int block) {
  Matrix a = make_matrix(order, order, block, random_entry),
         b = make_matrix(order, 3, block, rhs_entry);
  CHECK(getrf(pdgetrf_, &a) == 0 && getrs(dlsym(scalapack, "pdgetrs_"), &a, &b) == 0);
  CHECK(max_error(b, solution_entry) < 1e-8);
}

static double estimate_rcond(__typeof__(pdgetrf_) routine) {
  Matrix a = make_matrix(order, order, 8, random_entry);
  double norm = 1, estimate = 0;
  int info = getrf(routine, &a);
  CHECK(info == 0);
  pdgecon_("1", &order, a.data, &a.row, &a.col, a.desc, &norm, &estimate, work, &lwork, iwork,
           &liwork, &info, 1);
  CHECK(info == 0);
  return estimate;
}

static void test_pdgesv(int block, int nrhs, double magnitude, double tolerance) {
  scale = magnitude;
  Matrix a = make_matrix(order, order, block, random_entry),
         b = make_matrix(order, nrhs, block, rhs_entry);
  CHECK(gesv(pdgesv_, &a, &b) == 0 && max_error(b, solution_entry) < tolerance);
  scale = 1;
}

static void distinguishes_singular_from_nan(int block) {
  Matrix a = make_matrix(order, order, block, singular_entry),
         b = make_matrix(order, 2, block, rhs_entry);
  CHECK(gesv(pdgesv_, &a, &b) == order / 2 + 1 && max_error(b, rhs_entry) == 0);
  a = make_matrix(order, order, block, entry_with_nan), b = make_matrix(order, 1, block, rhs_entry);
  int has_b = to_global(b.local_cols - 1, block, my_col, grid_cols) == 0 && b.local_cols > 0;
  CHECK(gesv(pdgesv_, &a, &b) == 0 && (isnan(max_error(b, solution_entry)) != 0) == has_b);
}

enum { GETRF, GESV, GETRS, GETRI };

static int call_routine(int routine, int is_ours, Matrix *a, Matrix *b) {
  const char *names[] = {"pdgetrf_", "pdgesv_", "pdgetrs_", "pdgetri_"};
  void *ours = dlsym(RTLD_DEFAULT, names[routine]), *reference = dlsym(scalapack, names[routine]);
  void *symbol = is_ours ? ours : reference;
  CHECK(ours != reference);
  reported_position = reported_name[0] = 0;
  if (routine == GETRF) return getrf(symbol, a);
  if (routine == GETRI) return getri(symbol, a);
  return routine == GESV ? gesv(symbol, a, b) : getrs(symbol, a, b);
}

// Pivots that are legal for every submatrix that starts at `a->row`.
static void fill_pivots(Matrix *a) {
  for (int i = 0; i < a->desc[LLD] + a->desc[MB]; i++) a->ipiv[i] = a->row;
}

// Sets each argument in turn to illegal values, on one rank or on all.
static void rejects_the_same_arguments_as_scalapack(void) {
  enum { FIELDS = 14, TARGETS = 6 };
  const int values[] = {-1, 0, 2, 100}, routines[TARGETS] = {GETRF, GESV, GETRS, GETRI, GESV, GETRS};
  int rejections = 0;
  for (int trial = 0; trial < TARGETS * FIELDS * 4 * 2; trial++) {
    int target = trial % TARGETS, field = trial / TARGETS % FIELDS;
    int on_all_ranks = trial / TARGETS / FIELDS % 2, value = values[trial / TARGETS / FIELDS / 2];
    int info[2], position[2];
    char name[2][sizeof reported_name];
    // LLD must not exceed the allocation.
    if (value == 100 && field == FIELDS - 1) continue;
    for (int ours = 0; ours < 2; ours++) {
      Matrix a = make_matrix(order, order, 3, random_entry),
             b = make_matrix(order, 4, 3, rhs_entry), original[] = {a, b};
      Matrix *m = target >= 4 ? &b : &a;
      int *d = m->desc;
      int *fields[FIELDS] = {&lwork,   &liwork,  &m->rows, &m->cols, &m->row,  &m->col,  d + DTYPE,
                             d + ROWS, d + COLS, d + MB,   d + NB,   d + RSRC, d + CSRC, d + LLD};
      fill_pivots(&a);
      if (on_all_ranks || (my_row == 0 && my_col == grid_cols - 1)) *fields[field] = value;
      info[ours] = call_routine(routines[target], ours, &a, &b);
      lwork = liwork = WORK_LEN;
      position[ours] = reported_position;
      strcpy(name[ours], reported_name);
      CHECK(info[ours] >= 0 ||
            (max_error(original[0], random_entry) == 0 && max_error(original[1], rhs_entry) == 0));
    }
    if (info[0] != info[1]) fprintf(stderr, "trial %d: info %d, not %d\n", trial, info[1], info[0]);
    CHECK(info[0] == info[1] && position[0] == position[1] && strcmp(name[0], name[1]) == 0);
    rejections += info[1] < 0;
  }
  CHECK(rejections > 400);
}

// One rank has an illegal or different `trans`, or a pivot outside the submatrix.
static void rejects_bad_trans_and_pivots(void) {
  Matrix a = make_matrix(order, order, 3, random_entry), b = make_matrix(order, 4, 3, rhs_entry);
  int is_faulty = my_row == 0 && my_col == 1;
  fill_pivots(&a);
  for (const char *letter = "XTN"; *letter; letter++) {
    if (is_faulty) trans = *letter;
    CHECK(*letter == 'N' || (getrs(pdgetrs_, &a, &b) == -1 && reported_position == 1));
  }
  for (int pivot = a.row - 1; pivot <= a.row + order; pivot += order + 1) {
    if (is_faulty) a.ipiv[count_local(order, 3, my_row, grid_rows) - 1] = pivot;
    CHECK(getrs(pdgetrs_, &a, &b) == -8 && getri(pdgetri_, &a) == -6 && reported_position == 6);
  }
  CHECK(max_error(a, random_entry) == 0 && max_error(b, rhs_entry) == 0);
}

static void getri_returns_the_minimum_lengths_that_it_rejects(void) {
  Matrix a = make_matrix(order, order, 3, random_entry);
  CHECK(getrf(pdgetrf_, &a) == 0);
  lwork = liwork = 1, work[0] = iwork[0] = 0;
  CHECK(getri(pdgetri_, &a) == -8);
  lwork = work[0], liwork = iwork[0];
  CHECK(getri(pdgetri_, &a) == 0);
  lwork = liwork = WORK_LEN;
}

static void allocation_failure_on_one_rank_fails_on_all(void) {
  Matrix a = make_matrix(100000, 64, 8, solution_entry);
  struct rlimit saved_limit, zero_limit;
  CHECK(getrlimit(RLIMIT_AS, &saved_limit) == 0);
  zero_limit = (struct rlimit){0, saved_limit.rlim_max};
  CHECK(my_row + my_col > 0 || setrlimit(RLIMIT_AS, &zero_limit) == 0);
  int info = getrf(pdgetrf_, &a);
  CHECK(setrlimit(RLIMIT_AS, &saved_limit) == 0);
  CHECK(info == FAILED && max_error(a, solution_entry) == 0);
}

// One rank has memory for its workspace, but not for a 24 MB copy on the transposed grid too.
static void factors_without_memory_for_a_copy(void) {
  Matrix a = make_matrix(3000, 3000, 32, permutation_entry);
  FILE *statm = fopen("/proc/self/statm", "r");
  struct rlimit saved_limit, limit;
  CHECK(getrlimit(RLIMIT_AS, &saved_limit) == 0);
  limit = saved_limit;
  CHECK(statm && fscanf(statm, "%lu", &limit.rlim_cur) == 1 && fclose(statm) == 0);
  limit.rlim_cur = limit.rlim_cur * sysconf(_SC_PAGESIZE) + (40 << 20);
  CHECK(my_row > 0 || setrlimit(RLIMIT_AS, &limit) == 0);
  int info = getrf(pdgetrf_, &a);
  CHECK(setrlimit(RLIMIT_AS, &saved_limit) == 0);
  CHECK(info == 0 && max_error(a, identity_entry) == 0);
}

static void column_major_rank_order_fails_on_all(void) {
  Matrix a = make_matrix(16, 16, 4, random_entry);
  is_transposed = 1;
  CHECK(getrf(pdgetrf_, &a) == FAILED && getri(pdgetri_, &a) == FAILED);
  CHECK(max_error(a, random_entry) == 0);
  is_transposed = 0;
}

// Creates a grid of the last ranks, in reverse order. Returns whether this rank is in it.
static int join_grid(int rows, int cols) {
  int ranks[] = {6, 5, 4, 3, 2, 1};
  Cblacs_get(-1, 0, &context);
  Cblacs_gridmap(&context, ranks, rows, rows, cols);
  Cblacs_gridinfo(context, &grid_rows, &grid_cols, &my_row, &my_col);
  if (grid_rows > 0) return 1;
  Matrix outside = {.desc = {1, context}};
  CHECK(getrs(pdgetrs_, &outside, &outside) == -702 && getri(pdgetri_, &outside) == -502);
  CHECK(getrf(pdgetrf_, &outside) == -602 && reported_position == 602);
  return 0;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  // One rank of the largest grid has narrower vectors, as on a cluster of mixed processors.
  int rank, ranks;
  Cblacs_pinfo(&rank, &ranks);
  CHECK(rank != 1 || setenv("GABBRO_SIMD", "scalar", 1) == 0);
  scalapack = dlopen(argv[1], RTLD_LAZY | RTLD_NOLOAD);
  const int grids[][2] = {{2, 2}, {1, 1}, {3, 1}, {1, 4}, {2, 3}};
  for (int g = 0; g < 5; g++) {
    if (!join_grid(grids[g][0], grids[g][1])) continue;
    order = 700;
    scalapack_solves_with_our_factors(24);
    order = 150;
    scalapack_solves_with_our_factors(200);
    solves_by_psgesv_(7);
    solves_by_pcgesv_(7);
    solves_by_pzgesv_(7);
    test_pdgesv(5, 1, 1, 1e-9);
    test_pdgesv(64, 170, 1, 1e-9);
    test_pdgesv(7, 2, 0x1p-1040, 1e-5);
    distinguishes_singular_from_nan(7);
    if (g == 2) factors_without_memory_for_a_copy();
    if (g == 0) {
      order = 40;
      double reference = estimate_rcond(dlsym(scalapack, "pdgetrf_"));
      CHECK(fabs(estimate_rcond(pdgetrf_) / reference - 1) < 1e-9);
      order = 9;
      rejects_the_same_arguments_as_scalapack();
      rejects_bad_trans_and_pivots();
      getri_returns_the_minimum_lengths_that_it_rejects();
      allocation_failure_on_one_rank_fails_on_all();
      column_major_rank_order_fails_on_all();
    }
    Cblacs_gridexit(context);
  }
  Cblacs_exit(0);
}
