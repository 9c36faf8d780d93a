// Matrices, and the LAPACK routines by scalar type.
#pragma once

#include "check.h"
#include "residual.h"
#include <gabbro.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <random>
#include <tuple>
#include <vector>

template <class T> using Real = decltype(std::abs(T()));
template <class T> using Limits = std::numeric_limits<Real<T>>;
template <class T> constexpr bool is_complex = !std::is_same_v<T, Real<T>>;
template <class T> constexpr int precision_index = (sizeof(Real<T>) == 8) + 2 * is_complex<T>;
using Pivots = std::vector<int>;

// The routine for T, as in FOR_T(, getrf_) or FOR_T(LAPACKE_, getrf).
#define FOR_T(prefix, name)                                                                        \
  std::get<precision_index<T>>(                                                                    \
      std::make_tuple(prefix##s##name, prefix##d##name, prefix##c##name, prefix##z##name))

#define IN_ALL_PRECISIONS(test)                                                                    \
  (test<float>(), test<double>(), test<std::complex<float>>(), test<std::complex<double>>())

// A real type drops `im`.
template <class T> T make_scalar(Real<T> re, Real<T> im = 0) {
  if constexpr (is_complex<T>)
    return T(re, im);
  else
    return (void)im, re;
}

template <class T> bool is_nan(T x) { return x != x; }

template <class T> struct Matrix {
  int rows, cols, ld;
  std::vector<T> data;

  Matrix(int m, int n) : rows(m), cols(n), ld(std::max(m, 1) + n % 2), data(size_t(ld) * n) {}

  template <class Entry> Matrix(int m, int n, Entry entry) : Matrix(m, n) {
    for (int j = 0; j < n; j++)
      for (int i = 0; i < m; i++)
        (*this)(i, j) = entry(i, j);
  }

  T &operator()(int i, int j) { return data[i + size_t(j) * ld]; }
  T operator()(int i, int j) const { return data[i + size_t(j) * ld]; }
  T *ptr() { return data.data(); }

  MatrixView view() const {
    return view_column_major(data.data(), rows, cols, ld, sizeof(Real<T>), is_complex<T>);
  }

  bool operator==(const Matrix &other) const { return data == other.data; }

  template <class Predicate> bool all_entries(Predicate predicate) const {
    for (int j = 0; j < cols; j++)
      for (int i = 0; i < rows; i++)
        if (!predicate(i, j))
          return false;
    return true;
  }

  Matrix transpose() const {
    return Matrix(cols, rows, [&](int i, int j) { return (*this)(j, i); });
  }
};

template <class T> Matrix<T> operator*(const Matrix<T> &a, const Matrix<T> &b) {
  Matrix<T> c(a.rows, b.cols);
  for (int j = 0; j < b.cols; j++)
    for (int k = 0; k < a.cols; k++)
      for (int i = 0; i < a.rows && b(k, j) != T(0); i++)
        c(i, j) += a(i, k) * b(k, j);
  return c;
}

template <class T> Matrix<T> make_identity(int n) {
  return Matrix<T>(n, n, [](int i, int j) { return T(i == j); });
}

template <class T> Matrix<T> make_random_matrix(int m, int n, unsigned seed) {
  std::minstd_rand generator(seed + 1);
  std::uniform_real_distribution<Real<T>> uniform(-1, 1);
  return Matrix<T>(
      m, n, [&](int, int) { return make_scalar<T>(uniform(generator), uniform(generator)); });
}

// Whether op(A) X = B, to a backward error of a few eps in each of the n terms. The tolerance
// also allows for a growth factor proportional to n.
template <class T>
bool is_solution(const Matrix<T> &a, const Matrix<T> &x, const Matrix<T> &b, char op = 'N') {
  Real<T> tolerance = (4 + a.rows / 16) * (a.rows + 1) * Limits<T>::epsilon() *
                      find_max_modulus(a.view()) * find_max_modulus(x.view());
  return std::isfinite(tolerance) &&
         compute_residual(view_op(op, a.view()), x.view(), {1, 0}, b.view()) <= tolerance;
}

// Whether P A = L U, with the tolerance of `is_solution`.
template <class T> bool is_factorization(Matrix<T> a, const Matrix<T> &lu, const Pivots &ipiv) {
  int k = std::min(a.rows, a.cols);
  for (int step = 0; step < k; step++)
    for (int j = 0; j < a.cols; j++)
      std::swap(a(step, j), a(ipiv[step] - 1, j));
  Matrix<T> l(a.rows, k, [&](int i, int j) { return i > j ? lu(i, j) : T(i == j); });
  Matrix<T> u(k, a.cols, [&](int i, int j) { return i > j ? T(0) : lu(i, j); });
  return is_solution(l, u, a);
}

// Whether X A = I, with the tolerance of `is_solution`.
template <class T> bool is_left_inverse(const Matrix<T> &a, const Matrix<T> &x) {
  return is_solution(a, x.transpose(), make_identity<T>(a.rows), 'T');
}

// These wrappers return `info`.
template <class T> int getrf(Matrix<T> &a, Pivots &ipiv) {
  int info = -99;
  ipiv.assign(std::min(a.rows, a.cols), -1);
  FOR_T(, getrf_)(&a.rows, &a.cols, a.ptr(), &a.ld, ipiv.data(), &info);
  return info;
}

template <class T> int getrs(char op, const Matrix<T> &lu, const Pivots &ipiv, Matrix<T> &b) {
  int info = -99;
  FOR_T(, getrs_)(&op, &b.rows, &b.cols, lu.data.data(), &lu.ld, ipiv.data(), b.ptr(), &b.ld,
                  &info);
  return info;
}

template <class T> int gesv(Matrix<T> &a, Pivots &ipiv, Matrix<T> &b) {
  int info = -99;
  ipiv.assign(a.rows, -1);
  FOR_T(, gesv_)(&b.rows, &b.cols, a.ptr(), &a.ld, ipiv.data(), b.ptr(), &b.ld, &info);
  return info;
}

// The optimal `lwork` for order n.
template <class T> Real<T> query_getri_lwork(int n) {
  int lda = std::max(n, 1), query = -1, info = -99;
  T optimal_lwork;
  FOR_T(, getri_)(&n, nullptr, &lda, nullptr, &optimal_lwork, &query, &info);
  CHECK(info == 0);
  return std::real(optimal_lwork);
}

template <class T> int getri(Matrix<T> &lu, const Pivots &ipiv, int lwork = 0) {
  int info = -99;
  lwork = lwork ? lwork : int(query_getri_lwork<T>(lu.rows));
  std::vector<T> work(lwork);
  FOR_T(, getri_)(&lu.rows, lu.ptr(), &lu.ld, ipiv.data(), work.data(), &lwork, &info);
  return info;
}

template <class T> using Low = std::conditional_t<is_complex<T>, std::complex<float>, float>;

template <class T> int mixed_gesv(Matrix<T> &a, const Matrix<T> &b, Matrix<T> &x, int &iter) {
  int n = b.rows, info = -99;
  Pivots ipiv(n);
  std::vector<T> work(n * b.cols);
  std::vector<Low<T>> swork(n * (n + b.cols));
  auto call = [&](auto routine, auto... rwork) {
    routine(&n, &b.cols, a.ptr(), &a.ld, ipiv.data(), b.data.data(), &b.ld, x.ptr(), &x.ld,
            work.data(), swork.data(), rwork..., &iter, &info);
  };
  if constexpr (is_complex<T>)
    call(zcgesv_, std::vector<double>(n).data());
  else
    call(dsgesv_);
  return info;
}
