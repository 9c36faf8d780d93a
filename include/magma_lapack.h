/* MAGMA's names for the BLAS and LAPACK routines that LU codes use on the host, such as
 * lapackf77_zlarnv and blasf77_dgemm. Link a BLAS and a LAPACK to call them. */
#ifndef MAGMA_LAPACK_H
#define MAGMA_LAPACK_H

#include "magma_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GABBRO_F77(library, p, name, ...) library##f77_##p##name(__VA_ARGS__) __asm__(#p #name "_")
/* T: an entry. R: its real type. N: a size. O: an option. W: an integer that is written. */
#define GABBRO_HOST_ROUTINES(p, T, R, N, O, W)                                                \
    void GABBRO_F77(blas, p, axpy, N, const T *, const T *, N, T *, N);                       \
    void GABBRO_F77(blas, p, copy, N, const T *, N, T *, N);                                  \
    void GABBRO_F77(blas, p, scal, N, const T *, T *, N);                                     \
    void GABBRO_F77(blas, p, swap, N, T *, N, T *, N);                                        \
    void GABBRO_F77(blas, p, gemv, O, N, N, const T *, const T *, N, const T *, N, const T *, \
                    T *, N);                                                                  \
    void GABBRO_F77(blas, p, gemm, O, O, N, N, N, const T *, const T *, N, const T *, N,      \
                    const T *, T *, N);                                                       \
    void GABBRO_F77(blas, p, trmm, O, O, O, O, N, N, const T *, const T *, N, T *, N);        \
    void GABBRO_F77(blas, p, trsm, O, O, O, O, N, N, const T *, const T *, N, T *, N);        \
    void GABBRO_F77(lapack, p, gesv, N, N, T *, N, W, T *, N, W);                             \
    void GABBRO_F77(lapack, p, getrf, N, N, T *, N, W, W);                                    \
    void GABBRO_F77(lapack, p, getri, N, T *, N, N, T *, N, W);                               \
    void GABBRO_F77(lapack, p, getrs, O, N, N, const T *, N, N, T *, N, W);                   \
    void GABBRO_F77(lapack, p, lacpy, O, N, N, const T *, N, T *, N);                         \
    R GABBRO_F77(lapack, p, lange, O, N, N, const T *, N, R *);                               \
    void GABBRO_F77(lapack, p, larnv, N, W, N, T *);                                          \
    void GABBRO_F77(lapack, p, laset, O, N, N, const T *, const T *, T *, N);                 \
    void GABBRO_F77(lapack, p, laswp, N, T *, N, N, N, N, N);                                 \
    void GABBRO_F77(lapack, p, trtri, O, O, N, T *, N, W);
#define GABBRO_PRECISION(p, T, R) \
    GABBRO_HOST_ROUTINES(p, T, R, const magma_int_t *, const char *, magma_int_t *)
GABBRO_PRECISION(s, float, float)
GABBRO_PRECISION(d, double, double)
GABBRO_PRECISION(c, magmaFloatComplex, float)
GABBRO_PRECISION(z, magmaDoubleComplex, double)
float GABBRO_F77(lapack, s, lamch, const char *);
double GABBRO_F77(lapack, d, lamch, const char *);
#undef GABBRO_PRECISION
#undef GABBRO_HOST_ROUTINES
#undef GABBRO_F77

#ifdef __cplusplus
}
#endif

#endif
