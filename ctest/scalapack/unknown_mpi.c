// With LIBRARY, a ScaLAPACK on an MPI that Gabbro does not know. Otherwise a program whose calls
// must reach that library, or with NO_SCALAPACK must fail.
#include "check.h"
#include <gabbro_scalapack.h>

#ifdef LIBRARY
void blacs_gridinfo_(void) { abort(); }
void blacs_get_(void) { abort(); }
void pdgecon_(void) { abort(); }

typedef const int In;

void pdgetrf_(In *m, In *n, double *a, In *ia, In *ja, In *desca, int *ipiv, int *info) {
  CHECK(*m == 1 && *n == 2 && *a == 10 && *ia == 3 && *ja == 4 && *desca == 5 && *ipiv == 6);
  *info = 71;
}

void pdgesv_(In *n, In *nrhs, double *a, In *ia, In *ja, In *desca, int *ipiv, double *b, In *ib,
             In *jb, In *descb, int *info) {
  pdgetrf_(n, nrhs, a, ia, ja, desca, ipiv, info);
  CHECK(*b == 20 && *ib == 7 && *jb == 8 && *descb == 9);
  *info += 1;
}

void pdgetrs_(const char *trans, In *n, In *nrhs, const double *a, In *ia, In *ja, In *desca,
              In *ipiv, double *b, In *ib, In *jb, In *descb, int *info) {
  CHECK(*trans == 'T' && *n == 1 && *nrhs == 2 && *a == 10 && *ia == 3 && *ja == 4 && *desca == 5);
  CHECK(*ipiv == 6 && *b == 20 && *ib == 7 && *jb == 8 && *descb == 9);
  *info = 73;
}

void pdgetri_(In *n, double *a, In *ia, In *ja, In *desca, In *ipiv, double *work, In *lwork,
              int *iwork, In *liwork, int *info) {
  CHECK(*n == 1 && *a == 10 && *ia == 3 && *ja == 4 && *desca == 5 && *ipiv == 6);
  CHECK(*work == 20 && *lwork == 7 && *iwork == 8 && *liwork == 9);
  *info = 74;
}
#else
int main(void) {
  int k[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, info;
  double a = 10, b = 20;
  pdgetrf_(k + 1, k + 2, &a, k + 3, k + 4, k + 5, k + 6, &info);
  CHECK(info == (NO_SCALAPACK ? -1010 : 71));
  pdgesv_(k + 1, k + 2, &a, k + 3, k + 4, k + 5, k + 6, &b, k + 7, k + 8, k + 9, &info);
  CHECK(info == (NO_SCALAPACK ? -1010 : 72));
  pdgetrs_("T", k + 1, k + 2, &a, k + 3, k + 4, k + 5, k + 6, &b, k + 7, k + 8, k + 9, &info);
  CHECK(info == (NO_SCALAPACK ? -1010 : 73));
  pdgetri_(k + 1, &a, k + 3, k + 4, k + 5, k + 6, &b, k + 7, k + 8, k + 9, &info);
  CHECK(info == (NO_SCALAPACK ? -1010 : 74));
  puts("done");
}
#endif
