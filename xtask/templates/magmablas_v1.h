/* The calls of MAGMA 1: the queue may be left out, and an option may be a letter.
 * Without a queue, a call uses the one from magmablasSetKernelStream. */
#ifndef MAGMABLAS_V1_H
#define MAGMABLAS_V1_H

#include "magma_v2.h"

#define MagmaUpperLower MagmaFull
#define MagmaUpperLowerStr MagmaFullStr
#define MAGMA_S_CNJG MAGMA_S_CONJ
#define MAGMA_D_CNJG MAGMA_D_CONJ
#define MAGMA_C_CNJG MAGMA_C_CONJ
#define MAGMA_Z_CNJG MAGMA_Z_CONJ

static inline void gabbro_v1_queue_create(magma_queue_t *queue) {
    magma_device_t device;
    magma_getdevice(&device);
    magma_queue_create(device, queue);
}
static inline void gabbro_v2_queue_create(magma_device_t device, magma_queue_t *queue) {
    magma_queue_create(device, queue);
}
#define GABBRO_THIRD(a, b, c, ...) c
#undef magma_queue_create
#define magma_queue_create(...) \
    GABBRO_THIRD(__VA_ARGS__, gabbro_v2_queue_create, gabbro_v1_queue_create, 0)(__VA_ARGS__)
#define magma_queue_create_v1 gabbro_v1_queue_create

/* The default queue is put after the caller's arguments, and `form` keeps as many as f takes. */
#define GABBRO_V1(form, f, ...) GABBRO_V1_##form(f, __VA_ARGS__, magmablasGetQueue(), 0)
#define GABBRO_V1_4(f, a, b, c, q, ...) f(a, b, c, q)
#define GABBRO_V1_5(f, a, b, c, d, q, ...) f(a, b, c, d, q)
#define GABBRO_V1_6(f, a, b, c, d, e, q, ...) f(a, b, c, d, e, q)
#define GABBRO_V1_7(f, a, b, c, d, e, g, q, ...) f(a, b, c, d, e, g, q)
#define GABBRO_V1_8(f, a, b, c, d, e, g, h, q, ...) f(a, b, c, d, e, g, h, q)
#define GABBRO_V1_9(f, a, b, c, d, e, g, h, i, q, ...) f(a, b, c, d, e, g, h, i, q)
#define GABBRO_V1_10(f, a, b, c, d, e, g, h, i, j, q, ...) f(a, b, c, d, e, g, h, i, j, q)
#define GABBRO_V1_VECTOR(f, a, b, c, d, e, g, q, ...) f(a, b, c, d, e, g, q, GABBRO_HERE)
#define GABBRO_V1_MATRIX(f, a, b, c, d, e, g, h, q, ...) f(a, b, c, d, e, g, h, q, GABBRO_HERE)
#define GABBRO_V1_PART(f, uplo, m, n, a, b, c, d, q, ...) f((magma_uplo_t)(uplo), m, n, a, b, c, d, q)
#define GABBRO_V1_GEMV(f, t, m, n, alpha, a, lda, x, incx, beta, y, incy, q, ...) \
    f((magma_trans_t)(t), m, n, alpha, a, lda, x, incx, beta, y, incy, q)
#define GABBRO_V1_GEMM(f, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, q, ...) \
    f((magma_trans_t)(ta), (magma_trans_t)(tb), m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, q)
#define GABBRO_V1_TRSM(f, side, uplo, t, diag, m, n, alpha, a, lda, b, ldb, q, ...)           \
    f((magma_side_t)(side), (magma_uplo_t)(uplo), (magma_trans_t)(t), (magma_diag_t)(diag), m, n, \
      alpha, a, lda, b, ldb, q)
/* MAGMA 1 asks for the block size with one dimension. */
#define GABBRO_V1_NB(f, m, n, ...) f(m, n)

@for verb in set, get, copy
@for shape FORM in vector VECTOR, matrix MATRIX
#undef magma_{verb}{shape}
#define magma_{verb}{shape}(...) GABBRO_V1({FORM}, magma_{verb}{shape}_internal, __VA_ARGS__)
#define magma_{verb}{shape}_v1 magma_{verb}{shape}
@end
@v1 6 magma_[sdczi]{verb}vector
@v1 7 magma_[sdczi]{verb}matrix
@end
@v1 GEMM magma_?gemm magmablas_?gemm
@v1 GEMV magma_?gemv magmablas_?gemv
@v1 TRSM magma_?trsm magmablas_?trsm
@v1 PART magmablas_?lacpy magmablas_?laset
@v1 4 magmablas_?transpose_inplace magma_[sd]nrm2 magma_s[c]nrm2 magma_d[z]nrm2
@v1 5 magma_?print_gpu magma_?scal
@v1 6 magma_?copy magma_?swap magmablas_?swap magma_[sd]dot magma_[cz]dotu magma_[cz]dotc
@v1 7 magmablas_?transpose magma_?axpy
@v1 8 magmablas_?laswp magmablas_?geadd
@v1 9 magmablas_?geadd2
@v1 10 magma_[sd]ger magma_[cz]geru magma_[cz]gerc

@for p in s, d, c, z
#define magma_get_{p}getrf_nb(...) GABBRO_V1_NB(magma_get_{p}getrf_nb, __VA_ARGS__, __VA_ARGS__, 0)
@for name in trtri, trtri_gpu
#define magma_{p}{name}(u, d, ...) magma_{p}{name}((magma_uplo_t)(u), (magma_diag_t)(d), __VA_ARGS__)
@end
@end
@for name in sgetrs, dgetrs, cgetrs, zgetrs, dsgesv, dsgetrs, zcgesv, zcgetrs
#define magma_{name}_gpu(t, ...) magma_{name}_gpu((magma_trans_t)(t), __VA_ARGS__)
@end

#endif
