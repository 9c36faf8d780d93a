// With mock CUDA libraries: whichever CUDA call fails, a routine returns a correct result or a
// negative code, and works again afterwards.
#include "support.h"

#include <dlfcn.h>

enum { N = 5, COUNT = 3 };
static void (*fail_after)(long, int);
static long (*count_calls)(const char *);

typedef enum { BATCHED, MIXED_SIZES, MIXED_PRECISION } Routine;

// Returns whether the injected failure occurred.
static bool solves_or_returns_error(Routine routine, long successful_calls) {
  Matrix a = make_random_matrix(N, N * COUNT), b = make_random_matrix(N, COUNT),
         lu = clone_matrix(a), x = clone_matrix(b);
  struct {
    T *a[COUNT], *x[COUNT];
    Int *ipiv_array[COUNT], ipiv[COUNT][N], info[COUNT], n[COUNT], one[COUNT], ld[COUNT];
  } *pinned;
  CHECK(magma_malloc_pinned((void **)&pinned, sizeof *pinned) == 0);
  for (Int k = 0; k < COUNT; k++) {
    pinned->a[k] = slice_columns(lu, k * N, N).device, pinned->x[k] = slice_columns(x, k, 1).device;
    pinned->ipiv_array[k] = pinned->ipiv[k], pinned->n[k] = N, pinned->one[k] = 1,
    pinned->ld[k] = a.ld;
  }
  T *work = make_random_matrix(N, 1).device, *low = make_random_matrix(N, N + 1).device;
  Int code, iter, info;
  const long failures = count_calls("failures");
  fail_after(successful_calls, false);
  if (routine == BATCHED)
    code = magma_dgesv_batched(N, 1, pinned->a, a.ld, pinned->ipiv_array, pinned->x, a.ld,
                               pinned->info, COUNT, queue);
  else if (routine == MIXED_SIZES)
    code = magma_dgetrf_vbatched(pinned->n, pinned->n, pinned->a, pinned->ld, pinned->ipiv_array,
                                 pinned->info, COUNT, queue)
               ?: magma_dgetrs_vbatched('N', pinned->n, pinned->one, pinned->a, pinned->ld,
                                        pinned->ipiv_array, pinned->x, pinned->ld, pinned->info,
                                        COUNT, queue);
  else
    code = magma_dsgesv_gpu('N', N, 1, lu.device, a.ld, pinned->ipiv[0], pinned->ipiv[1], b.device,
                            b.ld, x.device, x.ld, work, (float *)low, &iter, &info);
  fail_after(-1, false);
  const bool has_failed = count_calls("failures") > failures;
  download(x);
  CHECK(code == 0 || (has_failed && code <= MAGMA_ERR));
  for (Int k = 0; code == 0 && k < (routine == MIXED_PRECISION ? 1 : COUNT); k++)
    check_solution(MagmaNoTrans, slice_columns(a, k * N, N), slice_columns(x, k, 1),
                   slice_columns(b, k, 1));
  return has_failed;
}

int main(void) {
  magma_queue_create(0, &queue);
  void *driver = dlopen("libcuda.so", RTLD_LAZY | RTLD_NOLOAD);
  CHECK(driver && (fail_after = dlsym(driver, "mock_fail_after")) &&
        (count_calls = dlsym(driver, "mock_calls")));
  EACH(Routine, routine, BATCHED, MIXED_SIZES, MIXED_PRECISION) {
    // The first call makes far more calls into CUDA than the later ones.
    solves_or_returns_error(routine, -1);
    long successful_calls = 0;
    while (solves_or_returns_error(routine, successful_calls)) successful_calls++;
    CHECK(successful_calls > 3);
  }
}
