// Inputs that other LAPACKs get wrong: alone, and repeated down the diagonal of matrices large
// enough to reach every kernel and the threads. An argument gives one size to use instead.
#include "support.hpp"

#include <sys/mman.h>

static std::vector<int> sizes = {2,  3,  4,  5,  6,  7,  8,  9,   12,  15,
                                 16, 17, 24, 31, 33, 48, 65, 100, 131, 262};

template <class T> const Real<T> SUBNORMAL = std::ldexp(Limits<T>::min(), -8);
template <class T> const T NOT_A_NUMBER = Limits<T>::quiet_NaN();

// Copies of a 2 x 2 block, given by rows. An odd order starts with a 1.
template <class T> Matrix<T> make_block_diagonal(int n, std::initializer_list<T> block) {
  return Matrix<T>(n, n, [&, odd = n % 2](int i, int j) {
    if ((i + odd) / 2 != (j + odd) / 2)
      return T(0);
    return i < odd ? T(1) : block.begin()[(i + odd) % 2 * 2 + (j + odd) % 2];
  });
}

template <class T> bool are_close(const Matrix<T> &a, const Matrix<T> &b, Real<T> tolerance) {
  return a.all_entries([&](int i, int j) {
    auto is_close = [&](Real<T> x, Real<T> y) {
      return std::abs(x - y) <= tolerance * std::abs(y);
    };
    return is_close(std::real(a(i, j)), std::real(b(i, j))) &&
           is_close(std::imag(a(i, j)), std::imag(b(i, j)));
  });
}

static bool are_pivots_in_range(const Pivots &ipiv, int rows) {
  for (int k = 0; k < int(ipiv.size()); k++)
    if (ipiv[k] <= k || ipiv[k] > rows)
      return false;
  return true;
}

template <class T> void subnormal_pivots() {
  T t = SUBNORMAL<T>, two = 2;
  Pivots ipiv;
  for (int n : sizes) {
    for (int nrhs : {1, 3, 37}) {
      Matrix<T> a = make_block_diagonal<T>(n, {two * t, t, t, two * t}),
                ones(n, nrhs, [](int, int) { return 1; });
      Matrix<T> b = a * ones, x = b;
      CHECK(gesv(a, ipiv, x) == 0 && x == ones);
      for (char op : {'N', 'T', 'C'})
        CHECK(getrs(op, a, ipiv, x = b) == 0 && x == ones);
    }
    auto a = make_block_diagonal<T>(n, {0, t, t, 0});
    CHECK(getrf(a, ipiv) == 0 && a == make_block_diagonal<T>(n, {t, 0, 0, t}));
    CHECK(ipiv[n - 2] == n && ipiv[n - 1] == n);
  }
}

template <class T> void huge_pivots() {
  Real<T> part = Limits<T>::max() / 1.5f;
  T h = make_scalar<T>(part, part), half = 0.5;
  Pivots ipiv;
  for (int n : sizes) {
    auto a = make_block_diagonal<T>(n, {h, 0, h * half, 1});
    CHECK(getrf(a, ipiv) == 0);
    CHECK(are_close(a, make_block_diagonal<T>(n, {h, 0, half, 1}), 2 * Limits<T>::epsilon()));
    for (int nrhs : {1, 37}) {
      Matrix<T> x(n, nrhs, [&](int, int) { return half; });
      Matrix<T> diagonal = make_block_diagonal<T>(n, {h, 0, 0, h}), b = diagonal * x;
      CHECK(gesv(diagonal, ipiv, b) == 0 && are_close(b, x, 2 * Limits<T>::epsilon()));
    }
  }
}

