/* MAGMA 2's interface, and beside it the calls of MAGMA 1. */
#ifndef MAGMA_H
#define MAGMA_H

/* Source of that age calls cuBLAS's old interface, unless it has asked for the new one. */
#if !defined(GABBRO_NO_CUDA_HEADERS) && !defined(CUBLAS_V2_H_) && defined(__has_include)
#if __has_include(<cublas.h>)
#include <cublas.h>
#endif
#endif

#include "magmablas_v1.h"

#undef MAGMA_API
#define MAGMA_API 1

#endif
