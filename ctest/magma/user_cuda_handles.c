// A program that provides its own CUDA memory, stream and cuBLAS handle. Skipped without a device.
#include "support.h"

#include <dlfcn.h>

static void *driver, *cublas;
#define CALL(library, name, parameters, ...) ((int(*) parameters)dlsym(library, name))(__VA_ARGS__)

enum { N = 12, NON_BLOCKING = 1, DEVICE_SCALARS = 1, TF32 = 3 };

// Memory from the driver's allocator, which gets A by an asynchronous copy on a queue.
static Matrix upload_async(Matrix a, magma_queue_t copy_queue) {
  Matrix lu = clone_matrix(a);
  const size_t bytes = a.ld * a.cols * sizeof(T);
  T *pinned;
  CHECK(CALL(driver, "cuMemAlloc_v2", (T **, size_t), &lu.device, bytes) == 0);
  CHECK(MAGMA(malloc_pinned)(&pinned, a.ld * a.cols) == 0);
  MAGMA(setmatrix_async)(a.ld, a.cols, memcpy(pinned, a.host, bytes), a.ld, lu.device, a.ld,
                         copy_queue);
  return lu;
}

int main(void) {
  void *context, *stream, *handle, *stream_of_handle;
  driver = dlopen("libcuda.so.1", RTLD_LAZY);
  cublas = dlopen("libcublas.so.13", RTLD_LAZY) ?: dlopen("libcublas.so.12", RTLD_LAZY);
  if (!driver || !cublas || CALL(driver, "cuInit", (unsigned), 0) != 0) return 77;
  CHECK(CALL(driver, "cuDevicePrimaryCtxRetain", (void **, int), &context, 0) == 0);
  CHECK(CALL(driver, "cuCtxSetCurrent", (void *), context) == 0);
  CHECK(CALL(driver, "cuStreamCreateWithPriority", (void **, unsigned, int), &stream, NON_BLOCKING,
             0) == 0);
  CHECK(CALL(cublas, "cublasCreate_v2", (void **), &handle) == 0);
  // Modes that would corrupt the results, if Gabbro computed with this handle.
  CHECK(CALL(cublas, "cublasSetPointerMode_v2", (void *, int), handle, DEVICE_SCALARS) == 0);
  CHECK(CALL(cublas, "cublasSetMathMode", (void *, int), handle, TF32) == 0);

  magma_queue_t owned_queue, on_default;
  magma_queue_create(0, &owned_queue);
  magma_queue_create_from_cuda(0, NULL, NULL, NULL, &on_default);
  magma_queue_create_from_cuda(0, stream, handle, NULL, &queue);
  CHECK(magma_queue_get_cuda_stream(queue) == stream &&
        magma_queue_get_cublas_handle(queue) == handle);
  CHECK(magma_queue_get_cuda_stream(owned_queue) && !magma_queue_get_cuda_stream(on_default));
  EACH(magma_queue_t, q, queue, owned_queue, on_default) {
    CHECK(CALL(cublas, "cublasGetStream_v2", (void *, void **), magma_queue_get_cublas_handle(q),
               &stream_of_handle) == 0);
    CHECK(stream_of_handle == magma_queue_get_cuda_stream(q));
  }

  Matrix a = make_random_matrix(N, N), lu;
  Int ipiv[N], info;
  // A routine without a queue comes after the default stream, and after the streams that it orders.
  EACH(magma_queue_t, q, NULL, on_default, owned_queue) {
    lu = upload_async(a, q);
    CHECK(MAGMA(getrf_gpu)(N, N, lu.device, lu.ld, ipiv, &info) == 0);
    check_factors(a, download(lu), ipiv);
    CHECK(magma_free(lu.device) == 0);
  }
  lu = upload_async(a, queue);
  CHECK(MAGMA(getf2_gpu)(N, N, lu.device, lu.ld, ipiv, queue, &info) == 0);
  check_factors(a, download(lu), ipiv);
  Matrix product = make_random_matrix(N, N);
  lu = upload_async(a, queue);
  MAGMA(gemm)('N', 'N', N, N, N, to_scalar(1), lu.device, lu.ld, a.device, a.ld, to_scalar(0),
              product.device, product.ld, queue);
  check_product(MagmaNoTrans, a, MagmaNoTrans, a, 1, download(product));

  // Both forms of getrf wait for the kernel stream.
  magmablasSetKernelStream(queue);
  lu = upload_async(a, queue);
  CHECK(MAGMA(getrf_gpu)(N, N, lu.device, lu.ld, ipiv, &info) == 0);
  check_factors(a, download(lu), ipiv);
  CHECK(MAGMA(malloc_pinned)(&lu.host, lu.ld * N) == 0);
  MAGMA(getmatrix_async)(N, N, a.device, a.ld, lu.host, lu.ld, queue);
  CHECK(MAGMA(getrf)(N, N, lu.host, lu.ld, ipiv, &info) == 0);
  check_factors(a, lu, ipiv);

  // The modes that a program gives a queue's handle end with the queue.
  CHECK(CALL(cublas, "cublasSetMathMode", (void *, int), magma_queue_get_cublas_handle(owned_queue),
             TF32) == 0);
  magma_queue_destroy(owned_queue);
  MAGMA(gemm)('N', 'N', N, N, N, to_scalar(1), a.device, a.ld, a.device, a.ld, to_scalar(0),
              product.device, product.ld, queue);
  check_product(MagmaNoTrans, a, MagmaNoTrans, a, 1, download(product));

  // The queue only borrowed the stream.
  magma_queue_destroy(queue);
  CHECK(magmablasGetQueue() == NULL && CALL(driver, "cuStreamSynchronize", (void *), stream) == 0);
}
