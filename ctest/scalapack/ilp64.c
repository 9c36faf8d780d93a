// pdgesv, pdgetrs and pdgetri on 2 x 1 ranks, with the BLACS of a ScaLAPACK that has 64-bit integers.
#include "check.h"

void Cblacs_get(int, int, int *), Cblacs_gridinit(int *, const char *, int, int), Cblacs_exit(int);
void Cblacs_gridinfo(int, int *, int *, int *, int *);
void pdgesv_(long *, long *, double *, long *, long *, long *, long *, double *, long *, long *,
             long *, long *);
void pdgetrs_(const char *, long *, long *, double *, long *, long *, long *, long *, double *,
              long *, long *, long *, long *);
void pdgetri_(long *, double *, long *, long *, long *, long *, double *, long *, long *, long *,
              long *);

void blacs_gridinfo_(const long *grid, long *rows, long *cols, long *row, long *col) {
  int info[4];
  Cblacs_gridinfo(*grid, info, info + 1, info + 2, info + 3);
  *rows = info[0], *cols = info[1], *row = info[2], *col = info[3];
}

static long reported;

void pxerbla_(const long *grid, const char *name, const long *position) {
  CHECK(*grid == 0 && name[0] == 'P');
  reported = *position;
}

int main(void) {
  int context, rows, cols, row, col;
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", 2, 1);
  Cblacs_gridinfo(context, &rows, &cols, &row, &col);
  // A = [0 2; 4 0] and x = (3, 5), with a row on each rank.
  double a[] = {4 * row, 2 - 2 * row}, b = 10 + 2 * row;
  long n = 2, one = 1, ipiv[] = {-1, -1}, info = -1, desc[] = {1, context, 2, 2, 1, 1, 0, 0, 1};
  long too_many = (1L << 32) + 2;
  pdgesv_(&too_many, &one, a, &one, &one, desc, ipiv, &b, &one, &one, desc, &info);
  CHECK(info == -1 && reported == 1);
  pdgesv_(&n, &one, a, &one, &one, desc, ipiv, &b, &one, &one, desc, &info);
  CHECK(info == 0 && ipiv[0] == 2 && b == 3 + 2 * row);
  pdgetrs_("T", &n, &one, a, &one, &one, desc, ipiv, &b, &one, &one, desc, &info);
  CHECK(info == 0 && b == (row ? 0.75 : 2.5));
  double work;
  long iwork = -1;
  pdgetri_(&n, a, &one, &one, desc, ipiv, &work, &one, &iwork, &too_many, &info);
  CHECK(info == 0 && a[0] == 0.5 * row && a[1] == 0.25 - 0.25 * row && work == 1 && iwork == 6);
  Cblacs_exit(0);
}
