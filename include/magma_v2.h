/* MAGMA 2's interface: the exported routines, and the macros and inline functions around them. */
#ifndef MAGMA_V2_H
#define MAGMA_V2_H

#define MAGMA_API 2

#include "magma_types.h"

#include "gabbro_magma.h"

/* The routines named *_internal end with the place of the call. */
#define GABBRO_HERE __func__, __FILE__, __LINE__
#define magma_queue_create(device, queue) magma_queue_create_internal(device, queue, GABBRO_HERE)
#define magma_queue_create_from_cuda(...) magma_queue_create_from_cuda_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_queue_destroy(queue) magma_queue_destroy_internal(queue, GABBRO_HERE)
#define magma_queue_sync(queue) magma_queue_sync_internal(queue, GABBRO_HERE)
#define magma_free(ptr) magma_free_internal(ptr, GABBRO_HERE)
#define magma_free_pinned(ptr) magma_free_pinned_internal(ptr, GABBRO_HERE)
#define magma_setvector(...) magma_setvector_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_getvector(...) magma_getvector_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_copyvector(...) magma_copyvector_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_setmatrix(...) magma_setmatrix_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_getmatrix(...) magma_getmatrix_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_copymatrix(...) magma_copymatrix_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_setvector_async(...) magma_setvector_async_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_getvector_async(...) magma_getvector_async_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_copyvector_async(...) magma_copyvector_async_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_setmatrix_async(...) magma_setmatrix_async_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_getmatrix_async(...) magma_getmatrix_async_internal(__VA_ARGS__, GABBRO_HERE)
#define magma_copymatrix_async(...) magma_copymatrix_async_internal(__VA_ARGS__, GABBRO_HERE)

/* Typed allocation and copies: magma_zmalloc, magma_dsetmatrix, magma_igetvector_async, ... */
#define GABBRO_MALLOC(p, T, place)                                          \
    static inline magma_int_t magma_##p##malloc##place(T **ptr, size_t n) { \
        size_t bytes = n > SIZE_MAX / sizeof(T) ? SIZE_MAX : n * sizeof(T); \
        return magma_malloc##place((void **)ptr, bytes);                    \
    }
#define GABBRO_COPY(p, T, verb, when)                                                  \
    static inline void magma_##p##verb##vector##when(                                  \
        magma_int_t n, const T *from, magma_int_t from_inc, T *to, magma_int_t to_inc, \
        magma_queue_t queue) {                                                         \
        magma_##verb##vector##when(n, sizeof(T), from, from_inc, to, to_inc, queue);   \
    }                                                                                  \
    static inline void magma_##p##verb##matrix##when(                                  \
        magma_int_t m, magma_int_t n, const T *from, magma_int_t from_ld, T *to,       \
        magma_int_t to_ld, magma_queue_t queue) {                                      \
        magma_##verb##matrix##when(m, n, sizeof(T), from, from_ld, to, to_ld, queue);  \
    }
#define GABBRO_TYPED(p, T)                                                       \
    GABBRO_MALLOC(p, T, ) GABBRO_MALLOC(p, T, _cpu) GABBRO_MALLOC(p, T, _pinned) \
    GABBRO_COPY(p, T, set, ) GABBRO_COPY(p, T, set, _async)                      \
    GABBRO_COPY(p, T, get, ) GABBRO_COPY(p, T, get, _async)                      \
    GABBRO_COPY(p, T, copy, ) GABBRO_COPY(p, T, copy, _async)
GABBRO_TYPED(s, float)
GABBRO_TYPED(d, double)
GABBRO_TYPED(c, magmaFloatComplex)
GABBRO_TYPED(z, magmaDoubleComplex)
GABBRO_TYPED(i, magma_int_t)
GABBRO_TYPED(index_, magma_index_t)
GABBRO_TYPED(uindex_, magma_uindex_t)
#undef GABBRO_TYPED
#undef GABBRO_COPY
#undef GABBRO_MALLOC

/* An option's letter for LAPACKE: lapacke_trans_const, ... */
#define GABBRO_LETTER(kind)                                             \
    static inline char lapacke_##kind##_const(magma_##kind##_t value) { \
        return lapack_##kind##_const(value)[0];                         \
    }
GABBRO_LETTER(bool) GABBRO_LETTER(order) GABBRO_LETTER(trans) GABBRO_LETTER(uplo)
GABBRO_LETTER(diag) GABBRO_LETTER(side) GABBRO_LETTER(norm) GABBRO_LETTER(dist)
GABBRO_LETTER(sym) GABBRO_LETTER(pack) GABBRO_LETTER(vec) GABBRO_LETTER(range)
GABBRO_LETTER(vect) GABBRO_LETTER(direct) GABBRO_LETTER(storev)
#undef GABBRO_LETTER
static inline char lapacke_const(int value) { return lapack_const_str(value)[0]; }

GABBRO_INLINE magma_int_t magma_ceildiv(magma_int_t x, magma_int_t y) { return (x + y - 1) / y; }
GABBRO_INLINE magma_int_t magma_roundup(magma_int_t x, magma_int_t y) {
    return y * magma_ceildiv(x, y);
}
static inline float magma_ssqrt(float x) { return sqrtf(x); }
static inline double magma_dsqrt(double x) { return sqrt(x); }

#endif
