// Calls after the first allocate nothing and create no stream, event or handle. The test counts the
// C library's allocations, or the calls of the mock CUDA libraries. It is skipped on a real GPU.
#define _GNU_SOURCE
#include "support.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static void *count_allocation(void *block) {
  allocations++;
  return block;
}

void *malloc(size_t bytes) { return count_allocation(__libc_malloc(bytes)); }
void *calloc(size_t count, size_t bytes) { return count_allocation(__libc_calloc(count, bytes)); }
void *realloc(void *block, size_t bytes) { return count_allocation(__libc_realloc(block, bytes)); }
int posix_memalign(void **block, size_t alignment, size_t bytes) {
  return !(*block = count_allocation(__libc_memalign(alignment, bytes)));
}

static long (*mock_calls)(const char *);

static long count_mock_calls(const char *const names[]) {
  return *names ? mock_calls(*names) + count_mock_calls(names + 1) : 0;
}

static long count_creations(void) {
  const char *const creators[] = {"cuMemAlloc_v2", "cuMemHostAlloc",  "cuStreamCreateWithPriority",
                                  "cuEventCreate", "cublasCreate_v2", NULL};
  return mock_calls ? count_mock_calls(creators) : allocations;
}

static void test_single(Int n) {
  Matrix input = make_random_matrix(n, n), a = clone_matrix(input), b = make_random_matrix(n, 64);
  Int *ipiv = allocate_integers(n), info, zero_bytes = 0;
  for (int iteration = 0; iteration < 3; iteration++) {
    const long before = count_creations();
    MAGMA(copymatrix)(n, n, input.device, a.ld, a.device, a.ld, queue);
    CHECK(MAGMA(getrf_gpu)(n, n, a.device, a.ld, ipiv, &info) == 0);
    CHECK(MAGMA(getrs_gpu)(MagmaTrans, n, 2, a.device, a.ld, ipiv, b.device, b.ld, &info) == 0);
    CHECK(MAGMA(getri_gpu)(n, a.device, a.ld, ipiv, b.device, n * 64, &info) == 0);
    CHECK(MAGMA(gesv_gpu)(n, 1, a.device, a.ld, ipiv, b.device, b.ld, &info) == 0);
    CHECK(MAGMA(getri_expert_gpu_work)(n, a.device, a.ld, ipiv, &info, MagmaNative, NULL,
                                       &zero_bytes, NULL, &zero_bytes, &queue) == 0);
    CHECK(MAGMA(gesv)(n, 1, a.host, a.ld, ipiv, b.host, b.ld, &info) == 0);
    CHECK(iteration == 0 || count_creations() == before);
  }
}

static void test_batched(Int n, Int count) {
  Matrix a = make_random_matrix(n, n * count), b = clone_matrix(a);
  T **as, **bs;
  Int *ipiv, **ipiv_array, *info, *sizes, *lds;
  CHECK(magma_imalloc_pinned(&sizes, count) == 0 && magma_imalloc_pinned(&lds, count) == 0);
  for (Int k = 0; k < count; k++) sizes[k] = k % (n + 1), lds[k] = a.ld;
  CHECK(magma_malloc((void **)&as, count * sizeof *as) == 0 &&
        magma_imalloc(&ipiv, n * count) == 0);
  CHECK(magma_malloc((void **)&bs, count * sizeof *bs) == 0 && magma_imalloc(&info, count) == 0);
  CHECK(magma_malloc((void **)&ipiv_array, count * sizeof *ipiv_array) == 0);
  for (int iteration = 0; iteration < 3; iteration++) {
    const long before = count_creations();
    MAGMA(set_pointer)(as, a.device, a.ld, 0, 0, a.ld * n, count, queue);
    MAGMA(set_pointer)(bs, b.device, b.ld, 0, 0, b.ld * n, count, queue);
    magma_iset_pointer(ipiv_array, ipiv, 1, 0, 0, n, count, queue);
    CHECK(MAGMA(getrf_batched)(n, n, as, a.ld, ipiv_array, info, count, queue) == 0);
    CHECK(MAGMA(getrs_batched)(MagmaTrans, n, 1, as, a.ld, ipiv_array, bs, b.ld, count, queue) ==
          0);
    CHECK(MAGMA(getri_outofplace_batched)(n, as, a.ld, ipiv_array, bs, b.ld, info, count, queue) ==
          0);
    CHECK(MAGMA(gesv_batched)(n, 1, bs, b.ld, ipiv_array, as, a.ld, info, count, queue) == 0);
    CHECK(MAGMA(getrf_batched)(n, n - 2, as, a.ld, ipiv_array, info, count, queue) == 0);
    CHECK(MAGMA(getrf_nopiv_batched)(n - 2, n, as, a.ld, info, count, queue) == 0);
    CHECK(MAGMA(gesv_nopiv_batched)(n, 1, bs, b.ld, as, a.ld, info, count, queue) == 0);
    CHECK(MAGMA(getrf_vbatched)(sizes, sizes, as, lds, ipiv_array, info, count, queue) == 0);
    CHECK(MAGMA(getrs_vbatched)('T', sizes, sizes, as, lds, ipiv_array, bs, lds, info, count,
                                queue) == 0);
    CHECK(iteration == 0 || count_creations() == before);
  }
}

// A worker that missed the first round would allocate its workspace in a later one.
static void pin_to_current_cpu(void) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

int main(void) {
  pin_to_current_cpu();
  magma_queue_create(0, &queue);
  void *driver = dlopen("libcuda.so", RTLD_LAZY | RTLD_NOLOAD);
  mock_calls = driver ? (long (*)(const char *))dlsym(driver, "mock_calls") : NULL;
  if (magma_getdevice_arch() > 0 && !mock_calls) return 77;
  const long before = count_creations();
  test_single(4), test_single(256), test_batched(5, 100), test_batched(40, 41);
  CHECK(count_creations() > before);
  magma_queue_destroy(queue);
}
