// Band LU through LAPACK's and LAPACKE's names, and with the factors of the reference LAPACK named
// on the command line.
#include "support.hpp"
#include <gabbro_lapacke.h>

#include <dlfcn.h>
#include <string>
#include <sys/resource.h>

static void *reference;
static std::string reported;

extern "C" void xerbla_(const char *name, const int *position, size_t length) {
  reported = std::string(name, length) + std::to_string(*position);
}

// AB for A. The entries that must not be read are NaN.
template <class T> Matrix<T> pack_band(const Matrix<T> &a, int kl, int ku) {
  return Matrix<T>(2 * kl + ku + 1, a.cols, [&](int row, int j) {
    int i = row + j - kl - ku;
    return row < kl || i < 0 || i >= a.rows ? T(Limits<T>::quiet_NaN()) : a(i, j);
  });
}

template <class T> bool has_same_entries(const Matrix<T> &a, const Matrix<T> &b) {
  return a.all_entries(
      [&](int i, int j) { return a(i, j) == b(i, j) || (is_nan(a(i, j)) && is_nan(b(i, j))); });
}

template <class T> void test_shape(int n, int kl, int ku, int nrhs) {
  auto dense = make_random_matrix<T>(n, n, n), b = make_random_matrix<T>(n, nrhs, kl);
  Matrix<T> a(n, n, [&](int i, int j) { return i > j + kl || j > i + ku ? T(0) : dense(i, j); });
  auto ab = pack_band(a, kl, ku), lu = ab, x = b;
  Pivots ipiv(n), other_ipiv(n);
  int info = -99;
  FOR_T(, gbsv_)(&n, &kl, &ku, &nrhs, lu.ptr(), &lu.ld, ipiv.data(), x.ptr(), &x.ld, &info);
  CHECK(info == 0 && is_solution(a, x, b));

  auto our_gbtrf = FOR_T(, gbtrf_);
  auto reference_name = std::string(1, "sdcz"[precision_index<T>]) + "gbtrf_";
  auto reference_gbtrf = decltype(our_gbtrf)(dlsym(reference, reference_name.c_str()));
  CHECK(reference_gbtrf && reference_gbtrf != our_gbtrf);
  for (auto gbtrf : {our_gbtrf, reference_gbtrf}) {
    auto factors = ab;
    gbtrf(&n, &n, &kl, &ku, factors.ptr(), &factors.ld, other_ipiv.data(), &info);
    CHECK(info == 0 && other_ipiv == ipiv && (gbtrf != our_gbtrf || has_same_entries(factors, lu)));
    for (char op : {'N', 't', 'C'}) {
      auto y = b;
      FOR_T(, gbtrs_)(&op, &n, &kl, &ku, &nrhs, factors.ptr(), &factors.ld, ipiv.data(), y.ptr(),
                      &y.ld, &info);
      CHECK(info == 0 && is_solution(a, y, b, char(toupper(op))));
    }
  }

  for (int layout : {LAPACK_COL_MAJOR, LAPACK_ROW_MAJOR}) {
    auto convert = [&](const Matrix<T> &m) { return layout == LAPACK_ROW_MAJOR ? m.transpose() : m; };
    auto solved = convert(ab), factored = solved, y = convert(b), z = y;
    CHECK(FOR_T(LAPACKE_, gbsv)(layout, n, kl, ku, nrhs, solved.ptr(), solved.ld, other_ipiv.data(),
                                y.ptr(), y.ld) == 0);
    CHECK(FOR_T(LAPACKE_, gbtrf)(layout, n, n, kl, ku, factored.ptr(), factored.ld,
                                 other_ipiv.data()) == 0);
    CHECK(FOR_T(LAPACKE_, gbtrs)(layout, 'N', n, kl, ku, nrhs, factored.ptr(), factored.ld,
                                 other_ipiv.data(), z.ptr(), z.ld) == 0);
    CHECK(has_same_entries(convert(solved), lu) && has_same_entries(solved, factored));
    CHECK(other_ipiv == ipiv && has_same_entries(convert(y), x) && y == z);

    auto with_nan = ab;
    with_nan(kl + ku, n - 1) = Limits<T>::quiet_NaN();
    auto rejected = convert(with_nan);
    CHECK(FOR_T(LAPACKE_, gbtrf)(layout, n, n, kl, ku, rejected.ptr(), rejected.ld,
                                 other_ipiv.data()) == -6);
    CHECK(has_same_entries(convert(rejected), with_nan));
  }
}

template <class T> void test_shapes() {
  for (auto [n, kl, ku, nrhs] : {std::tuple(1, 0, 0, 1), {5, 9, 7, 2}, {40, 1, 1, 1}, {33, 0, 4, 3},
                                 {70, 6, 2, 11}, {150, 55, 70, 2}})
    test_shape<T>(n, kl, ku, nrhs);
}

static void test_singular_band_leaves_b() {
  int n = 2, one = 1, ldab = 4, ipiv[2], info;
  double ab[] = {0, 0, 1, 3, 0, 2, 6, 0}, b[] = {7, 8};
  dgbsv_(&n, &one, &one, &one, ab, &ldab, ipiv, b, &n, &info);
  CHECK(info == 2 && ipiv[0] == 2 && b[0] == 7 && b[1] == 8);
}

