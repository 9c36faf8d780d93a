// As a module: calls MAGMA from a constructor, which runs under the loader's lock.
// As a program: loads that module.
#include "support.h"

#include <dlfcn.h>
#include <unistd.h>

#ifdef AS_MODULE
__attribute__((constructor)) static void factor_on_load(void) {
  CHECK(magma_init() == 0);
  Matrix a = make_random_matrix(9, 9), lu = clone_matrix(a);
  Int ipiv[9], info;
  CHECK(MAGMA(getrf_gpu)(9, 9, lu.device, lu.ld, ipiv, &info) == 0);
  check_factors(a, download(lu), ipiv);
}
#else
int main(int argc, char **argv) {
  alarm(120);
  CHECK(argc == 2 && dlopen(argv[1], RTLD_NOW));
}
#endif
