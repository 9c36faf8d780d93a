// Collective operations on a warp, or on its groups of LANES lanes. All 32 lanes make each call.

namespace lu {

__device__ inline unsigned lane() { return threadIdx.x % WARP_SIZE; }

// The `value` of lane `source` modulo LANES in the caller's group.
template <unsigned LANES, class X> __device__ X shuffle(X value, unsigned source) {
    return __shfl_sync(~0u, value, source, LANES);
}
template <unsigned LANES, class R> __device__ Complex<R> shuffle(Complex<R> x, unsigned source) {
    return {shuffle<LANES>(x.re, source), shuffle<LANES>(x.im, source)};
}

template <unsigned LANES> __device__ unsigned group_max(unsigned value) {
#pragma unroll
    for (unsigned distance = LANES / 2; distance > 0 && LANES < WARP_SIZE; distance /= 2)
        value = max(value, __shfl_xor_sync(~0u, value, distance));
    return LANES < WARP_SIZE ? value : warp_max(value);
}

// The first lane of the group with a bit in this ballot, counted from 1; or 0.
template <unsigned LANES> __device__ unsigned find_first_in_group(unsigned ballot) {
    return __ffs(ballot >> (lane() / LANES * LANES) & ~0u >> (WARP_SIZE - LANES));
}

// The first i below `count` that passes the test, counted from 1; or 0.
// Only a whole warp can search more than LANES.
template <unsigned LANES, class Test> __device__ unsigned find_first(unsigned count, Test test) {
    for (unsigned start = 0;; start += LANES) {
        const unsigned i = start + lane() % LANES;
        const unsigned found = find_first_in_group<LANES>(__ballot_sync(~0u, i < count && test(i)));
        if (found || start + LANES >= count) return found ? start + found : 0;
    }
}

// The position of `row` after rows `one` and `other` are swapped.
__device__ inline unsigned apply_swap(unsigned row, unsigned one, unsigned other) {
    return row == one ? other : row == other ? one : row;
}

} // namespace lu
