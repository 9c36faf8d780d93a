// gemv, geam and the batched routines. These read their arrays when the work runs, as a GPU does.
#include "cublas.h"

#include <cmath>
#include <vector>

namespace {

template <class X> X *resolve_array(const X *array, int64_t length) {
    REQUIRE(uintptr_t(array) % sizeof(X) == 0);
    return (X *)resolve(array, length * sizeof(X));
}

// Runs `run_item(k)` for each k, on the handle's stream and in its context.
template <class Task> int for_each_item(Handle *handle, int64_t count, Task run_item) {
    REQUIRE(count > 0 && count <= 65535);
    if (is_idle("cublas")) return SUCCESS;
    handle->queue([=, context = current_context()] {
        const InContext in(context);
        for (int64_t k = 0; k < count; k++) run_item(k);
    });
    return SUCCESS;
}

// The batch items that a routine writes must not overlap.
template <class T> void require_disjoint(Handle *handle, T **pointers, int64_t entries, int count) {
    handle->queue([=] {
        std::vector<T *> sorted(pointers, pointers + count);
        std::sort(sorted.begin(), sorted.end());
        for (int k = 1; k < count; k++) REQUIRE(sorted[k] - sorted[k - 1] >= entries);
    });
}

template <class T>
std::function<void()> gemv(Operation op, int64_t m, int64_t n, T alpha, const T *a, int64_t lda,
                           const T *x, int64_t incx, T beta, T *y, int64_t incy) {
    if (op != OP_N) std::swap(m, n);
    return
        [=, a = Matrix<T>(a, m, n, lda, op), x = Vector<T>(x, n, incx), y = Vector<T>(y, m, incy)] {
            for (int64_t i = 0; i < m; i++) {
                T sum = 0;
                for (int64_t j = 0; j < n && alpha != T(0); j++) sum += a(i, j) * x[j];
                y[i] = beta == T(0) ? alpha * sum : alpha * sum + beta * y[i];
            }
        };
}

// C = alpha A + beta C. A term whose factor is 0 is not read.
template <class T> void add(int64_t m, int64_t n, T alpha, Matrix<T> a, T beta, Matrix<T> c) {
    const auto scale = [](T factor, T x) {
        return factor == T(0) ? T(0) : factor == T(1) ? x : factor * x;
    };
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++) c.at(i, j) = scale(alpha, a(i, j)) + scale(beta, c(i, j));
}

// cuBLAS does not say which entry is the pivot, so this takes the last largest, by either measure.
// Nor does it promise anything of the pivots from a zero or a NaN on, so these are out of range.
template <class T> int factor(int n, Matrix<T> a, int *pivots, bool by_modulus) {
    const auto size_of = [=](T x) {
        return by_modulus ? std::abs(x) : std::abs(std::real(x)) + std::abs(std::imag(x));
    };
    int info = 0;
    for (int j = 0; j < n; j++) {
        int p = j;
        for (int i = j; pivots && i < n; i++) p = size_of(a(i, j)) >= size_of(a(p, j)) ? i : p;
        for (int k = 0; k < n; k++) std::swap(a.at(j, k), a.at(p, k));
        if (pivots) pivots[j] = size_of(a(j, j)) > 0 ? p + 1 : j % 2 * (n + 7);
        if (a(j, j) == T(0)) info = info ? info : j + 1;
        else
            for (int i = j + 1; i < n; i++) {
                a.at(i, j) *= unscaled_reciprocal(a(j, j));
                for (int k = j + 1; k < n; k++) a.at(i, k) -= a(i, j) * a(j, k);
            }
    }
    return info;
}

template <class T> void solve(int n, int nrhs, Matrix<T> lu, const int *pivots, Matrix<T> b) {
    auto swap_rows = [&](int i) {
        REQUIRE(pivots[i] >= 1 && pivots[i] <= n);
        for (int j = 0; j < nrhs; j++) std::swap(b.at(i, j), b.at(pivots[i] - 1, j));
    };
    const bool plain = lu.op == OP_N;
    for (int i = 0; plain && i < n; i++) swap_rows(i);
    for (Fill fill : {plain ? LOWER : UPPER, plain ? UPPER : LOWER})
        substitute<T>(LEFT, fill, fill == LOWER ? UNIT : NON_UNIT, n, nrhs, T(1), lu, b);
    for (int i = n - 1; !plain && i >= 0; i--) swap_rows(i);
}

template <class T> int invert(int n, Matrix<T> lu, const int *pivots, Matrix<T> inverse) {
    int info = 0;
    for (int j = n - 1; j >= 0; j--) {
        for (int i = 0; i < n; i++) inverse.at(i, j) = T(i == j);
        if (lu(j, j) == T(0)) info = j + 1;
    }
    return solve(n, n, lu, pivots, inverse), info;
}

} // namespace

