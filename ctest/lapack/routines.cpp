// Each routine's ordinary results. Small enough to run under Valgrind too.
#include "support.hpp"

static const int SIZES[] = {0, 1, 2, 3, 4, 7, 8, 13, 16, 33, 70};

template <class T> void solves_with_every_trans() {
  Pivots ipiv;
  for (int n : SIZES) {
    for (int nrhs : {0, 1, 2, 19}) {
      auto a = make_random_matrix<T>(n, n, n), b = make_random_matrix<T>(n, nrhs, 99), lu = a,
           x = b;
      CHECK(gesv(lu, ipiv, x) == 0 && is_solution(a, x, b));
      for (char op : {'N', 'T', 'C', 'n', 't', 'c'})
        CHECK(getrs(op, lu, ipiv, x = b) == 0 && is_solution(a, x, b, op));
    }
  }
}

template <class T> void inverts_with_any_lwork() {
  Pivots ipiv;
  for (int n : SIZES) {
    for (int lwork : {0, n, 3 * n + 1, 2 * n * n}) {
      auto a = make_random_matrix<T>(n, n, n), x = a;
      CHECK(getrf(x, ipiv) == 0 && getri(x, ipiv, lwork) == 0);
      CHECK(is_left_inverse(a, x));
    }
  }
}

template <class T> void factors_tall_and_wide() {
  Pivots ipiv;
  for (int m : SIZES) {
    for (int n : SIZES) {
      auto a = make_random_matrix<T>(m, n, m + n), lu = a;
      CHECK(getrf(lu, ipiv) == 0 && is_factorization(a, lu, ipiv));
    }
  }
}

// Returns `iter`, having checked the answer and that A changes only with the double factors.
template <class T> int solve_refined(const Matrix<T> &a, const Matrix<T> &b) {
  Matrix<T> a_copy = a, x(b.rows, b.cols, [](int, int) { return Limits<T>::quiet_NaN(); });
  int iter = -99;
  CHECK(mixed_gesv(a_copy, b, x, iter) == 0 && is_solution(a, x, b));
  CHECK((a_copy == a) == (iter >= 0));
  return iter;
}

template <class T> void refinement_reports_iter_codes() {
  for (int n : SIZES) {
    auto a = make_random_matrix<T>(n, n, n), b = make_random_matrix<T>(n, 3, 99);
    CHECK(solve_refined(a, Matrix<T>(n, 2)) == 0 && solve_refined(a, Matrix<T>(n, 0)) == 0);
    CHECK(solve_refined(make_identity<T>(n), make_identity<T>(n)) == 0);
    if (n < 2)
      continue;
    int iter = solve_refined(a, b);
    CHECK(n < 8 ? iter == -1 : 1 <= iter && iter <= 5);

    auto scale_matrix = [](Matrix<T> m, double factor) {
      return Matrix<T>(m.rows, m.cols, [&](int i, int j) { return m(i, j) * factor; });
    };
    CHECK(solve_refined(scale_matrix(a, 1e50), b) == -2 &&
          solve_refined(a, scale_matrix(b, 1e50)) == -2);
    CHECK(solve_refined(scale_matrix(a, 1e-50), b) == -3);
    CHECK(solve_refined(a, scale_matrix(b, 1e-50)) == (n < 8 ? -1 : -31));

    Matrix<T> x(n, 3), singular(n, n, [&](int i, int j) { return j == 1 ? 0 : a(i, j); });
    CHECK(mixed_gesv(singular, b, x, iter) == 2 && iter == -3);
  }
}

int main() {
  IN_ALL_PRECISIONS(solves_with_every_trans);
  IN_ALL_PRECISIONS(inverts_with_any_lwork);
  IN_ALL_PRECISIONS(factors_tall_and_wide);
  refinement_reports_iter_codes<double>();
  refinement_reports_iter_codes<std::complex<double>>();
}
