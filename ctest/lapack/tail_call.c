// A module whose calls to a 64-bit LAPACK are jumps, so that they seem to come from its own caller.
#include <stdint.h>

typedef int64_t I;

void dgesv_(I *, I *, double *, I *, I *, double *, I *, I *);
I LAPACKE_dgesv(int, I, I, double *, I, I *, double *, I);

void tail_call_dgesv(I *n, I *nrhs, double *a, I *lda, I *ipiv, double *b, I *ldb, I *info) {
  dgesv_(n, nrhs, a, lda, ipiv, b, ldb, info);
}

I tail_call_lapacke_dgesv(int layout, I n, I nrhs, double *a, I lda, I *ipiv, double *b, I ldb) {
  return LAPACKE_dgesv(layout, n, nrhs, a, lda, ipiv, b, ldb);
}
