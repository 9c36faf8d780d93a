// lange and gecon, against the reference LAPACK named on the command line.
#include "support.hpp"
#include <gabbro_lapacke.h>

#include <cfenv>
#include <dlfcn.h>

static void *reference;
constexpr int TRAPPED = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;

// The reference's routine, which also takes the hidden length of `norm`.
template <class Result, class... Arguments> auto find_reference(Result (*ours)(Arguments...)) {
  Dl_info symbol;
  CHECK(dladdr((void *)ours, &symbol) && strstr(symbol.dli_fname, "gabbro"));
  auto routine = (Result(*)(Arguments..., size_t))dlsym(reference, symbol.dli_sname);
  CHECK(routine && (void *)routine != (void *)ours);
  return [routine](Arguments... arguments) { return routine(arguments..., 1); };
}

template <class T> Real<T> lange(char norm, const Matrix<T> &a) {
  return FOR_T(, lange_)(&norm, &a.rows, &a.cols, a.data.data(), &a.ld, nullptr);
}

// Returns `rcond` and `info`.
template <class T, class Routine>
std::pair<Real<T>, int> gecon(Routine routine, char norm, const Matrix<T> &lu, Real<T> anorm) {
  std::vector<T> work((is_complex<T> ? 2 : 4) * lu.rows + 1, T(7));
  std::vector<std::conditional_t<is_complex<T>, Real<T>, int>> extra(2 * lu.rows);
  Real<T> rcond = -1;
  int info = -99;
  routine(&norm, &lu.rows, lu.data.data(), &lu.ld, &anorm, &rcond, work.data(), extra.data(),
          &info);
  CHECK(work.back() == T(7));
  return {rcond, info};
}

template <class T> bool is_close(Real<T> actual, Real<T> expected, double eps_count) {
  Real<T> ulp = Limits<T>::epsilon() * std::max(expected, Limits<T>::min());
  return actual == expected || std::abs(actual - expected) <= eps_count * ulp;
}

template <class T> Matrix<T> scale_matrix(const Matrix<T> &a, Real<T> factor) {
  return Matrix<T>(a.rows, a.cols, [&](int i, int j) { return a(i, j) * factor; });
}

template <class T> long double compute_frobenius_norm(const Matrix<T> &a) {
  long double sum = 0;
  for (int j = 0; j < a.cols; j++)
    for (int i = 0; i < a.rows; i++)
      sum += std::norm(std::complex<long double>(a(i, j)));
  return std::sqrt(sum);
}

template <class T> void check_norms(Matrix<T> a) {
  static auto expected_lange = find_reference(FOR_T(, lange_));
  for (int j = 0; j < a.cols && a.ld > a.rows; j++)
    a(a.rows, j) = Limits<T>::quiet_NaN();
  std::vector<Real<T>> work(a.rows);
  auto rows = a.transpose();
  for (char norm : {'M', '1', 'o', 'I', 'F', 'e'}) {
    Real<T> expected = expected_lange(&norm, &a.rows, &a.cols, a.ptr(), &a.ld, work.data());
    // LAPACK 3.11 loses earlier columns where the sum of squares crosses a scaling threshold.
    if (norm == 'F' || norm == 'e')
      expected = compute_frobenius_norm(a);
    double tolerance = 4 + 2 * std::sqrt(norm == 'M' ? 0 : a.rows * a.cols);
    std::feclearexcept(TRAPPED);
    Real<T> actual = lange(norm, a);
    CHECK(!std::fetestexcept(TRAPPED));
    // The reference rounds each subnormal modulus.
    tolerance += expected < Limits<T>::min() ? a.rows + a.cols : 0;
    CHECK(is_close<T>(actual, expected, tolerance));
    actual = FOR_T(LAPACKE_, lange)(LAPACK_ROW_MAJOR, norm, a.rows, a.cols, rows.ptr(), rows.ld);
    CHECK(is_close<T>(actual, expected, tolerance));
  }
}

template <class T> void norms_match_the_reference() {
  for (int m = 0; m < 36; m++)
    for (int n : {0, 1, 4, 7})
      check_norms(make_random_matrix<T>(m, n, m + n));
  // Several blocks of row sums, and enough work for threads.
  check_norms(make_random_matrix<T>(4201, is_complex<T> ? 51 : 201, 1));
  auto a = make_random_matrix<T>(19, 5, 1);
  for (int e = Limits<T>::min_exponent - 30; e < Limits<T>::max_exponent - 6; e += 3)
    check_norms(scale_matrix(a, std::ldexp(Real<T>(1), e)));
  check_norms(scale_matrix(a, 0));
}

template <class T> void norms_propagate_nan_and_infinity() {
  const Real<T> nan = Limits<T>::quiet_NaN(), inf = Limits<T>::infinity();
  for (int index = 0; index < 19 * 5; index++) {
    for (char norm : {'M', '1', 'I', 'F'}) {
      auto a = make_random_matrix<T>(19, 5, 1);
      a(index % 19, index / 19) = -inf;
      CHECK(lange(norm, a) == inf);
      a((index + 7) % 19, index % 5) = is_complex<T> ? make_scalar<T>(1, -nan) : T(-nan);
      CHECK(is_nan(lange(norm, a)));
    }
  }
}

