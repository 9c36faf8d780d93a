// LAPACKE in both layouts, against the reference LAPACKE named on the command line.
// Its calls to LAPACK come back to us, so the results of small calls agree bit for bit.
#include "support.hpp"
#include <gabbro_lapacke.h>

#include <dlfcn.h>
#include <string>
#include <utility>

static void *reference;
static std::string reported;

extern "C" void xerbla_(const char *name, const int *position, size_t length) {
  reported = std::string(name, length) + std::to_string(*position);
}

extern "C" void LAPACKE_xerbla(const char *, int info) { reported = std::to_string(info); }

template <class Function> Function find_reference_function(Function ours) {
  Dl_info symbol;
  CHECK(dladdr((void *)ours, &symbol) && strstr(symbol.dli_fname, "gabbro"));
  auto function = (Function)dlsym(reference, symbol.dli_sname);
  CHECK(function && function != ours);
  return function;
}

// Operands large enough for every call below, in either layout.
template <class T> struct Operands {
  static constexpr int MAX_ORDER = 76;
  Matrix<T> a = make_random_matrix<T>(MAX_ORDER, MAX_ORDER, 1),
            b = make_random_matrix<T>(MAX_ORDER, MAX_ORDER, 2), x = b;
  std::vector<T> work = b.data;
  std::vector<Low<T>> swork = std::vector<Low<T>>(2 * MAX_ORDER * MAX_ORDER);
  Pivots ipiv = Pivots(MAX_ORDER, 1);
  double rwork[MAX_ORDER] = {};
  int iter = 0;
};

template <class T> bool have_same_bits(const Matrix<T> &a, const Matrix<T> &b) {
  return std::memcmp(a.data.data(), b.data.data(), sizeof(T) * a.data.size()) == 0;
}

// Returns the code that both gave.
template <class T, class Function, class Call>
int compare_with_reference(const Operands<T> &input, Function ours, Call call) {
  Operands<T> actual = input, expected = input;
  reported.clear();
  int actual_code = call(ours, actual);
  std::string actual_report = std::exchange(reported, "");
  CHECK(actual_code == call(find_reference_function(ours), expected) && actual_report == reported);
  CHECK(have_same_bits(actual.a, expected.a) && have_same_bits(actual.b, expected.b) &&
        actual.ipiv == expected.ipiv);
  // After a failure the reference copies an unwritten X back.
  CHECK(actual_code != 0 || (have_same_bits(actual.x, expected.x) && actual.iter == expected.iter));
  return actual_code;
}

// A is m x n for getrf and otherwise m x m; B is m x n. Returns the sum of the codes.
template <class T>
int compare_all_routines(const Operands<T> &input, int layout, int m, int n, int lda, int ldb) {
  int sum = 0;
#define COMPARE(routine, ...)                                                                      \
  sum += compare_with_reference(input, routine,                                                    \
                                [&](auto f, Operands<T> &d) { return f(layout, __VA_ARGS__); })
  for (auto getrf : {FOR_T(LAPACKE_, getrf), FOR_T(LAPACKE_, getrf_work)})
    COMPARE(getrf, m, n, d.a.ptr(), layout == LAPACK_ROW_MAJOR ? ldb : lda, d.ipiv.data());
  for (auto getrs : {FOR_T(LAPACKE_, getrs), FOR_T(LAPACKE_, getrs_work)})
    for (char op : {'N', 't', 'C'})
      COMPARE(getrs, op, m, n, d.a.ptr(), lda, d.ipiv.data(), d.b.ptr(), ldb);
  for (auto gesv : {FOR_T(LAPACKE_, gesv), FOR_T(LAPACKE_, gesv_work)})
    COMPARE(gesv, m, n, d.a.ptr(), lda, d.ipiv.data(), d.b.ptr(), ldb);
  COMPARE(FOR_T(LAPACKE_, getri), m, d.a.ptr(), lda, d.ipiv.data());
  COMPARE(FOR_T(LAPACKE_, getri_work), m, d.a.ptr(), lda, d.ipiv.data(), d.work.data(), 75);
  COMPARE(FOR_T(LAPACKE_, getri_work), m, d.a.ptr(), lda, d.ipiv.data(), d.x.ptr(), -1);
#define MIXED m, n, d.a.ptr(), lda, d.ipiv.data(), d.b.ptr(), ldb, d.x.ptr(), ldb
  if constexpr (std::is_same_v<T, double>) {
    COMPARE(LAPACKE_dsgesv, MIXED, &d.iter);
    COMPARE(LAPACKE_dsgesv_work, MIXED, d.work.data(), d.swork.data(), &d.iter);
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    COMPARE(LAPACKE_zcgesv, MIXED, &d.iter);
    COMPARE(LAPACKE_zcgesv_work, MIXED, d.work.data(), d.swork.data(), d.rwork, &d.iter);
  }
  return sum;
}

