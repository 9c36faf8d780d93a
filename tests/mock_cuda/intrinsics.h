// NVRTC's built-ins and primitives.cuh, for kernels that run on fibers.
#pragma once

#include "fibers.h"
#include "half.h"

#include <cmath>

#define __device__
#define __forceinline__
#define __noinline__
#define __global__

namespace {

using std::ilogb, std::ldexp;

void __syncthreads() { stop(Stop::AT_BARRIER); }

void __syncwarp() { stop(Stop::IN_WARP); }

void spin_pause() { stop(Stop::WAITING); }

void __threadfence() {}

void atomicAdd(unsigned *counter, unsigned value) { *counter += value; }

void atomicMax(int *largest, int value) { *largest = std::max(*largest, value); }

template <class To, class From> To bits_of(From value) {
    To bits = {};
    return std::memcpy(&bits, &value, std::min(sizeof bits, sizeof value)), bits;
}

long long __double_as_longlong(double x) { return bits_of<long long>(x); }

unsigned __float_as_uint(float x) { return bits_of<unsigned>(x); }

float __fmul_rn(float x, float y) { return x * y; }

double __dmul_rn(double x, double y) { return x * y; }

int __ffs(unsigned bits) { return __builtin_ffs(bits); }

int __clz(unsigned bits) { return __builtin_clz(bits); }

int __popc(unsigned bits) { return __builtin_popcount(bits); }

// Every lane of the warp contributes a value. Returns the warp, and the set that has them.
std::pair<const Warp &, unsigned> exchange_in_warp(unsigned mask, uint64_t value) {
    REQUIRE(mask == ~0u);
    Warp &warp = block->warps[threadIdx.x / LANES];
    const unsigned set = warp.round_count % 2, lane = threadIdx.x % LANES;
    if (lane == 0) warp.ballots[set] = warp.maxima[set] = 0;
    warp.values[set][lane] = value;
    warp.ballots[set] |= unsigned(value != 0) << lane;
    warp.maxima[set] = std::max(warp.maxima[set], unsigned(value));
    __syncwarp();
    return {warp, set};
}

template <class T> T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width) {
    const auto [warp, set] = exchange_in_warp(mask, bits_of<uint64_t>(value));
    return bits_of<T>(warp.values[set][threadIdx.x % LANES / width * width + source % width]);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
    return __shfl_sync(mask, value, threadIdx.x ^ distance, LANES);
}

unsigned __ballot_sync(unsigned mask, bool vote) {
    const auto [warp, set] = exchange_in_warp(mask, vote);
    return warp.ballots[set];
}

unsigned warp_max(unsigned value) {
    const auto [warp, set] = exchange_in_warp(~0u, value);
    return warp.maxima[set];
}

template <class R> R fast_reciprocal(R y) { return 1 / y; }

unsigned uniform_warp() { return threadIdx.x / LANES; }

template <class S> S &get_shared_storage() {
    REQUIRE(sizeof(S) <= block->shared.size());
    return *(S *)block->shared.data();
}

template <class X> X *global_ptr(unsigned long long address, long long entries) {
    REQUIRE(entries == 0 || address % alignof(X) == 0);
    return entries ? (X *)resolve((X *)address, entries * sizeof(X)) : nullptr;
}

void cluster_barrier() {
    REQUIRE(is_cluster);
    __syncthreads();
    if (threadIdx.x == 0) cluster_arrivals++, block->cluster_barriers++;
    while (cluster_arrivals < block->cluster_barriers * team.size()) spin_pause();
    __syncthreads();
}

struct alignas(16) Packet {
    unsigned word[4];
};

// As PTX's mbarrier: a round ends when its one `expect` and all the bytes have come, in any order.
struct TransactionBarrier {
    int missing_bytes;
    unsigned short rounds, expected;

    void open() { *this = {}; }

    void count(int bytes) {
        REQUIRE(is_cluster && expected <= 1);
        if ((missing_bytes += bytes) == 0 && expected) rounds++, expected = 0;
    }

    void expect(unsigned bytes) { expected++, count(bytes); }

    void send(unsigned rank, Packet *to, Packet packet) {
        require(team.size() > 1, "st.async in a cluster of one block");
        const ptrdiff_t away = team.at(rank).shared.data() - block->shared.data();
        REQUIRE(!team[rank].finished && size_t((char *)to - block->shared.data()) < 48 << 10);
        *(Packet *)((char *)to + away) = packet;
        ((TransactionBarrier *)((char *)this + away))->count(-int(sizeof packet));
    }

    void wait(unsigned round) {
        __syncwarp();
        while (rounds % 2 == round % 2) spin_pause();
    }
};

} // namespace
