// huge M N: factors a matrix with more entries than a 32-bit offset reaches, and checks them all.
#define _DEFAULT_SOURCE
#include "exact.h"
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
  CHECK(argc == 3);
  const size_t m = strtoull(argv[1], NULL, 10), n = strtoull(argv[2], NULL, 10);
  const size_t bytes = m * n * sizeof(float);
  if (bytes + bytes / 4 > (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) {
    puts("skipped: this machine has too little memory");
    return 77;
  }
  float *a = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  magma_int_t *ipiv = malloc(n * sizeof *ipiv), info;
  CHECK(a != MAP_FAILED && ipiv);
  madvise(a, bytes, MADV_HUGEPAGE);
  fill_exact_matrix(m, n, a, m);
  CHECK(magma_sgetrf(m, n, a, m, ipiv, &info) == 0);
  check_exact_factors(m, n, a, m, ipiv);
  free(ipiv);
  return 0;
}
