// The GPU operations that NVRTC has no built-in for. The mock driver replaces this file to run the
// kernels on a CPU.

typedef int int32_t;
typedef unsigned uint32_t;

// The block's one instance of S.
template <class S> __device__ S &get_shared_storage() {
    __shared__ S storage;
    return storage;
}

// Called in each iteration of a loop that waits for another block.
__device__ inline void spin_pause() {}

// The largest value among the warp's lanes, which all call it.
__device__ inline unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(~0u, value);
#else
    for (int distance = 16; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(~0u, value, distance));
    return value;
#endif
}

// 1 / y with no branch, for y far from underflow and overflow: an estimate and Newton steps.
__device__ inline float fast_reciprocal(float y) {
    float x;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(y));
    return fmaf(x, fmaf(-x, y, 1), x);
}

__device__ inline double fast_reciprocal(double y) {
    double x;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(x) : "d"(y));
    const double error = fma(-x, y, 1.0);
    x = fma(x, fma(error, error, error), x);
    return fma(x, fma(-x, y, 1.0), x);
}

// The index of this thread's warp. A shuffle tells the compiler that it is warp-uniform.
__device__ inline unsigned uniform_warp() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// A pointer to global memory. The mock driver checks the second argument, the entry count.
template <class X> __device__ X *global_ptr(unsigned long long address, long long) {
    return (X *)__cvta_global_to_generic(address);
}

// A GPU without clusters is never given a kernel that needs them.
#if __CUDA_ARCH__ >= 900
#define IN_CLUSTER(...) asm volatile(__VA_ARGS__)
#else
#define IN_CLUSTER(...) __trap()
#endif

// Waits for all threads of the cluster, and sees what they wrote.
__device__ inline void cluster_barrier() {
    IN_CLUSTER("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" :: : "memory");
}

struct alignas(16) Packet {
    unsigned word[4];
};

// PTX's mbarrier: counts the bytes that the cluster sends to this block's shared memory in each
// round. Unlike `cluster_barrier`, it does not wait for writes to global memory.
struct TransactionBarrier {
    unsigned long long barrier;

    static __device__ unsigned offset(const void *shared) {
        return __cvta_generic_to_shared(shared);
    }

    // For one thread. A cluster barrier must come between this and the first round.
    __device__ void open() {
        IN_CLUSTER(
            "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" : : "r"(
                offset(this)) : "memory");
    }

    // For one thread, once a round.
    __device__ void expect(unsigned bytes) {
        IN_CLUSTER("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(offset(this)),
                   "r"(bytes) : "memory");
    }

    // Writes `packet` at the offset of `to` in `block`, and signals that block's barrier.
    __device__ void send(unsigned block, Packet *to, Packet packet) {
        IN_CLUSTER("{ .reg .b32 to, box;"
                   "mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 box, %1, %2;"
                   "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                   " [to], {%3, %4, %5, %6}, [box]; }" : : "r"(offset(to)),
                   "r"(offset(this)), "r"(block), "r"(packet.word[0]), "r"(packet.word[1]),
                   "r"(packet.word[2]), "r"(packet.word[3]) : "memory");
    }

    // For whole warps, which then see what the other blocks sent. Rounds count from 0.
    __device__ void wait(unsigned round) {
        for (unsigned done = 0; !done;)
            IN_CLUSTER("{ .reg .pred done;"
                       "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%1], %2;"
                       "selp.u32 %0, 1, 0, done; }" : "=r"(done) : "r"(offset(this)),
                       "r"(round % 2) : "memory");
    }
};

// To the bits of the nearest FP16 number, and back.
__device__ inline unsigned short to_half(float x) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
    return half;
}

__device__ inline float from_half(unsigned short half) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
    return x;
}
