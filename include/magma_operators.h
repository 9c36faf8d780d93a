/* C++ operators and functions on MAGMA's complex types, for host and device code. */
#ifndef MAGMA_OPERATORS_H
#define MAGMA_OPERATORS_H
#ifdef __cplusplus

#include "magma_types.h"

/* `of_real` is the result for a real right operand s, and `real_of` for a real left one. */
#define GABBRO_OPERATOR(op, T, R, of_complex, of_real, real_of)             \
    GABBRO_INLINE T operator op(T a, T b) { return of_complex(a, b); }      \
    GABBRO_INLINE T operator op(T a, R s) { return of_real; }               \
    GABBRO_INLINE T operator op(R s, T b) { return real_of; }               \
    GABBRO_INLINE T &operator op##=(T &a, T b) { return a = a op b; }       \
    GABBRO_INLINE T &operator op##=(T &a, R s) { return a = a op s; }
#define GABBRO_OPERATORS(P, T, R, make)                                                    \
    GABBRO_INLINE R real(const T &a) { return a.x; }                                       \
    GABBRO_INLINE R imag(const T &a) { return a.y; }                                       \
    GABBRO_INLINE T conj(const T &a) { return P##CONJ(a); }                                \
    GABBRO_INLINE R fabs(const T &a) { return P##ABS(a); }                                 \
    GABBRO_INLINE R abs1(const T &a) { return P##ABS1(a); }                                \
    GABBRO_INLINE R real(const R &s) { return s; }                                         \
    GABBRO_INLINE R imag(const R &) { return 0; }                                          \
    GABBRO_INLINE R conj(const R &s) { return s; }                                         \
    GABBRO_INLINE R abs1(const R &s) { return abs1(make(s, 0)); }                          \
    GABBRO_INLINE T operator-(const T &a) { return P##NEGATE(a); }                         \
    GABBRO_OPERATOR(+, T, R, P##ADD, make(a.x + s, a.y), b + s)                            \
    GABBRO_OPERATOR(-, T, R, P##SUB, make(a.x - s, a.y), -b + s)                           \
    GABBRO_OPERATOR(*, T, R, P##MUL, make(a.x * s, a.y * s), b * s)                        \
    GABBRO_OPERATOR(/, T, R, P##DIV, make(a.x / s, a.y / s), make(s, 0) / b)               \
    GABBRO_INLINE bool operator==(T a, T b) { return P##EQUAL(a, b); }                     \
    GABBRO_INLINE bool operator==(T a, R s) { return a == make(s, 0); }                    \
    GABBRO_INLINE bool operator==(R s, T b) { return b == s; }                             \
    GABBRO_INLINE bool operator!=(T a, T b) { return !(a == b); }                          \
    GABBRO_INLINE bool operator!=(T a, R s) { return !(a == s); }                          \
    GABBRO_INLINE bool operator!=(R s, T b) { return !(b == s); }
GABBRO_OPERATORS(MAGMA_C_, magmaFloatComplex, float, MAGMA_C_MAKE)
GABBRO_OPERATORS(MAGMA_Z_, magmaDoubleComplex, double, MAGMA_Z_MAKE)
#undef GABBRO_OPERATORS
#undef GABBRO_OPERATOR

#endif
#endif
