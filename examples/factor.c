// Factors a random complex matrix with magma_cgetrf, and prints time, rate and residual.
// With GABBRO_LOG=2, Gabbro adds a line that names the route.
//
//   cc factor.c $(pkg-config --cflags --libs gabbro) -lm -o factor && GABBRO_LOG=2 ./factor 2000

#include <magma_v2.h>

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double complex value(magmaFloatComplex z) { return MAGMA_C_REAL(z) + MAGMA_C_IMAG(z) * I; }

static float uniform(void) { return 2.0f * rand() / (float)RAND_MAX - 1; }

// |P A x - L U x| / (n |A x|) for x = (1, ..., 1), in the largest entry.
static double residual(size_t n, const magmaFloatComplex *a, const magmaFloatComplex *lu,
                       const magma_int_t *ipiv, double complex *ax, double complex *ux) {
  for (size_t j = 0; j < n; j++) {
    for (size_t i = 0; i < n; i++)
      ax[i] += value(a[i + j * n]);
    for (size_t i = 0; i <= j; i++)
      ux[i] += value(lu[i + j * n]);
  }
  double size = 0, error = 0;
  for (size_t i = 0; i < n; i++) {
    double complex held = ax[ipiv[i] - 1];
    ax[ipiv[i] - 1] = ax[i];
    ax[i] = held;
    size = fmax(size, cabs(held));
  }
  for (size_t j = 0; j < n; j++) {
    for (size_t i = j + 1; i < n; i++)
      ax[i] -= value(lu[i + j * n]) * ux[j];
    double difference = cabs(ax[j] - ux[j]);
    error = difference > error || isnan(difference) ? difference : error;
  }
  return error / (n * size);
}

int main(int count, char **arguments) {
  long n = count > 1 ? atol(arguments[1]) : 2000;
  if (n < 1 || n > 1000000) {
    fprintf(stderr, "usage: %s [order, from 1 to 1000000]\n", arguments[0]);
    return 2;
  }
  magmaFloatComplex *a = calloc(n * n, sizeof *a), *lu = calloc(n * n, sizeof *lu);
  magma_int_t *ipiv = calloc(n, sizeof *ipiv), info;
  double complex *sums = calloc(2 * n, sizeof *sums);
  if (!a || !lu || !ipiv || !sums) {
    fprintf(stderr, "not enough memory for order %ld\n", n);
    return 1;
  }
  for (long k = 0; k < n * n; k++)
    a[k] = MAGMA_C_MAKE(uniform(), uniform());
  memcpy(lu, a, n * n * sizeof *a);

  magma_init();
  double start = magma_wtime();
  magma_cgetrf(n, n, lu, n, ipiv, &info);
  double seconds = magma_wtime() - start;
  magma_finalize();
  if (info != 0) {
    fprintf(stderr, "magma_cgetrf: %s\n", magma_strerror(info));
    return 1;
  }

  double error = residual(n, a, lu, ipiv, sums, sums + n);
  printf("magma_cgetrf, n = %ld: %.4f s, %.1f GFLOP/s, residual %.1e\n", n, seconds,
         8.0 / 3 * n * n * n / seconds / 1e9, error);
  free(a), free(lu), free(ipiv), free(sums);
  return error < 1e-6 ? 0 : 1;
}
