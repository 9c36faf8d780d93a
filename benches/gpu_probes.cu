// Measures the hardware figures that the GPU routes depend on: copy rates, the rate and the error
// of split FP16 products, and the latency of an exchange between thread blocks. scripts/gpu-check
// runs it.
#include <chrono>
#include <cmath>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <random>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    if (int status = int(call)) std::fprintf(stderr, "%s: status %d\n", #call, status), std::exit(1)

// The best of three warm runs, in seconds.
template <class Work> double time_best_run(Work work) {
    double best = INFINITY;
    for (int run = 0; run < 4; run++) {
        const auto start = std::chrono::steady_clock::now();
        work();
        CHECK(cudaDeviceSynchronize());
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        if (run > 0) best = std::fmin(best, time.count());
    }
    return best;
}

template <class T> struct DeviceBuffer {
    T *data;
    explicit DeviceBuffer(size_t count) { CHECK(cudaMalloc(&data, count * sizeof(T))); }
    explicit DeviceBuffer(const std::vector<T> &from) : DeviceBuffer(from.size()) {
        CHECK(cudaMemcpy(data, from.data(), from.size() * sizeof(T), cudaMemcpyDefault));
    }
    ~DeviceBuffer() { cudaFree(data); }
};

void time_copies() {
    const size_t bytes = size_t(1) << 30;
    std::vector<char> pageable(bytes, 1);
    DeviceBuffer<char> device(bytes);
    char *pinned;
    auto report = [=](const char *label, auto work) {
        std::printf("%-28s %6.1f GB/s\n", label, bytes / time_best_run(work) / 1e9);
    };
    report("page-locking and freeing", [&] {
        CHECK(cudaMallocHost(&pinned, bytes));
        CHECK(cudaFreeHost(pinned));
    });
    CHECK(cudaMallocHost(&pinned, bytes));
    auto copy = [=](char *to, char *from) {
        return [=] { CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); };
    };
    report("pageable to device", copy(device.data, pageable.data()));
    report("device to pageable", copy(pageable.data(), device.data));
    report("pinned to device", copy(device.data, pinned));
    report("device to pinned", copy(pinned, device.data));
    for (size_t count = 1; count <= 16; count *= 2) {
        std::printf("%2zu threads: ", count);
        report("pageable to pinned", [&] {
            std::vector<std::thread> threads;
            for (size_t offset = 0; offset < bytes; offset += bytes / count)
                threads.emplace_back([&, offset] {
                    std::memcpy(pinned + offset, &pageable[offset], bytes / count);
                });
            for (std::thread &thread : threads) thread.join();
        });
    }
    CHECK(cudaFreeHost(pinned));
}

// C += A' B for k x n matrices, in FP32 and as [low high high]' [high; low; high] in FP16.
void time_split_gemm(cublasHandle_t handle, int k, float min_entry) {
    const int n = 16384, samples = 256;
    std::mt19937 random(1);
    std::uniform_real_distribution<float> uniform(min_entry * 1024, 1024);
    std::vector<float> x(size_t(k) * n);
    std::vector<__half> left(3 * x.size()), right(3 * x.size());
    for (size_t offset = 0; offset < x.size(); offset++) {
        x[offset] = uniform(random);
        const __half high = __float2half(x[offset]),
                     low = __float2half(x[offset] - __half2float(high));
        const size_t first = offset / k * 3 * k + offset % k;
        left[first] = right[first + k] = low;
        left[first + k] = left[first + 2 * k] = right[first] = right[first + 2 * k] = high;
    }
    DeviceBuffer<float> fp32(x), c(size_t(n) * n);
    DeviceBuffer<__half> a(left), b(right);
    for (bool split : {false, true}) {
        auto multiply = [&](float beta) {
            const float one = 1;
            const cudaDataType type = split ? CUDA_R_16F : CUDA_R_32F;
            const int inner_dim = split ? 3 * k : k;
            CHECK(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, inner_dim, &one,
                               split ? (void *)a.data : fp32.data, type, inner_dim,
                               split ? (void *)b.data : fp32.data, type, inner_dim, &beta, c.data,
                               CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        };
        multiply(0);
        float column[samples];
        CHECK(cudaMemcpy(column, c.data, sizeof column, cudaMemcpyDefault));
        double max_error = 0;
        for (int i = 0; i < samples; i++) {
            double exact = 0, bound = 0;
            for (int l = 0; l < k; l++) {
                const double term = double(x[l + size_t(i) * k]) * x[l];
                exact += term, bound += std::fabs(term);
            }
            max_error = std::fmax(max_error, std::fabs(column[i] - exact) / bound / 0x1p-23);
        }
        const double rate = 2.0 * n * n * k / time_best_run([&] { multiply(1); }) / 1e12;
        std::printf("%-8s k = %4d, entries from %2.0f: %6.1f TFLOP/s, error %5.1f eps\n",
                    split ? "3 x FP16" : "FP32", k, min_entry, rate, max_error);
    }
}

constexpr int ROUNDS = 10000;

// Each block publishes a value and reads its neighbour's, as in a pivot search.
__global__ void exchange_in_cluster(int *result) {
#if __CUDA_ARCH__ >= 900
    __shared__ int published[2];
    auto cluster = cooperative_groups::this_cluster();
    int value = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (threadIdx.x == 0) published[round % 2] = value + 1;
        cluster.sync();
        value = cluster.map_shared_rank(published, (blockIdx.x + 1) % gridDim.x)[round % 2];
    }
    cluster.sync();
    *result = value;
#endif
}

__global__ void exchange_in_grid(volatile int *published) {
    int value = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (threadIdx.x == 0) published[2 * blockIdx.x + round % 2] = value + 1;
        cooperative_groups::this_grid().sync();
        value = published[2 * ((blockIdx.x + 1) % gridDim.x) + round % 2];
    }
}

template <class Kernel>
void time_exchange(const char *label, Kernel kernel, int blocks, cudaLaunchAttribute attribute) {
    DeviceBuffer<int> scratch(2 * blocks);
    const cudaLaunchConfig_t launch = {dim3(blocks), dim3(256), 0, nullptr, &attribute, 1};
    const double time =
        time_best_run([&] { CHECK(cudaLaunchKernelEx(&launch, kernel, scratch.data)); });
    std::printf("exchange in a %s of %3d blocks: %.2f us\n", label, blocks, 1e6 * time / ROUNDS);
}

int main() {
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    std::printf("%s\n", gpu.name);
    time_copies();

    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    for (int k : {512, 1024})
        for (float min_entry : {-1.0f, 0.0f}) time_split_gemm(handle, k, min_entry);

    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    for (int blocks : {8, 32, gpu.multiProcessorCount})
        time_exchange("grid", exchange_in_grid, blocks, attribute);
    if (gpu.major < 9) return 0;
    CHECK(cudaFuncSetAttribute(exchange_in_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed,
                               1));
    attribute.id = cudaLaunchAttributeClusterDimension;
    for (unsigned blocks : {2, 8, 16}) {
        attribute.val.clusterDim = {blocks, 1, 1};
        time_exchange("cluster", exchange_in_cluster, blocks, attribute);
    }
}
