// Routines wait for their queue where MAGMA's do, and not while it is captured into a graph.
// Results are read from pinned memory with no synchronization. Skipped without a device.
#include "support.h"

#include <dlfcn.h>
#include <pthread.h>

static void *driver;
#define CALL_DRIVER(name, parameters, ...)                                                         \
  CHECK(((int(*) parameters)dlsym(driver, name))(__VA_ARGS__) == 0)

enum { MAX_ORDER = 33, NON_BLOCKING = 1, GLOBAL_CAPTURE = 0, ATTACH_GLOBAL = 1 };

static struct {
  T a[MAX_ORDER * MAX_ORDER], b[MAX_ORDER * MAX_ORDER], *a_array, *b_array;
  Int ipiv[MAX_ORDER], *ipiv_array, info, n;
} *pinned;

// A = 2 I with A(1, 0) = 1, which is also a valid L U; B = 1. Factoring makes A(1, 0) = 0.5.
static void reset_system(Int n) {
  magma_queue_sync(queue);
  for (Int k = 0; k < n * n; k++) pinned->a[k] = k % (n + 1) ? k == 1 : 2, pinned->b[k] = 1;
  for (Int k = 0; k < n; k++) pinned->ipiv[k] = k + 1;
  pinned->a_array = pinned->a, pinned->b_array = pinned->b, pinned->ipiv_array = pinned->ipiv;
  pinned->n = n;
}

#define A &pinned->a_array, n
#define B &pinned->b_array, n
#define IPIV &pinned->ipiv_array
#define INFO &pinned->info
#define CHECK_WAITS(result, call) CHECK((reset_system(n), call, pinned->result == 0.5))

static void test_routines_wait(Int n) {
  if (n > 32) CHECK_WAITS(a[1], magma_dgetrf_batched(n, n, A, IPIV, INFO, 1, queue));
  CHECK_WAITS(a[1], magma_dgetrf_batched(n, n - 1, A, IPIV, INFO, 1, queue));
  CHECK_WAITS(a[1], magma_dgetrf_nopiv_batched(n, n, A, INFO, 1, queue));
  CHECK_WAITS(b[0], magma_dgetrs_batched(MagmaNoTrans, n, 1, A, IPIV, B, 1, queue));
  CHECK_WAITS(b[0], magma_dgetrs_nopiv_batched(MagmaNoTrans, n, 1, A, B, INFO, 1, queue));
  CHECK_WAITS(b[0], magma_dgesv_batched(n, 2, A, IPIV, B, INFO, 1, queue));
  CHECK_WAITS(b[0], magma_dgesv_nopiv_batched(n, 1, A, B, INFO, 1, queue));
  CHECK_WAITS(b[0], magma_dgetri_outofplace_batched(n, A, IPIV, B, INFO, 1, queue));
  Int *sizes = &pinned->n;
  T **a_array = &pinned->a_array;
  CHECK_WAITS(a[1], magma_dgetrf_vbatched(sizes, sizes, a_array, sizes, IPIV, INFO, 1, queue));
  CHECK_WAITS(a[1], magma_dgetrf_nopiv_vbatched(sizes, sizes, a_array, sizes, INFO, 1, queue));
  CHECK_WAITS(b[0], magmablas_dtrsm(MagmaLeft, MagmaUpper, MagmaNoTrans, MagmaNonUnit, n, 1, 1,
                                    pinned->a, n, pinned->b, n, queue));
  magma_queue_t other;
  magma_queue_create(0, &other);
  CHECK_WAITS(b[0], (magmablas_dlaset(MagmaFull, n, 1, 0.5, 0.5, pinned->b, n, other),
                     magma_queue_destroy(other)));
}

static void test_capture(void *stream, Int n) {
  void *graph, *executable;
  reset_system(n);
  CALL_DRIVER("cuStreamBeginCapture_v2", (void *, int), stream, GLOBAL_CAPTURE);
  CHECK(magma_dgesv_batched(n, 2, A, IPIV, B, INFO, 1, queue) == 0);
  CALL_DRIVER("cuStreamEndCapture", (void *, void **), stream, &graph);
  CALL_DRIVER("cuGraphInstantiateWithFlags", (void **, void *, uint64_t), &executable, graph, 0);
  magma_device_sync();
  CHECK(pinned->b[0] == 1);
  for (int replay = 0; replay < 2; replay++) {
    reset_system(n);
    CALL_DRIVER("cuGraphLaunch", (void *, void *), executable, stream);
    magma_queue_sync(queue);
    CHECK(pinned->b[0] == 0.5 && pinned->b[1] == 0.25 && pinned->info == 0);
  }
}

// The first call of a precision reads and writes the kernel cache, which are cancellation points.
static void *factor_with_pending_cancellation(void *info) {
  float a[] = {2, 1, 1, 2}, *da;
  Int ipiv[2];
  CHECK(pthread_cancel(pthread_self()) == 0 && magma_smalloc(&da, 4) == 0);
  magma_ssetmatrix(2, 2, a, 2, da, 2, queue);
  magma_sgetrf_gpu(2, 2, da, 2, ipiv, info);
  magma_free(da);
  pthread_testcancel();
  return NULL;
}

static void test_cancellation_is_deferred(void) {
  pthread_t thread;
  void *result;
  Int info = -1;
  CHECK(pthread_create(&thread, NULL, factor_with_pending_cancellation, &info) == 0);
  CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && info == 0);
}

int main(void) {
  if (magma_init() != 0 || magma_getdevice_arch() == 0) return 77;
  void *stream, *managed;
  CHECK(driver = dlopen("libcuda.so.1", RTLD_LAZY));
  magma_setdevice(0);
  CALL_DRIVER("cuStreamCreateWithPriority", (void **, unsigned, int), &stream, NON_BLOCKING, 0);
  magma_queue_create_from_cuda(0, stream, NULL, NULL, &queue);
  CHECK(magma_malloc_pinned((void **)&pinned, sizeof *pinned) == 0);
  // The first capture also loads and checks the kernels.
  EACH(Int, n, 4, MAX_ORDER) test_capture(stream, n), test_routines_wait(n), test_capture(stream, n);

  CALL_DRIVER("cuMemAllocManaged", (void **, size_t, unsigned), &managed, 64, ATTACH_GLOBAL);
  CHECK(magma_is_devptr(managed) == 0);
  test_cancellation_is_deferred();
}
