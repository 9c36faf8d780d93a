// The types that Gabbro's LAPACK, LAPACKE and ScaLAPACK headers share.
#ifndef GABBRO_TYPES_H
#define GABBRO_TYPES_H

#include <stdint.h>

// The integer of the plain LAPACK and LAPACKE names. The package gabbro64 defines the macro.
#ifdef GABBRO_ILP64
typedef int64_t gabbro_int;
#else
typedef int32_t gabbro_int;
#endif

#ifdef __cplusplus
#include <complex>
typedef std::complex<float> gabbro_complex_float;
typedef std::complex<double> gabbro_complex_double;
#else
typedef float _Complex gabbro_complex_float;
typedef double _Complex gabbro_complex_double;
#endif

// Called on the thread that called the library, with a share of the work that rises to exactly 1.
// It must return, and must leave the matrix alone.
typedef void (*gabbro_progress_callback)(double share_done, double seconds_left, void *data);

#endif
