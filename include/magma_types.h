/* MAGMA 2.10's types and constants, as Gabbro provides them. */
#ifndef MAGMA_TYPES_H
#define MAGMA_TYPES_H

#include "magma_config.h"

#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GABBRO_MAGMA 1
#define MAGMA_VERSION_MAJOR 2
#define MAGMA_VERSION_MINOR 10
#define MAGMA_VERSION_MICRO 0
#define MAGMA_VERSION_STAGE ""
#define MagmaMaxGPUs 8

#if defined(MAGMA_ILP64) || defined(MKL_ILP64)
typedef long long magma_int_t;
#else
typedef int magma_int_t;
#endif
typedef magma_int_t magma_device_t;
typedef int magma_index_t;
typedef unsigned magma_uindex_t;
typedef double real_Double_t;

#ifdef GABBRO_CUDA_HEADERS
#include <cuda.h>
#ifndef CUBLAS_H_ /* the old interface excludes the new one */
#include <cublas_v2.h>
#endif
#if __has_include(<cusparse.h>)
#include <cusparse.h>
#endif
typedef cuFloatComplex magmaFloatComplex;
typedef cuDoubleComplex magmaDoubleComplex;
typedef cublasOperation_t magma_cublas_trans_t;
typedef cublasFillMode_t magma_cublas_uplo_t;
typedef cublasDiagType_t magma_cublas_diag_t;
typedef cublasSideMode_t magma_cublas_side_t;
#else
typedef struct __attribute__((aligned(8))) magmaFloatComplex { float x, y; } magmaFloatComplex;
typedef struct __attribute__((aligned(16))) magmaDoubleComplex { double x, y; } magmaDoubleComplex;
typedef unsigned magma_cublas_trans_t, magma_cublas_uplo_t, magma_cublas_diag_t, magma_cublas_side_t;
#endif

#ifdef __CUDACC__
#define GABBRO_INLINE __host__ __device__ static inline
#else
#define GABBRO_INLINE static inline
#endif

/* The same types as cudaEvent_t, cudaStream_t, cublasHandle_t and cusparseHandle_t. */
typedef struct CUevent_st *magma_event_t;
typedef struct CUstream_st *magma_cuda_stream_t;
typedef struct cublasContext *magma_cublas_handle_t;
typedef struct cusparseContext *magma_cusparse_handle_t;
typedef struct magma_queue *magma_queue_t;

/* Pointers to device memory. */
typedef void *magma_ptr;
typedef const void *magma_const_ptr;
#define GABBRO_POINTERS(Name, T) typedef T *magma##Name##_ptr; typedef const T *magma##Name##_const_ptr;
GABBRO_POINTERS(Int, magma_int_t)
GABBRO_POINTERS(Index, magma_index_t)
GABBRO_POINTERS(UIndex, magma_uindex_t)
GABBRO_POINTERS(Float, float)
GABBRO_POINTERS(Double, double)
GABBRO_POINTERS(FloatComplex, magmaFloatComplex)
GABBRO_POINTERS(DoubleComplex, magmaDoubleComplex)
#undef GABBRO_POINTERS

/* Return codes. Above 0: the first zero pivot. From -1 to -99: the position of a bad argument. */
#define MAGMA_SUCCESS 0
#define MAGMA_ERR (-100)
#define MAGMA_ERR_NOT_INITIALIZED (-101)
#define MAGMA_ERR_REINITIALIZED (-102)
#define MAGMA_ERR_NOT_SUPPORTED (-103)
#define MAGMA_ERR_ILLEGAL_VALUE (-104)
#define MAGMA_ERR_NOT_FOUND (-105)
#define MAGMA_ERR_ALLOCATION (-106)
#define MAGMA_ERR_INTERNAL_LIMIT (-107)
#define MAGMA_ERR_UNALLOCATED (-108)
#define MAGMA_ERR_FILESYSTEM (-109)
#define MAGMA_ERR_UNEXPECTED (-110)
#define MAGMA_ERR_SEQUENCE_FLUSHED (-111)
#define MAGMA_ERR_HOST_ALLOC (-112)
#define MAGMA_ERR_DEVICE_ALLOC (-113)
#define MAGMA_ERR_CUDASTREAM (-114)
#define MAGMA_ERR_INVALID_PTR (-115)
#define MAGMA_ERR_UNKNOWN (-116)
#define MAGMA_ERR_NOT_IMPLEMENTED (-117)
#define MAGMA_ERR_NAN (-118)

typedef enum { MagmaFalse = 0, MagmaTrue } magma_bool_t;
typedef enum { MagmaRowMajor = 101, MagmaColMajor } magma_order_t;
typedef enum {
    MagmaNoTrans = 111, MagmaTrans, MagmaConjTrans, Magma_ConjTrans = MagmaConjTrans
} magma_trans_t;
typedef enum { MagmaUpper = 121, MagmaLower, MagmaFull, MagmaHessenberg } magma_uplo_t, magma_type_t;
typedef enum { MagmaNonUnit = 131, MagmaUnit } magma_diag_t;
typedef enum { MagmaLeft = 141, MagmaRight, MagmaBothSides } magma_side_t;
typedef enum {
    MagmaOneNorm = 171, MagmaRealOneNorm, MagmaTwoNorm, MagmaFrobeniusNorm,
    MagmaInfNorm, MagmaRealInfNorm, MagmaMaxNorm, MagmaRealMaxNorm
} magma_norm_t;
typedef enum { MagmaDistUniform = 201, MagmaDistSymmetric, MagmaDistNormal } magma_dist_t;
typedef enum { MagmaHermGeev = 241, MagmaHermPoev, MagmaNonsymPosv, MagmaSymPosv } magma_sym_t;
typedef enum {
    MagmaNoPacking = 291, MagmaPackSubdiag, MagmaPackSupdiag, MagmaPackColumn,
    MagmaPackRow, MagmaPackLowerBand, MagmaPackUpeprBand /* MAGMA's spelling */, MagmaPackAll
} magma_pack_t;
typedef enum {
    MagmaNoVec = 301, MagmaVec, MagmaIVec, MagmaAllVec, MagmaSomeVec, MagmaOverwriteVec,
    MagmaBacktransVec
} magma_vec_t;
typedef enum { MagmaRangeAll = 311, MagmaRangeV, MagmaRangeI } magma_range_t;
typedef enum { MagmaQ = 322, MagmaP } magma_vect_t;
typedef enum { MagmaForward = 391, MagmaBackward } magma_direct_t;
typedef enum { MagmaColumnwise = 401, MagmaRowwise } magma_storev_t;
typedef enum { MagmaHybrid = 701, MagmaNative } magma_mode_t;

/* The options as strings for BLAS and LAPACK. */
#define MagmaNoTransStr "NoTrans"
#define MagmaTransStr "Trans"
#define MagmaConjTransStr "ConjTrans"
#define Magma_ConjTransStr "ConjTrans"
#define MagmaUpperStr "Upper"
#define MagmaLowerStr "Lower"
#define MagmaFullStr "Full"
#define MagmaNonUnitStr "NonUnit"
#define MagmaUnitStr "Unit"
#define MagmaLeftStr "Left"
#define MagmaRightStr "Right"
#define MagmaOneNormStr "1"
#define MagmaFrobeniusNormStr "Fro"
#define MagmaInfNormStr "Inf"
#define MagmaMaxNormStr "Max"

#include "magma_scalars.h"

#endif
