// What the routines of the mock cuBLAS share.
#pragma once

#include "mock.h"

#include <algorithm>
#include <complex>
#include <utility>

enum { ALLOC_FAILED = 3, EXECUTION_FAILED = 13 };
enum Operation { OP_N, OP_T, OP_C };
enum Side { LEFT, RIGHT };
enum Fill { LOWER, UPPER };
enum Diagonal { NON_UNIT, UNIT };

struct Handle {
    Context context;
    Stream *stream = nullptr;
    int pointer_mode = 0, math_mode = 0;

    // The handle must be of the current context, with host scalars and full precision.
    void queue(std::function<void()> work) const {
        REQUIRE(context.id == current_context()->id && pointer_mode == 0 && math_mode == 0);
        enqueue(stream, work);
    }
};

template <class T> T conjugate(T x) { return x; }
template <class T> std::complex<T> conjugate(std::complex<T> x) { return std::conj(x); }

template <class T> T read_scalar(const T *pointer) {
    REQUIRE(uintptr_t(pointer) % sizeof(T) == 0);
    return *pointer;
}

// op(A), checked against the allocation that it lies in.
template <class T> struct Matrix {
    T *data = nullptr;
    int64_t ld;
    Operation op;

    Matrix(const T *a, int64_t rows, int64_t cols, int64_t ld, Operation op = OP_N)
        : ld(ld), op(op) {
        if (op != OP_N) std::swap(rows, cols);
        REQUIRE(op <= OP_C && rows >= 0 && cols >= 0 && ld >= std::max<int64_t>(1, rows));
        REQUIRE(uintptr_t(a) % sizeof(T) == 0);
        if (rows && cols) data = (T *)resolve(a, ((cols - 1) * ld + rows) * sizeof(T));
    }

    T &at(int64_t i, int64_t j) const { return data[i + j * ld]; }

    T operator()(int64_t i, int64_t j) const {
        return op == OP_N ? at(i, j) : op == OP_T ? at(j, i) : conjugate(at(j, i));
    }
};

// With `inc` = 0, which only some routines accept, every index gives the same entry.
template <class T> struct Vector {
    Matrix<T> row;
    int64_t last, step;
    Vector(const T *x, int64_t n, int64_t inc, bool accepts_zero = false)
        : row(x, 1, inc ? n : 1, inc ? std::abs(inc) : 1), last(inc < 0 ? n - 1 : 0), step(!!inc) {
        REQUIRE(inc != 0 || accepts_zero);
    }
    T &operator[](int64_t k) const { return row.at(0, std::abs(last - k) * step); }
};

// C = alpha A B + beta C.
template <class T>
void multiply(int64_t m, int64_t n, int64_t k, T alpha, Matrix<T> a, Matrix<T> b, T beta,
              Matrix<T> c) {
    k -= k > 0 && read_setting("MOCK_WRONG_GEMM", 0) == 1;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++) {
            T sum = 0;
            for (int64_t l = 0; l < k && alpha != T(0); l++) sum += a(i, l) * b(l, j);
            c.at(i, j) = beta == T(0) ? alpha * sum : alpha * sum + beta * c(i, j);
        }
}

// The crudest way in which cuBLAS might divide.
template <class T> T unscaled_reciprocal(T x) {
    return sizeof x == sizeof std::real(x) ? T(1) / x : conjugate(x) / std::norm(x);
}

// B = alpha inv(A) B or alpha B inv(A), as a blocked solve rounds it: a sum for each block.
template <class T>
void substitute(Side side, Fill fill, Diagonal diagonal, int64_t m, int64_t n, T alpha, Matrix<T> a,
                Matrix<T> b) {
    const bool left = side == LEFT, forward = ((fill == LOWER) == (a.op == OP_N)) == left;
    const int64_t order = left ? m : n;
    auto index_at = [=](int64_t step) { return forward ? step : order - 1 - step; };
    for (int64_t system = 0; system < (left ? n : m); system++) {
        auto x = [=](int64_t i) -> T & { return left ? b.at(i, system) : b.at(system, i); };
        for (int64_t step = 0; step < order; step++) {
            const int64_t i = index_at(step);
            T value = alpha * x(i), sum = 0;
            for (int64_t earlier_step = 0; earlier_step < step; earlier_step++) {
                sum += (left ? a(i, index_at(earlier_step)) : a(index_at(earlier_step), i)) *
                       x(index_at(earlier_step));
                if (earlier_step % 32 == 31 || earlier_step + 1 == step)
                    value -= std::exchange(sum, 0);
            }
            if (diagonal == NON_UNIT) value *= unscaled_reciprocal(a(i, i));
            x(i) = value;
        }
    }
}

// Applies a macro to the letter and the type of each precision.
#define IN_ALL_PRECISIONS(define)                                                                  \
    define(S, float) define(D, double) define(C, std::complex<float>)                              \
        define(Z, std::complex<double>)
