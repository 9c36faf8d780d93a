/* MAGMA's arithmetic macros, which let one source serve all four precisions. */
#ifndef MAGMA_SCALARS_H
#define MAGMA_SCALARS_H

#include "magma_types.h"

/* Functions, so that each argument is evaluated once. Division scales the divisor first. */
#define GABBRO_COMPLEX(p, T, R, abs_of, hypot_of)                                  \
    GABBRO_INLINE T gabbro_##p##make(R re, R im) {                                 \
        T z = {re, im};                                                            \
        return z;                                                                  \
    }                                                                              \
    GABBRO_INLINE T gabbro_##p##add(T a, T b) {                                    \
        return gabbro_##p##make(a.x + b.x, a.y + b.y);                             \
    }                                                                              \
    GABBRO_INLINE T gabbro_##p##negate(T a) { return gabbro_##p##make(-a.x, -a.y); } \
    GABBRO_INLINE T gabbro_##p##sub(T a, T b) {                                    \
        return gabbro_##p##add(a, gabbro_##p##negate(b));                          \
    }                                                                              \
    GABBRO_INLINE T gabbro_##p##conj(T a) { return gabbro_##p##make(a.x, -a.y); }  \
    GABBRO_INLINE T gabbro_##p##mul(T a, T b) {                                    \
        return gabbro_##p##make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);     \
    }                                                                              \
    GABBRO_INLINE R gabbro_##p##abs(T a) { return hypot_of(a.x, a.y); }            \
    GABBRO_INLINE R gabbro_##p##abs1(T a) { return abs_of(a.x) + abs_of(a.y); }    \
    GABBRO_INLINE bool gabbro_##p##equal(T a, T b) { return a.x == b.x && a.y == b.y; } \
    GABBRO_INLINE T gabbro_##p##div(T a, T b) {                                    \
        R size = gabbro_##p##abs(b);                                               \
        T turned = gabbro_##p##mul(a, gabbro_##p##make(b.x / size, -b.y / size));  \
        return gabbro_##p##make(turned.x / size, turned.y / size);                 \
    }
GABBRO_COMPLEX(c, magmaFloatComplex, float, fabsf, hypotf)
GABBRO_COMPLEX(z, magmaDoubleComplex, double, fabs, hypot)
#undef GABBRO_COMPLEX

#define MAGMA_S_MAKE(re, im) (re)
#define MAGMA_S_REAL(a) (a)
#define MAGMA_S_IMAG(a) (0.0)
#define MAGMA_S_ADD(a, b) ((a) + (b))
#define MAGMA_S_SUB(a, b) ((a) - (b))
#define MAGMA_S_MUL(a, b) ((a) * (b))
#define MAGMA_S_DIV(a, b) ((a) / (b))
#define MAGMA_S_EQUAL(a, b) ((a) == (b))
#define MAGMA_S_ABS(a) fabsf(a)
#define MAGMA_S_ABS1(a) fabsf(a)
#define MAGMA_S_CONJ(a) (a)
#define MAGMA_S_NEGATE(a) (-(a))
#define MAGMA_S_ZERO MAGMA_S_MAKE(0.0, 0.0)
#define MAGMA_S_ONE MAGMA_S_MAKE(1.0, 0.0)
#define MAGMA_S_HALF MAGMA_S_MAKE(0.5, 0.0)
#define MAGMA_S_NEG_ONE MAGMA_S_MAKE(-1.0, 0.0)
#define MAGMA_S_NEG_HALF MAGMA_S_MAKE(-0.5, 0.0)

