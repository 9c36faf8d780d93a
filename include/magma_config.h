/* How this MAGMA is configured. The 64-bit build's copy of this file defines MAGMA_ILP64.
 * CUDA's headers are used where the compiler finds them, unless GABBRO_NO_CUDA_HEADERS is defined. */
#ifndef MAGMA_CONFIG_H
#define MAGMA_CONFIG_H

#if !defined(GABBRO_NO_CUDA_HEADERS) && defined(__has_include)
#if __has_include(<cublas_v2.h>)
#define GABBRO_CUDA_HEADERS 1
#ifndef MAGMA_HAVE_CUDA
#define MAGMA_HAVE_CUDA
#endif
#endif
#endif

#endif
