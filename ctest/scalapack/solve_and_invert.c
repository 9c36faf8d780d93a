// solve_and_invert SCALAPACK TRIALS [ORDER]: p?getrs and p?getri beside that library's, in all four
// precisions, on random grids and layouts. With ORDER it compares their errors, else their results.
#define _GNU_SOURCE
#include "random_grid.h"
#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

void Cdgsum2d(int, const char *, const char *, int, int, double *, int, int, int);

typedef void Getrf(int *, int *, void *, int *, int *, int *, int *, int *);
typedef void Getri(int *, void *, int *, int *, int *, int *, void *, int *, int *, int *, int *);

enum { OURS, REFERENCE };
enum { NORMAL, POSITIVE, DOMINANT, NEAR_IDENTITY, GRADED, LOW_RANK, FAMILY_COUNT };
enum { SEED_COUNT = 10, PADDING = 77 };

static char precision;
static int is_single, is_complex, accuracy_order;

static double complex read_entry(const void *data, size_t k) {
  if (is_complex) return is_single ? ((float complex *)data)[k] : ((double complex *)data)[k];
  return is_single ? ((float *)data)[k] : ((double *)data)[k];
}

static void write_entry(void *data, size_t k, double complex value) {
  if (is_complex && is_single) ((float complex *)data)[k] = value;
  else if (is_complex) ((double complex *)data)[k] = value;
  else if (is_single) ((float *)data)[k] = value;
  else ((double *)data)[k] = value;
}

// A submatrix, with PADDING in the rest of its local array. `desc` is the whole matrix's.
typedef struct {
  int size[2], start[2], desc[9], local_cols;
  void *data;
} Matrix;

static Matrix make_layout(int rows, int cols, const int block[2], const int offset[2],
                          const int source[2]) {
  Matrix a = {{rows, cols}, {offset[0] + 1, offset[1] + 1}, {1, context}, 0, NULL};
  int local_size[2];
  for (int dim = 0; dim < 2; dim++) {
    int *whole = a.desc + 2 + dim, *nb = a.desc + 4 + dim, *first = a.desc + 6 + dim;
    *whole = offset[dim] + a.size[dim] + random_int(1, 3), *nb = block[dim], *first = source[dim];
    local_size[dim] = numroc_(whole, nb, coords + dim, first, grid + dim);
  }
  a.desc[8] = local_size[0] + 1 + coords[1], a.local_cols = local_size[1];
  return a;
}

// A is n x n. B has its own origin, source column and NB, and each row on A's process row.
static void choose_layouts(int n, int nrhs, int nb, Matrix *a, Matrix *b) {
  int block[] = {nb, nb}, offset[2], source[2], shift = random_int(0, 2);
  for (int dim = 0; dim < 2; dim++)
    offset[dim] = nb * random_int(0, 2), source[dim] = random_int(0, grid[dim] - 1);
  *a = make_layout(n, n, block, offset, source);
  offset[0] += shift * nb, source[0] = (source[0] + shift * (grid[0] - 1)) % grid[0];
  block[1] = random_int(1, 40), offset[1] = random_int(0, 9), source[1] = random_int(0, grid[1] - 1);
  *b = make_layout(n, nrhs, block, offset, source);
}

static size_t count_entries(const Matrix *a) { return (size_t)a->desc[8] * a->local_cols; }

// The column-major index in the submatrix of local entry k, or -1 if it lies outside.
static long find_global_index(const Matrix *a, size_t k) {
  long index[] = {k % a->desc[8], k / a->desc[8]};
  for (int dim = 0; dim < 2; dim++) {
    int nb = a->desc[4 + dim], distance = (coords[dim] + grid[dim] - a->desc[6 + dim]) % grid[dim];
    index[dim] = (index[dim] / nb * grid[dim] + distance) * nb + index[dim] % nb - a->start[dim] + 1;
    if (index[dim] < 0 || index[dim] >= a->size[dim]) return -1;
  }
  return index[0] + index[1] * a->size[0];
}

static Matrix scatter_matrix(Matrix a, const double complex *whole) {
  a.data = calloc(count_entries(&a) + 1, sizeof *whole);
  for (size_t k = 0; k < count_entries(&a); k++) {
    long index = find_global_index(&a, k);
    write_entry(a.data, k, index < 0 ? PADDING : whole[index]);
  }
  return a;
}

// Returns the submatrix on all ranks. Checks the padding, and frees the local array.
static double complex *gather_matrix(Matrix a) {
  int len = a.size[0] * a.size[1];
  double complex *whole = calloc(len + 1, sizeof *whole);
  for (size_t k = 0; k < count_entries(&a); k++) {
    long index = find_global_index(&a, k);
    if (index < 0) CHECK(read_entry(a.data, k) == PADDING);
    else whole[index] = read_entry(a.data, k);
  }
  Cdgsum2d(context, "All", " ", 2 * len + 2, 1, (double *)whole, 2 * len + 2, -1, -1);
  free(a.data);
  return whole;
}