static void lange_checks_no_argument() {
  double a[] = {1, -2, 3};
  int three = 3, one = 1, zero = 0, negative = -1;
  CHECK(dlange_("1", &three, &one, a, &one, nullptr) == 6);
  CHECK(dlange_("I", &three, &three, a, &zero, nullptr) == 9);
  CHECK(dlange_("M", &negative, &one, a, &one, nullptr) == 0);
  CHECK(is_nan(dlange_("X", &one, &one, a, &one, nullptr)));
  CHECK(is_nan(dlange_("M", &one, &one, nullptr, &one, nullptr)));
}

// Returns the estimate in the 1-norm.
template <class T> Real<T> check_estimates(const Matrix<T> &lu, Real<T> anorm) {
  static auto expected_gecon = find_reference(FOR_T(, gecon_));
  auto rows = lu.transpose();
  Real<T> result = -1;
  for (char norm : {'i', 'O'}) {
    auto [actual, info] = gecon(FOR_T(, gecon_), norm, lu, anorm);
    Real<T> expected = gecon(expected_gecon, norm, lu, anorm).first;
    CHECK(info == 0 && is_close<T>(actual, expected, 30 + 4 * lu.rows));
    CHECK((actual == 0) == (expected == 0));
    CHECK(FOR_T(LAPACKE_, gecon)(LAPACK_ROW_MAJOR, norm, lu.rows, rows.ptr(), rows.ld, anorm,
                                 &result) == 0);
    CHECK(is_close<T>(result, expected, 30 + 4 * lu.rows));
  }
  return result;
}

template <class T> void estimates_match_the_reference() {
  Pivots ipiv;
  for (int n : {0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 33, 70, 211, is_complex<T> ? 530 : 750}) {
    for (int seed = 0; seed < (n < 40 ? 20 : 1); seed++) {
      auto lu = make_random_matrix<T>(n, n, 1000 * seed + n);
      Real<T> anorm = lange('1', lu);
      CHECK(getrf(lu, ipiv) == 0);
      std::feclearexcept(TRAPPED);
      gecon(FOR_T(, gecon_), '1', lu, anorm);
      CHECK(!std::fetestexcept(TRAPPED));
      CHECK(check_estimates(lu, anorm) > 0);
    }
  }
}

template <class T> void estimates_survive_overflow() {
  const int max_exponent = Limits<T>::max_exponent;
  const Real<T> huge = std::ldexp(Real<T>(1), max_exponent * 5 / 8);
  for (int n : {3, 12}) {
    auto identity = make_identity<T>(n), lu = identity;
    // The product U(0, 1) x(1) overflows, although x is in range.
    lu(0, 0) = lu(0, 1) = huge, lu(1, 1) = 1 / huge;
    CHECK(check_estimates(lu, 1) > 0);
    // Here x is out of range.
    lu(0, 0) = 1;
    CHECK(check_estimates(lu, 1) == 0);
    lu(1, 1) = 0;
    CHECK(check_estimates(lu, 1) == 0);
    // A solution's entries are in range, and its norm is nearly not.
    lu = scale_matrix(identity, Limits<T>::min() * Real<T>(2.5));
    CHECK(n > 3 || check_estimates(lu, std::abs(lu(0, 0))) > 0);
    for (int e : {-max_exponent - 9, 1 - max_exponent, 9 - max_exponent, max_exponent - 9}) {
      Real<T> scale = std::ldexp(Real<T>(1), e);
      CHECK((check_estimates(scale_matrix(identity, scale), scale) > 0) == (e > 1 - max_exponent));
    }
  }
}

// The codes are those of LAPACK 3.12, which the installed reference may predate.
template <class T> void estimates_report_nan_and_infinity() {
  const Real<T> nan = Limits<T>::quiet_NaN(), inf = Limits<T>::infinity();
  auto routine = FOR_T(, gecon_);
  using Expected = std::pair<Real<T>, int>;
  for (int n : {2, 20}) {
    auto lu = make_identity<T>(n);
    CHECK(gecon(routine, '1', lu, 0) == Expected(0, 0));
    CHECK(gecon(routine, '1', lu, inf) == Expected(0, -5));
    auto [rcond, info] = gecon(routine, '1', lu, nan);
    CHECK(is_nan(rcond) && info == -5);
    CHECK(gecon(routine, '1', lu, Limits<T>::denorm_min()) == Expected(inf, 1));
    for (auto [i, j] : {std::pair(1, 0), {1, 1}, {0, 1}}) {
      lu = make_identity<T>(n), lu(i, j) = nan;
      std::tie(rcond, info) = gecon(routine, 'I', lu, 1);
      CHECK(is_nan(rcond) && info == 1);
      lu(i, j) = inf;
      CHECK(i == j || gecon(routine, '1', lu, 1) == Expected(0, 0));
    }
  }
}

int main(int, char **arguments) {
  reference = dlopen(arguments[1], RTLD_LAZY);
  CHECK(reference);
  IN_ALL_PRECISIONS(norms_match_the_reference);
  IN_ALL_PRECISIONS(norms_propagate_nan_and_infinity);
  lange_checks_no_argument();
  IN_ALL_PRECISIONS(estimates_match_the_reference);
  IN_ALL_PRECISIONS(estimates_survive_overflow);
  IN_ALL_PRECISIONS(estimates_report_nan_and_infinity);
}