// Dense factors made of small powers of two, so that every operation is exact at any scale.
template <class T> void dense_at_extreme_scales() {
  std::minstd_rand generator(1);
  auto random_sign_or_zero = [&] { return Real<T>(int(generator() % 3) - 1); };
  for (int n : sizes) {
    Matrix<T> l(n, n,
                [&](int i, int j) { return i > j ? T(random_sign_or_zero() / 2) : T(i == j); });
    Matrix<T> u(n, n, [&](int i, int j) {
      return i < j ? make_scalar<T>(random_sign_or_zero(), random_sign_or_zero()) : T(2 * (i == j));
    });
    Matrix<T> x(n, 2, [&](int, int) { return random_sign_or_zero(); }), lu = l * u;
    for (Real<T> scale : {SUBNORMAL<T>, std::ldexp(Real<T>(1), Limits<T>::max_exponent - 16)}) {
      Matrix<T> a(n, n, [&](int i, int j) { return lu(n - 1 - i, j) * scale; }), b = a * x;
      Pivots ipiv;
      CHECK(gesv(a, ipiv, b) == 0 && b == x);
      CHECK(a.all_entries(
          [&](int i, int j) { return a(i, j) == (i > j ? l(i, j) : u(i, j) * scale); }));
    }
  }
}

template <class T> void nan_and_inf_propagate() {
  Pivots ipiv;
  for (int n : sizes) {
    for (int k : {0, (n - 1) / 2, n - 2}) {
      auto a = make_identity<T>(n);
      a(k, k) = NOT_A_NUMBER<T>;
      a(k + 1, k) = a(k, k + 1) = 1;
      CHECK(getrf(a, ipiv) == 0 && ipiv[k] == k + 1 && are_pivots_in_range(ipiv, n));
      CHECK(is_nan(a(k + 1, k)) && is_nan(a(k + 1, k + 1)));
    }
    for (T non_finite : {NOT_A_NUMBER<T>, T(Limits<T>::infinity())}) {
      Matrix<T> a(n, n, [&](int, int) { return non_finite; });
      CHECK(getrf(a, ipiv) == 0 && are_pivots_in_range(ipiv, n) && ipiv[0] == 1);
      CHECK(getri(a, ipiv) == 0 && a.all_entries([&](int i, int j) { return is_nan(a(i, j)); }));
    }
    // A NaN below zeros is not a zero column.
    auto a = make_identity<T>(n), b = make_random_matrix<T>(n, 1, n);
    a(0, 0) = 0, a(n - 1, 0) = NOT_A_NUMBER<T>;
    CHECK(gesv(a, ipiv, b) == 0 && are_pivots_in_range(ipiv, n) && is_nan(b(0, 0)));
    // Nor does a NaN hide the largest number.
    Matrix<T> column(n + 1, 1, [&](int i, int) { return i == n ? 2 : 1; });
    column(n / 2, 0) = NOT_A_NUMBER<T>;
    CHECK(getrf(column, ipiv) == 0 && ipiv[0] == n + 1);
  }
}

template <class T> void only_exact_zeros_are_singular() {
  Pivots ipiv;
  for (int n : sizes) {
    auto a = make_block_diagonal<T>(n, {2, 2, 1, 1}), b = make_random_matrix<T>(n, 2, n),
         before = b;
    CHECK(gesv(a, ipiv, b) == 2 + n % 2 && b == before);
    CHECK(a == make_block_diagonal<T>(n, {2, 2, 0.5, 0}));
    CHECK(getri(a, ipiv) == 2 + n % 2 && a == make_block_diagonal<T>(n, {2, 2, 0.5, 0}));
    // A pivot with a zero real part is regular.
    T i = is_complex<T> ? make_scalar<T>(0, 1) : T(-1);
    a = make_block_diagonal<T>(n, {i, 0, 0, i});
    CHECK(getrf(a, ipiv) == 0 && getri(a, ipiv) == 0 &&
          a == make_block_diagonal<T>(n, {T(1) / i, 0, 0, T(1) / i}));
  }
}