#define ROUTINES(X, T)                                                                             \
    int cublas##X##gemv_v2_64(Handle *handle, Operation op, int64_t m, int64_t n, const T *alpha,  \
                              const T *a, int64_t lda, const T *x, int64_t incx, const T *beta,    \
                              T *y, int64_t incy) {                                                \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        handle->queue(                                                                             \
            gemv(op, m, n, read_scalar(alpha), a, lda, x, incx, read_scalar(beta), y, incy));      \
        return SUCCESS;                                                                            \
    }                                                                                              \
    int cublas##X##geam_64(Handle *handle, Operation op_a, Operation op_b, int64_t m, int64_t n,   \
                           const T *alpha, const T *a, int64_t lda, const T *beta, const T *b,     \
                           int64_t ldb, T *c, int64_t ldc) {                                       \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        REQUIRE(a != c || (op_a == OP_N && lda == ldc));                                           \
        REQUIRE(b == c && op_b == OP_N && ldb == ldc);                                             \
        handle->queue(std::bind(add<T>, m, n, read_scalar(alpha), Matrix<T>(a, m, n, lda, op_a),   \
                                read_scalar(beta), Matrix<T>(c, m, n, ldc)));                      \
        return SUCCESS;                                                                            \
    }                                                                                              \
    int cublas##X##gemvBatched_64(Handle *handle, Operation op, int64_t m, int64_t n,              \
                                  const T *alpha, T **a, int64_t lda, T **x, int64_t incx,         \
                                  const T *beta, T **y, int64_t incy, int64_t count) {             \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), x = resolve_array(x, count), y = resolve_array(y, count);     \
        return for_each_item(handle, count, [=, alpha = *alpha, beta = *beta](int64_t k) {         \
            gemv(op, m, n, alpha, a[k], lda, x[k], incx, beta, y[k], incy)();                      \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##gemmStridedBatched_64(                                                          \
        Handle *handle, Operation op_a, Operation op_b, int64_t m, int64_t n, int64_t depth,       \
        const T *alpha, const T *a, int64_t lda, int64_t a_stride, const T *b, int64_t ldb,        \
        int64_t b_stride, const T *beta, T *c, int64_t ldc, int64_t c_stride, int64_t count) {     \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        return for_each_item(handle, count, [=, alpha = *alpha, beta = *beta](int64_t k) {         \
            multiply<T>(m, n, depth, alpha, {a + k * a_stride, m, depth, lda, op_a},               \
                        {b + k * b_stride, depth, n, ldb, op_b}, beta,                             \
                        {c + k * c_stride, m, n, ldc});                                            \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##gemmBatched_64(Handle *handle, Operation op_a, Operation op_b, int64_t m,       \
                                  int64_t n, int64_t depth, const T *alpha, T **a, int64_t lda,    \
                                  T **b, int64_t ldb, const T *beta, T **c, int64_t ldc,           \
                                  int64_t count) {                                                 \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), b = resolve_array(b, count), c = resolve_array(c, count);     \
        return for_each_item(handle, count, [=, alpha = *alpha, beta = *beta](int64_t k) {         \
            multiply<T>(m, n, depth, alpha, {a[k], m, depth, lda, op_a},                           \
                        {b[k], depth, n, ldb, op_b}, beta, {c[k], m, n, ldc});                     \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##trsmBatched_64(Handle *handle, Side side, Fill fill, Operation op,              \
                                  Diagonal diagonal, int64_t m, int64_t n, const T *alpha, T **a,  \
                                  int64_t lda, T **b, int64_t ldb, int64_t count) {                \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), b = resolve_array(b, count);                                  \
        const int64_t order = side == LEFT ? m : n;                                                \
        return for_each_item(handle, count, [=, alpha = *alpha](int64_t k) {                       \
            substitute<T>(side, fill, diagonal, m, n, alpha, {a[k], order, order, lda, op},        \
                          {b[k], m, n, ldb});                                                      \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##getrfBatched(Handle *handle, int n, T **a, int lda, int *pivots, int *info,     \
                                int count) {                                                       \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), info = resolve_array(info, count);                            \
        if (pivots) pivots = resolve_array(pivots, int64_t(n) * count);                            \
        return for_each_item(handle, count, [=](int64_t k) {                                       \
            info[k] = factor<T>(n, {a[k], n, n, lda}, pivots ? pivots + k * n : nullptr, k % 2);   \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##getrsBatched(Handle *handle, Operation op, int n, int nrhs, T **a, int lda,     \
                                int *pivots, T **b, int ldb, int *info, int count) {               \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), b = resolve_array(b, count), *info = 0;                       \
        require_disjoint(handle, b, int64_t(ldb) * (nrhs - 1) + n, count);                         \
        pivots = resolve_array(pivots, int64_t(n) * count);                                        \
        return for_each_item(handle, count, [=](int64_t k) {                                       \
            solve<T>(n, nrhs, {a[k], n, n, lda, op}, pivots + k * n, {b[k], n, nrhs, ldb});        \
        });                                                                                        \
    }                                                                                              \
    int cublas##X##getriBatched(Handle *handle, int n, T **a, int lda, int *pivots, T **c,         \
                                int ldc, int *info, int count) {                                   \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        a = resolve_array(a, count), c = resolve_array(c, count),                                  \
        info = resolve_array(info, count);                                                         \
        require_disjoint(handle, c, int64_t(ldc) * (n - 1) + n, count);                            \
        pivots = resolve_array(pivots, int64_t(n) * count);                                        \
        return for_each_item(handle, count, [=](int64_t k) {                                       \
            info[k] = invert<T>(n, {a[k], n, n, lda}, pivots + k * n, {c[k], n, n, ldc});          \
        });                                                                                        \
    }

extern "C" {

IN_ALL_PRECISIONS(ROUTINES)

int cublasGetStream_v2(Handle *handle, Stream **stream) {
    return *stream = handle->stream, SUCCESS;
}
}