#define MAGMA_D_MAKE(re, im) (re)
#define MAGMA_D_REAL(a) (a)
#define MAGMA_D_IMAG(a) (0.0)
#define MAGMA_D_ADD(a, b) ((a) + (b))
#define MAGMA_D_SUB(a, b) ((a) - (b))
#define MAGMA_D_MUL(a, b) ((a) * (b))
#define MAGMA_D_DIV(a, b) ((a) / (b))
#define MAGMA_D_EQUAL(a, b) ((a) == (b))
#define MAGMA_D_ABS(a) fabs(a)
#define MAGMA_D_ABS1(a) fabs(a)
#define MAGMA_D_CONJ(a) (a)
#define MAGMA_D_NEGATE(a) (-(a))
#define MAGMA_D_ZERO MAGMA_D_MAKE(0.0, 0.0)
#define MAGMA_D_ONE MAGMA_D_MAKE(1.0, 0.0)
#define MAGMA_D_HALF MAGMA_D_MAKE(0.5, 0.0)
#define MAGMA_D_NEG_ONE MAGMA_D_MAKE(-1.0, 0.0)
#define MAGMA_D_NEG_HALF MAGMA_D_MAKE(-0.5, 0.0)

#define MAGMA_C_MAKE(re, im) gabbro_cmake(re, im)
#define MAGMA_C_REAL(a) ((a).x)
#define MAGMA_C_IMAG(a) ((a).y)
#define MAGMA_C_ADD(a, b) gabbro_cadd(a, b)
#define MAGMA_C_SUB(a, b) gabbro_csub(a, b)
#define MAGMA_C_MUL(a, b) gabbro_cmul(a, b)
#define MAGMA_C_DIV(a, b) gabbro_cdiv(a, b)
#define MAGMA_C_EQUAL(a, b) gabbro_cequal(a, b)
#define MAGMA_C_ABS(a) gabbro_cabs(a)
#define MAGMA_C_ABS1(a) gabbro_cabs1(a)
#define MAGMA_C_CONJ(a) gabbro_cconj(a)
#define MAGMA_C_NEGATE(a) gabbro_cnegate(a)
#define MAGMA_C_ZERO MAGMA_C_MAKE(0.0, 0.0)
#define MAGMA_C_ONE MAGMA_C_MAKE(1.0, 0.0)
#define MAGMA_C_HALF MAGMA_C_MAKE(0.5, 0.0)
#define MAGMA_C_NEG_ONE MAGMA_C_MAKE(-1.0, 0.0)
#define MAGMA_C_NEG_HALF MAGMA_C_MAKE(-0.5, 0.0)

#define MAGMA_Z_MAKE(re, im) gabbro_zmake(re, im)
#define MAGMA_Z_REAL(a) ((a).x)
#define MAGMA_Z_IMAG(a) ((a).y)
#define MAGMA_Z_ADD(a, b) gabbro_zadd(a, b)
#define MAGMA_Z_SUB(a, b) gabbro_zsub(a, b)
#define MAGMA_Z_MUL(a, b) gabbro_zmul(a, b)
#define MAGMA_Z_DIV(a, b) gabbro_zdiv(a, b)
#define MAGMA_Z_EQUAL(a, b) gabbro_zequal(a, b)
#define MAGMA_Z_ABS(a) gabbro_zabs(a)
#define MAGMA_Z_ABS1(a) gabbro_zabs1(a)
#define MAGMA_Z_CONJ(a) gabbro_zconj(a)
#define MAGMA_Z_NEGATE(a) gabbro_znegate(a)
#define MAGMA_Z_ZERO MAGMA_Z_MAKE(0.0, 0.0)
#define MAGMA_Z_ONE MAGMA_Z_MAKE(1.0, 0.0)
#define MAGMA_Z_HALF MAGMA_Z_MAKE(0.5, 0.0)
#define MAGMA_Z_NEG_ONE MAGMA_Z_MAKE(-1.0, 0.0)
#define MAGMA_Z_NEG_HALF MAGMA_Z_MAKE(-0.5, 0.0)

#ifdef __cplusplus
extern "C" {
#endif
extern const float MAGMA_S_NAN, MAGMA_S_INF;
extern const double MAGMA_D_NAN, MAGMA_D_INF;
extern const magmaFloatComplex MAGMA_C_NAN, MAGMA_C_INF;
extern const magmaDoubleComplex MAGMA_Z_NAN, MAGMA_Z_INF;
#ifdef __cplusplus
}
#endif

#endif