static double generate_part(int family, int i, int j, int n, int is_real_part) {
  double x = random() / (RAND_MAX / 2.0) - 1, weights[] = {(i * 37 % 101) / 101.0, j * 53 % 97};
  switch (family) {
  case NORMAL: return sqrt(-2 * log((random() + 1.0) / (RAND_MAX + 1.0))) * cos(M_PI * x);
  case POSITIVE: return fabs(x);
  case DOMINANT: return x + (i == j) * 2.0 * n;
  case NEAR_IDENTITY: return (i == j && is_real_part) + x / n;
  case GRADED: return x * pow(1e-6, weights[0]);
  default: return weights[0] + weights[1] / 97 + x * (is_single ? 2e-2 : 1e-4);
  }
}

// The same on all ranks, and rounded to the precision.
static double complex *generate_matrix(int family, int rows, int cols) {
  double complex *a = calloc((size_t)rows * cols + 1, sizeof *a), rounded;
  for (int k = 0; k < rows * cols; k++) {
    double complex value = generate_part(family, k % rows, k / rows, rows, 1);
    if (is_complex) value += I * generate_part(family, k % rows, k / rows, rows, 0);
    write_entry(&rounded, 0, value);
    a[k] = read_entry(&rounded, 0);
  }
  return a;
}

static int call_getrf(int library, Matrix *a, int *ipiv) {
  int info = 99;
  Getrf *getrf = find_routine(library, precision, "getrf");
  getrf(a->size, a->size, a->data, a->start, a->start + 1, a->desc, ipiv, &info);
  return info;
}

static double complex *solve_system(int library, char trans, Matrix *lu, int *ipiv, Matrix layout,
                                    const double complex *rhs) {
  int info = 99;
  Matrix b = scatter_matrix(layout, rhs);
  Getrs *getrs = find_routine(library, precision, "getrs");
  getrs(&trans, b.size, b.size + 1, lu->data, lu->start, lu->start + 1, lu->desc, ipiv, b.data,
        b.start, b.start + 1, b.desc, &info, 1);
  CHECK(info == 0);
  return gather_matrix(b);
}

// Calls p?getri with the workspace that a query returns, whose lengths it stores in `lens`.
static int call_getri(int library, Matrix *a, int *ipiv, int lens[2]) {
  int info = 99, query = -1;
  double complex lwork;
  Getri *getri = find_routine(library, precision, "getri");
  getri(a->size, NULL, a->start, a->start + 1, a->desc, NULL, &lwork, &query, lens + 1, &query, &info);
  CHECK(info == 0);
  lens[0] = creal(read_entry(&lwork, 0));
  // ScaLAPACK can overrun the `iwork` that it requests.
  void *work = calloc(lens[0] + 1, sizeof lwork), *iwork = calloc(lens[1] + 4096, sizeof(int));
  getri(a->size, a->data, a->start, a->start + 1, a->desc, ipiv, work, lens, iwork, lens + 1, &info);
  CHECK(read_entry(work, 0) == lens[0] || lens[0] == 0);
  CHECK(*(int *)iwork == lens[1]);
  free(work), free(iwork);
  return info;
}

// Frees both.
static void check_close(double complex *ours, double complex *reference, int len, double tolerance) {
  double max_modulus = 0;
  for (int k = 0; k < len; k++) max_modulus = fmax(max_modulus, cabs(reference[k]));
  for (int k = 0; k < len; k++) CHECK(cabs(ours[k] - reference[k]) <= tolerance * max_modulus);
  free(ours), free(reference);
}

// Both libraries get the factors of one of them. One A in eight has a zero column.
static void compare_results(void) {
  int n = random_int(0, random_int(0, 3) ? 40 : 300), nb = random_int(1, random_int(0, 1) ? 5 : 70);
  int nrhs = random_int(0, 1) ? random_int(0, 3) : random_int(4, 150);
  int zero_col = random_int(0, 8 * n), expected_info = zero_col < n ? zero_col + 1 : 0, lens[2][2];
  double complex *a = generate_matrix(NORMAL, n, n), *b = generate_matrix(NORMAL, n, nrhs), *x[2];
  double tolerance = is_single ? 2e-3 : 1e-11;
  if (expected_info) memset(a + zero_col * n, 0, n * sizeof *a);
  Matrix lu, b_layout;
  choose_layouts(n, nrhs, nb, &lu, &b_layout);
  lu = scatter_matrix(lu, a);
  int *ipiv = calloc(lu.desc[8] + nb, sizeof *ipiv);
  CHECK(call_getrf(random_int(OURS, REFERENCE), &lu, ipiv) == expected_info);

  for (const char *trans = random_int(0, 1) ? "NTC" : "ntc"; *trans && !expected_info; trans++) {
    for (int i = OURS; i <= REFERENCE; i++) x[i] = solve_system(i, *trans, &lu, ipiv, b_layout, b);
    check_close(x[OURS], x[REFERENCE], n * nrhs, tolerance);
  }
  double complex *factors = gather_matrix(lu);
  for (int i = OURS; i <= REFERENCE; i++) {
    lu = scatter_matrix(lu, factors);
    CHECK(call_getri(i, &lu, ipiv, lens[i]) == expected_info);
    x[i] = gather_matrix(lu);
  }
  CHECK(memcmp(lens[OURS], lens[REFERENCE], sizeof *lens) == 0);
  check_close(x[OURS], x[REFERENCE], n * n, expected_info ? 0 : tolerance);
  free(a), free(b), free(factors), free(ipiv);
}