template <class T> void agrees_with_the_reference() {
  Operands<T> input, nan_in_a, nan_in_b;
  nan_in_a.a(1, 0) = nan_in_b.b(1, 0) = Limits<T>::quiet_NaN();
  for (int layout : {LAPACK_ROW_MAJOR, LAPACK_COL_MAJOR}) {
    for (int m : {0, 1, 2, 5, 17, 70})
      for (int n : {0, 1, 5, 33})
        for (int pad : {0, 3}) {
          int ldb = std::max(layout == LAPACK_ROW_MAJOR ? n : m, 1) + pad;
          CHECK(compare_all_routines(input, layout, m, n, std::max(m, 1) + pad, ldb) == 0);
        }
    CHECK(compare_all_routines(input, layout, -1, 4, 4, 4) < 0 &&
          compare_all_routines(input, layout, 4, -1, 4, 4) < 0);
    CHECK(compare_all_routines(input, layout, 4, 4, 3, 4) < 0 &&
          compare_all_routines(input, layout, 4, 4, 4, 3) < 0);
    CHECK(compare_all_routines(input, layout + 2, 4, 4, 4, 4) < 0);
    for (int check : {0, 1}) {
      ((void (*)(int))dlsym(reference, "LAPACKE_set_nancheck"))(check);
      CHECK((compare_all_routines(nan_in_a, layout, 4, 4, 4, 4) < 0) == check);
      CHECK((compare_all_routines(nan_in_b, layout, 4, 4, 4, 4) < 0) == check);
    }
  }
}

// Both libraries take the same path in column-major order. `rcond` is stored in X.
template <class T> void norms_and_estimates_agree_with_the_reference() {
  Operands<T> input, with_nan;
  with_nan.a(1, 0) = Limits<T>::quiet_NaN();
  using Extra = std::conditional_t<is_complex<T>, Real<T>, int>;
  ((void (*)(int))dlsym(reference, "LAPACKE_set_nancheck"))(1);
  int layout = LAPACK_COL_MAJOR, sum = 0;
  for (auto [norm, n, lda] : {std::tuple('1', 9, 9), {'I', 9, 11}, {'F', 9, 9}, {'1', 9, 8}}) {
    for (Real<T> anorm : {Real<T>(2), Real<T>(-1), Limits<T>::infinity(), Limits<T>::quiet_NaN()}) {
      auto call = [&, norm = norm, n = n, lda = lda](auto f, Operands<T> &d, auto... work) {
        return f(layout, norm, n, d.a.ptr(), lda, anorm, (Real<T> *)d.x.ptr(), work...);
      };
      // The reference looks for a NaN before it checks the other arguments.
      if (!is_nan(anorm) || (norm != 'F' && lda >= n))
        sum += compare_with_reference(input, FOR_T(LAPACKE_, gecon), call);
      sum += compare_with_reference(input, FOR_T(LAPACKE_, gecon_work), [&](auto f, auto &d) {
        return call(f, d, d.work.data(), (Extra *)d.rwork);
      });
    }
  }
  CHECK(sum < 0);
  Real<T> rcond;
  for (layout = LAPACK_ROW_MAJOR; layout <= LAPACK_COL_MAJOR + 1; layout++) {
    for (auto *operands : {&input, &with_nan}) {
      compare_with_reference(*operands, FOR_T(LAPACKE_, gecon), [&](auto f, auto &d) {
        return f(layout, '1', 4, d.a.ptr(), 4, 1, &rcond);
      });
      for (int lda : {4, 5})
        compare_with_reference(lda < 5 ? input : *operands, FOR_T(LAPACKE_, lange),
                               [&](auto f, auto &d) {
                                 return int(1000 * f(layout, 'I', 3, 5, d.a.ptr(), lda));
                               });
    }
  }
}

