// Solves one system through LAPACK and LAPACKE, under the names and with the integer that the
// build defines. Each integer has a neighbour that shows a read or write of the wrong width.
#include "check.h"

#include <stdint.h>

void GESV(INT *n, INT *nrhs, double *a, INT *lda, INT *ipiv, double *b, INT *ldb, INT *info);
INT C_GESV(int layout, INT n, INT nrhs, double *a, INT lda, INT *ipiv, double *b, INT ldb);

#ifdef TAIL_CALL
// Leaves no trace of this module on the stack.
#define gesv tail_call_dgesv
#define c_gesv tail_call_lapacke_dgesv
__typeof__(GESV) gesv;
__typeof__(C_GESV) c_gesv;
#elif defined FORTRAN_ONLY
// For a LAPACK without LAPACKE.
#define gesv GESV
static INT c_gesv(int layout, INT n, INT nrhs, double *a, INT lda, INT *ipiv, double *b, INT ldb) {
  INT info = layout;
  return GESV(&n, &nrhs, a, &lda, ipiv, b, &ldb, &info), info;
}
#else
#define gesv GESV
#define c_gesv C_GESV
#endif

void solve(void) {
  for (int use_lapacke = 0; use_lapacke < 2; use_lapacke++) {
    INT n[] = {3, -1}, nrhs[] = {1, -1}, ipiv[] = {-1, -1, -1, -1}, info[] = {-1, -1};
    double a[] = {0, 0, 4, 1, 0, 0, 0, 2, 0}, b[] = {2, 6, 4};
    if (use_lapacke)
      info[0] = c_gesv(102, n[0], nrhs[0], a, n[0], ipiv, b, n[0]);
    else
      gesv(n, nrhs, a, n, ipiv, b, n, info);
    CHECK(info[0] == 0 && info[1] == -1);
    CHECK(ipiv[0] == 3 && ipiv[1] == 3 && ipiv[2] == 3 && ipiv[3] == -1);
    CHECK(b[0] == 1 && b[1] == 2 && b[2] == 3);
  }
}

#ifndef MODULE
int main(void) { solve(); }
#endif