// Each integer argument in turn gets an illegal value.
static void test_bad_arguments() {
  enum { M, N, KL, KU, NRHS, LDAB, LDB, PIVOT, COUNT };
  const int illegal[COUNT] = {-1, -1, -1, -1, -1, 3, 1, 3};
  const std::pair<std::string, std::vector<int>> positions[] = {
      {"DGBTRF", {1, 2, 3, 4, 0, 6, 0, 0}},
      {"DGBTRS", {0, 2, 3, 4, 5, 7, 10, 8}},
      {"DGBSV ", {0, 1, 2, 3, 4, 6, 9, 0}}};
  for (auto &[name, position] : positions)
    for (int k = 0; k < COUNT; k++) {
      int v[COUNT + 1] = {2, 2, 1, 1, 1, 4, 2, 2, 2}, info = -99;
      std::vector<double> ab = {9, 9, 1, 3, 9, 2, 5, 9}, b = {7, 8}, ab_before = ab, b_before = b;
      v[k] = illegal[k];
      reported.clear();
      if (name == "DGBTRF")
        dgbtrf_(v + M, v + N, v + KL, v + KU, ab.data(), v + LDAB, v + PIVOT, &info);
      else if (name == "DGBTRS")
        dgbtrs_("N", v + N, v + KL, v + KU, v + NRHS, ab.data(), v + LDAB, v + PIVOT, b.data(),
                v + LDB, &info);
      else
        dgbsv_(v + N, v + KL, v + KU, v + NRHS, ab.data(), v + LDAB, v + PIVOT, b.data(), v + LDB,
               &info);
      CHECK(info == -position[k] && reported == (info ? name + std::to_string(-info) : ""));
      CHECK(info == 0 || (ab == ab_before && b == b_before && v[k] == illegal[k]));
    }
}

// The peak resident memory grows by far less than the n entries of any workspace would take.
static void test_long_band(int layout, int n, int kl) {
  size_t height = 3 * kl + 1;
  bool is_row_major = layout == LAPACK_ROW_MAJOR;
  std::vector<float> ab(height * n, -1), b(n);
  Pivots ipiv(n, 1);
  for (int j = 0; j < n; j++) {
    ab[is_row_major ? size_t(n) * 2 * kl + j : j * height + 2 * kl] = 4 * kl;
    b[j] = 4 * kl - std::min(j, kl) - std::min(n - 1 - j, kl);
  }
  rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  CHECK(LAPACKE_sgbsv(layout, n, kl, kl, 1, ab.data(), is_row_major ? n : height, ipiv.data(),
                      b.data(), is_row_major ? 1 : n) == 0);
  getrusage(RUSAGE_SELF, &after);
  CHECK(after.ru_maxrss - before.ru_maxrss < 2048);
  CHECK(std::all_of(b.begin(), b.end(), [](float x) { return std::abs(x - 1) < 1e-5; }));
}

// A row-major band that takes several windows gives the column-major results, up to rounding.
static void test_windows(int n, int kl, int ku) {
  int nrhs = 3, height = 2 * kl + ku + 1;
  auto ab = make_random_matrix<double>(height, n, 5), rows = ab.transpose();
  Pivots ipiv(n), row_ipiv(n);
  auto is_close = [](const Matrix<double> &a, const Matrix<double> &transposed) {
    double tolerance = 1e-7 * find_max_modulus(a.view());
    return a.all_entries(
        [&](int i, int j) { return std::abs(a(i, j) - transposed(j, i)) <= tolerance; });
  };
  CHECK(LAPACKE_dgbtrf(LAPACK_COL_MAJOR, n, n, kl, ku, ab.ptr(), ab.ld, ipiv.data()) == 0);
  CHECK(LAPACKE_dgbtrf(LAPACK_ROW_MAJOR, n, n, kl, ku, rows.ptr(), rows.ld, row_ipiv.data()) == 0);
  CHECK(row_ipiv == ipiv && is_close(ab, rows));
  for (char op : {'N', 'T'}) {
    auto x = make_random_matrix<double>(n, nrhs, 6), y = x.transpose();
    CHECK(LAPACKE_dgbtrs(LAPACK_COL_MAJOR, op, n, kl, ku, nrhs, ab.ptr(), ab.ld, ipiv.data(),
                         x.ptr(), x.ld) == 0);
    CHECK(LAPACKE_dgbtrs(LAPACK_ROW_MAJOR, op, n, kl, ku, nrhs, rows.ptr(), rows.ld, ipiv.data(),
                         y.ptr(), y.ld) == 0);
    CHECK(is_close(x, y));
  }
}

int main(int, char **argv) {
  CHECK((reference = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL)));
  IN_ALL_PRECISIONS(test_shapes);
  test_singular_band_leaves_b();
  test_bad_arguments();
  for (auto [n, kl] : {std::pair(20'001, 2), {4000, 9}, {2500, 30}, {4300, 170}})
    test_windows(n, kl, kl);
  for (int layout : {LAPACK_COL_MAJOR, LAPACK_ROW_MAJOR})
    test_long_band(layout, 10'000'000, 1);
}
