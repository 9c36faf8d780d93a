// The routines on vectors. Those that return a number wait for it, as with host scalars.
#include "cublas.h"

namespace {

// Runs `run_entry(k)` for each k below n, on the handle's stream.
template <class Task> int for_each_entry(Handle *handle, int64_t n, Task run_entry) {
    REQUIRE(n >= 0);
    handle->queue([=] {
        for (int64_t k = 0; k < n; k++) run_entry(k);
    });
    return SUCCESS;
}

} // namespace

#define ROUTINES(X, T)                                                                             \
    int cublas##X##axpy_v2_64(Handle *handle, int64_t n, const T *alpha, const T *x, int64_t incx, \
                              T *y, int64_t incy) {                                                \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        const Vector<T> from(x, n, incx, true), to(y, n, incy);                                    \
        const T factor = read_scalar(alpha);                                                       \
        return for_each_entry(handle, n, [=](int64_t k) { to[k] += factor * from[k]; });           \
    }                                                                                              \
    int cublas##X##copy_v2_64(Handle *handle, int64_t n, const T *x, int64_t incx, T *y,           \
                              int64_t incy) {                                                      \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        const Vector<T> from(x, n, incx, true), to(y, n, incy);                                    \
        return for_each_entry(handle, n, [=](int64_t k) { to[k] = from[k]; });                     \
    }                                                                                              \
    int cublas##X##swap_v2_64(Handle *handle, int64_t n, T *x, int64_t incx, T *y, int64_t incy) { \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        const Vector<T> a(x, n, incx), b(y, n, incy);                                              \
        return for_each_entry(handle, n, [=](int64_t k) { std::swap(a[k], b[k]); });               \
    }                                                                                              \
    int cublas##X##scal_v2_64(Handle *handle, int64_t n, const T *alpha, T *x, int64_t incx) {     \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        REQUIRE(incx > 0);                                                                         \
        const Vector<T> to(x, n, incx);                                                            \
        const T factor = read_scalar(alpha);                                                       \
        return for_each_entry(handle, n, [=](int64_t k) { to[k] *= factor; });                     \
    }

#define PRODUCTS(X, suffix, T, transform)                                                          \
    int cublas##X##dot##suffix##_v2_64(Handle *handle, int64_t n, const T *x, int64_t incx,        \
                                       const T *y, int64_t incy, T *sum) {                         \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        REQUIRE(uintptr_t(sum) % sizeof(T) == 0);                                                  \
        const Vector<T> a(x, n, incx, true), b(y, n, incy, true);                                  \
        *sum = 0;                                                                                  \
        for_each_entry(handle, n, [=](int64_t k) { *sum += transform(a[k]) * b[k]; });             \
        return drain(), SUCCESS;                                                                   \
    }                                                                                              \
    int cublas##X##ger##suffix##_v2_64(Handle *handle, int64_t m, int64_t n, const T *alpha,       \
                                       const T *x, int64_t incx, const T *y, int64_t incy, T *a,   \
                                       int64_t lda) {                                              \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        const Vector<T> column(x, m, incx), row(y, n, incy);                                       \
        const Matrix<T> to(a, m, n, lda);                                                          \
        const T factor = read_scalar(alpha);                                                       \
        return for_each_entry(handle, m * n, [=](int64_t k) {                                      \
            to.at(k % m, k / m) += factor * column[k % m] * transform(row[k / m]);                 \
        });                                                                                        \
    }

#define NORM(X, T, R)                                                                              \
    int cublas##X##nrm2_v2_64(Handle *handle, int64_t n, const T *x, int64_t incx, R *norm) {      \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        REQUIRE(incx > 0);                                                                         \
        const Vector<T> a(x, n, incx);                                                             \
        *norm = 0;                                                                                 \
        for_each_entry(handle, n, [=](int64_t k) { *norm = std::hypot(*norm, std::abs(a[k])); });  \
        return drain(), SUCCESS;                                                                   \
    }

extern "C" {

IN_ALL_PRECISIONS(ROUTINES)
PRODUCTS(S, , float, )
PRODUCTS(D, , double, )
PRODUCTS(C, u, std::complex<float>, )
PRODUCTS(C, c, std::complex<float>, std::conj)
PRODUCTS(Z, u, std::complex<double>, )
PRODUCTS(Z, c, std::complex<double>, std::conj)
NORM(S, float, float)
NORM(D, double, double)
NORM(Sc, std::complex<float>, float)
NORM(Dz, std::complex<double>, double)
}