// Each column of B is op(A) times a vector of ones. Returns that product before its rounding.
static long double complex *make_rhs(char trans, const double complex *a, int n, int nrhs,
                                     double complex *b) {
  long double complex *sums = calloc(n, sizeof *sums);
  for (int k = 0; k < n * n; k++)
    sums[trans == 'N' ? k % n : k / n] += trans == 'C' ? conj(a[k]) : a[k];
  for (int k = 0; k < n * nrhs; k++) b[k] = sums[k % n];
  return sums;
}

// The root mean square of x - 1, and at least eps. Frees x.
static double measure_error(double complex *x, int len) {
  double sum = 0;
  for (int k = 0; k < len; k++) sum += creal((x[k] - 1) * conj(x[k] - 1));
  CHECK(!isnan(sum));
  free(x);
  return fmax(sqrt(sum / len), is_single ? FLT_EPSILON : DBL_EPSILON);
}

// The geometric means of the forward errors for N, T and C, and of the residual (inv(A) A - I) e,
// must be within 3 times ScaLAPACK's. Each library uses its own factors.
static void compare_errors(int family, int n) {
  int nrhs = random_int(0, 1) ? 1 : 70, nb = 8 * random_int(1, 24), lens[2];
  double complex *b = calloc(n * nrhs, sizeof *b);
  double log_ratios[4] = {0};
  Matrix lu, b_layout;
  choose_layouts(n, nrhs, nb, &lu, &b_layout);
  int *ipiv = calloc(lu.desc[8] + nb, sizeof *ipiv);
  for (int seed = 0; seed < SEED_COUNT; seed++) {
    double complex *a = generate_matrix(family, n, n);
    for (int i = OURS, sign = 1; i <= REFERENCE; i++, sign = -1) {
      lu = scatter_matrix(lu, a);
      CHECK(call_getrf(i, &lu, ipiv) == 0);
      for (int op = 0; op < 3; op++) {
        free(make_rhs("NTC"[op], a, n, nrhs, b));
        double complex *x = solve_system(i, "NTC"[op], &lu, ipiv, b_layout, b);
        log_ratios[op] += sign * log(measure_error(x, n * nrhs));
      }
      CHECK(call_getri(i, &lu, ipiv, lens) == 0);
      long double complex *sums = make_rhs('N', a, n, 0, b);
      double complex *inverse = gather_matrix(lu), *x = calloc(n, sizeof *x);
      for (int row = 0; row < n; row++) {
        long double complex sum = 0;
        for (int k = 0; k < n; k++) sum += inverse[row + k * n] * sums[k];
        x[row] = sum;
      }
      log_ratios[3] += sign * log(measure_error(x, n));
      free(sums), free(inverse);
    }
    free(a);
  }
  for (int k = 0; k < 4; k++) {
    double ratio = exp(log_ratios[k] / SEED_COUNT);
    if (coords[0] + coords[1] == 0)
      printf("%c family %d, %d x %d, NB %d, nrhs %d, %c: %.2f\n", precision, family, grid[0], grid[1],
             nb, nrhs, "NTCI"[k], ratio);
    CHECK(ratio <= 3);
  }
  free(b), free(ipiv);
}

static void run_trial(int trial) {
  precision = "sdcz"[trial % 4], is_single = trial % 2 == 0, is_complex = trial % 4 >= 2;
  // Any 6 consecutive trials cover the families, and 24 cover them in each precision.
  if (accuracy_order) compare_errors((trial + trial / 12) % FAMILY_COUNT, accuracy_order);
  else compare_results();
}

int main(int argc, char **argv) {
  CHECK(argc == 3 || argc == 4);
  accuracy_order = argc == 4 ? atoi(argv[3]) : 0;
  run_trials(argv[1], atoi(argv[2]), run_trial);
}
