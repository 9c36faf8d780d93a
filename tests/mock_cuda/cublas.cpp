// Handles, gemm and trsm.
#include "cublas.h"

#define ROUTINES(X, T)                                                                             \
    int cublas##X##gemm_v2_64(Handle *handle, Operation op_a, Operation op_b, int64_t m,           \
                              int64_t n, int64_t k, const T *alpha, const T *a, int64_t lda,       \
                              const T *b, int64_t ldb, const T *beta, T *c, int64_t ldc) {         \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        handle->queue(std::bind(multiply<T>, m, n, k, read_scalar(alpha),                          \
                                Matrix<T>(a, m, k, lda, op_a), Matrix<T>(b, k, n, ldb, op_b),      \
                                read_scalar(beta), Matrix<T>(c, m, n, ldc)));                      \
        return SUCCESS;                                                                            \
    }                                                                                              \
    int cublas##X##trsm_v2_64(Handle *handle, Side side, Fill fill, Operation op,                  \
                              Diagonal diagonal, int64_t m, int64_t n, const T *alpha, const T *a, \
                              int64_t lda, T *b, int64_t ldb) {                                    \
        MAY_FAIL_WITH(EXECUTION_FAILED);                                                           \
        REQUIRE(side <= RIGHT && fill <= UPPER && diagonal <= UNIT);                               \
        const int64_t order = side == LEFT ? m : n;                                                \
        handle->queue(std::bind(substitute<T>, side, fill, diagonal, m, n, read_scalar(alpha),     \
                                Matrix<T>(a, order, order, lda, op), Matrix<T>(b, m, n, ldb)));    \
        return SUCCESS;                                                                            \
    }

extern "C" {

IN_ALL_PRECISIONS(ROUTINES)

int cublasCreate_v2(Handle **handle) {
    MAY_FAIL_WITH(ALLOC_FAILED);
    return *handle = new Handle{*current_context()}, SUCCESS;
}

int cublasDestroy_v2(Handle *handle) {
    Call call(__func__);
    REQUIRE(handle->context.id == current_context()->id);
    return drain(), delete handle, SUCCESS;
}

int cublasSetStream_v2(Handle *handle, Stream *stream) { return handle->stream = stream, SUCCESS; }

int cublasSetPointerMode_v2(Handle *handle, int mode) {
    return handle->pointer_mode = mode, SUCCESS;
}

int cublasSetMathMode(Handle *handle, int mode) { return handle->math_mode = mode, SUCCESS; }
}