// These exceed the size up to which a transposed copy is made. Column 270 of A is zero.
template <class T> void large_row_major() {
  for (auto [m, n] : {std::pair(600, 290), {290, 600}}) {
    auto a = make_random_matrix<T>(m, n, 1);
    for (int i = 0; i < m; i++)
      a(i, 270) = 0;
    auto rows = a.transpose();
    Pivots ipiv(290);
    CHECK(FOR_T(LAPACKE_, getrf)(LAPACK_ROW_MAJOR, m, n, rows.ptr(), rows.ld, ipiv.data()) == 271);
    CHECK(is_factorization(a, rows.transpose(), ipiv));
  }
  auto a = make_random_matrix<T>(90, 90, 1), b = make_random_matrix<T>(90, 101, 2);
  auto lu = a.transpose(), x = b.transpose();
  Pivots ipiv(90);
#define SYSTEM 90, 101, lu.ptr(), lu.ld, ipiv.data(), x.ptr(), x.ld
  CHECK(FOR_T(LAPACKE_, gesv)(LAPACK_ROW_MAJOR, SYSTEM) == 0 && is_solution(a, x.transpose(), b));
  for (char op : {'N', 'T', 'C'}) {
    x = b.transpose();
    CHECK(FOR_T(LAPACKE_, getrs)(LAPACK_ROW_MAJOR, op, SYSTEM) == 0);
    CHECK(is_solution(a, x.transpose(), b, op));
  }
}

// The fractions done that the progress callback receives for an m x n matrix.
static std::vector<double> record_progress(int layout, int m, int n) {
  std::vector<double> fractions;
  auto record = [](double fraction, double seconds_left, void *data) {
    CHECK(fraction < 1 ? seconds_left > 0 : seconds_left == 0);
    ((std::vector<double> *)data)->push_back(fraction);
  };
  auto a = layout == LAPACK_ROW_MAJOR ? make_random_matrix<float>(n, m, 1)
                                      : make_random_matrix<float>(m, n, 1);
  gabbro_set_progress_callback(record, &fractions);
  CHECK(LAPACKE_sgetrf(layout, m, n, a.ptr(), a.ld, Pivots(m).data()) == 0);
  gabbro_set_progress_callback(nullptr, nullptr);
  return fractions;
}

static void reports_progress() {
  for (int layout : {LAPACK_ROW_MAJOR, LAPACK_COL_MAJOR}) {
    CHECK(record_progress(layout, 1100, 300).empty());
    for (auto [m, n] : {std::pair(1500, 900), {900, 1500}, {1000, 1000}}) {
      auto fractions = record_progress(layout, m, n);
      CHECK(fractions.size() > 2 && fractions.front() > 0 && fractions.back() == 1);
      CHECK(std::adjacent_find(fractions.begin(), fractions.end(), std::greater_equal()) ==
            fractions.end());
    }
  }
  // Where the rows stay in place, the first report is of the work of 256 columns.
  auto work = [](double m, double n) { return m * n * n - n * n * n / 3; };
  double first = 1 - work(1500 - 256, 900 - 256) / work(1500, 900);
  CHECK(std::abs(record_progress(LAPACK_ROW_MAJOR, 1500, 900).front() - first) < 1e-9);
}

int main(int, char **arguments) {
  reference = dlopen(arguments[1], RTLD_LAZY);
  CHECK(reference);
  IN_ALL_PRECISIONS(agrees_with_the_reference);
  IN_ALL_PRECISIONS(norms_and_estimates_agree_with_the_reference);
  large_row_major<double>();
  large_row_major<std::complex<float>>();
  reports_progress();
}