template <class T> void gesv_factors_without_right_hand_sides() {
  Pivots ipiv;
  for (int n : sizes) {
    Matrix<T> a = make_block_diagonal<T>(n, {1, 2, 4, 4}), b(n, 0);
    CHECK(gesv(a, ipiv, b) == 0 && a == make_block_diagonal<T>(n, {4, 4, 0.25, 1}) &&
          ipiv[n - 2] == n);
  }
}

template <class T> void workspace_queries() {
  CHECK(query_getri_lwork<T>(0) == 1);
  for (int n : {1, (1 << 24) + 1, 40'000'001, (1 << 30) + 1})
    CHECK(double(query_getri_lwork<T>(n)) >= n && double(query_getri_lwork<T>(n)) <= INT32_MAX);
}

// Column offsets pass 2^31 entries.
template <class T> void huge_leading_dimension() {
  for (int n : {3, 40, 200}) {
    int ld = int((1L << 32) / n) | 1, one = 1, lwork = 8 * n, info;
    size_t bytes = sizeof(T) * ld * n;
    T *a = (T *)mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                     -1, 0);
    CHECK(a != MAP_FAILED);
    madvise(a, bytes, MADV_NOHUGEPAGE);
    auto input = make_random_matrix<T>(n, n, n), b = make_random_matrix<T>(n, 1, 1), x = b;
    for (int j = 0; j < n; j++)
      std::copy_n(&input(0, j), n, a + size_t(j) * ld);
    Pivots ipiv(n);
    std::vector<T> work(lwork);
    FOR_T(, gesv_)(&n, &one, a, &ld, ipiv.data(), x.ptr(), &x.ld, &info);
    CHECK(info == 0 && is_solution(input, x, b));
    FOR_T(, getri_)(&n, a, &ld, ipiv.data(), work.data(), &lwork, &info);
    Matrix<T> inverse(n, n, [&](int i, int j) { return a[i + size_t(j) * ld]; });
    CHECK(info == 0 && is_left_inverse(input, inverse));
    munmap(a, bytes);
  }
}

template <class T> void refinement_out_of_single_range() {
  for (int n : sizes) {
    Matrix<T> a(n, n, [](int i, int j) { return 1e-30 * (i == j); }), x(n, 1);
    int iter = 0;
    CHECK(mixed_gesv(a, Matrix<T>(n, 1, [](int, int) { return 1e30; }), x, iter) == 0 && iter < 0);
    CHECK(are_close(x, Matrix<T>(n, 1, [](int, int) { return 1e60; }), 1e-15));
  }
}

// d/dt 1 / (2 + t) = -1/4, by a step that single precision cannot hold.
void refinement_keeps_a_complex_step() {
  using Z = std::complex<double>;
  for (int n : sizes) {
    Matrix<Z> a(n, n, [](int i, int j) { return Z(2, 1e-100) * double(i == j); }), x(n, 1);
    int iter = 0;
    CHECK(mixed_gesv(a, Matrix<Z>(n, 1, [](int, int) { return 1.0; }), x, iter) == 0 && iter == -2);
    CHECK(std::abs(x(0, 0).imag() / 1e-100 + 0.25) < 1e-15);
  }
}

int main(int count, char **arguments) {
  if (count > 1)
    sizes = {atoi(arguments[1])};
  IN_ALL_PRECISIONS(subnormal_pivots);
  IN_ALL_PRECISIONS(huge_pivots);
  IN_ALL_PRECISIONS(dense_at_extreme_scales);
  IN_ALL_PRECISIONS(nan_and_inf_propagate);
  IN_ALL_PRECISIONS(only_exact_zeros_are_singular);
  IN_ALL_PRECISIONS(gesv_factors_without_right_hand_sides);
  IN_ALL_PRECISIONS(workspace_queries);
  IN_ALL_PRECISIONS(huge_leading_dimension);
  refinement_out_of_single_range<double>();
  refinement_out_of_single_range<std::complex<double>>();
  refinement_keeps_a_complex_step();
}
