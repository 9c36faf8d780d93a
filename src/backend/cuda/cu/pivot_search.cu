// Pivot search in a warp, or in each of its groups of LANES lanes. It compares a 32-bit key, the
// high word of |re| + |im|, and falls back to all bits for a tie, an infinity or a NaN.

namespace lu {

// Inactive rows have smaller keys, all distinct so that they cause no tie.
[[maybe_unused]] constexpr unsigned ZERO_KEY = 2048;

template <class T> __device__ constexpr unsigned get_power_key(int exponent) {
    return ZERO_KEY + (sizeof(Real<T>) == 4 ? (exponent + 127) << 23 : (exponent + 1023) << 20);
}

// The key of infinity. Keys from here on do not order their entries.
template <class T>
constexpr unsigned INFINITY_KEY = get_power_key<T>(sizeof(Real<T>) == 4 ? 128 : 1024);

__device__ inline unsigned long long as_integer(float x) {
    return (unsigned long long)__float_as_uint(x) << 32;
}
__device__ inline unsigned long long as_integer(double x) { return __double_as_longlong(x); }

template <class T> __device__ unsigned get_key(T entry) {
    if constexpr (sizeof(T) > sizeof(Real<T>)) return get_key(magnitude(entry));
    else return ZERO_KEY + (unsigned(as_integer(entry) >> 32) & 0x7fffffff);
}

template <class T> __device__ bool has_safe_reciprocal(unsigned key) {
    constexpr unsigned MIN_KEY = get_power_key<T>(-MAX_SAFE_EXPONENT<T>);
    return key - MIN_KEY < get_power_key<T>(MAX_SAFE_EXPONENT<T>) - MIN_KEY;
}

// The highest rank wins, then the smallest position.
struct ExactKey {
    unsigned long long rank = 0;
    unsigned position = ~0u;

    // As on the CPU: zero, then NaN, then the numbers by size, then a NaN on the diagonal.
    template <class T>
    static __device__ ExactKey from_entry(T entry, unsigned position, unsigned diagonal) {
        const Real<T> size = magnitude(entry);
        if (size != size) return {position == diagonal ? ~0ull : 2, position};
        return {size == 0 ? 1 : as_integer(size) + 2, position};
    }

    __device__ bool beats(ExactKey other) const {
        return rank > other.rank || (rank == other.rank && position < other.position);
    }
};

// A ballot of each group's winning lane. Several bits are set if a group has no candidate.
template <unsigned LANES> __device__ unsigned find_max_exact_key(ExactKey claim) {
    const unsigned words[] = {unsigned(claim.rank >> 32), unsigned(claim.rank), ~claim.position};
    bool is_winner = true;
    for (const unsigned word : words) is_winner &= word == group_max<LANES>(is_winner ? word : 0);
    return __ballot_sync(~0u, is_winner);
}

// Like `find_max_exact_key` for 32-bit keys. Returns 0 if they do not decide.
template <class T, unsigned LANES> __device__ unsigned find_max_key(unsigned key) {
    const unsigned max_key = group_max<LANES>(key);
    const unsigned ballot = __ballot_sync(~0u, (key == max_key) | (max_key >= INFINITY_KEY<T>));
    return (LANES == WARP_SIZE ? ballot & (ballot - 1) : __popc(ballot) - WARP_SIZE / LANES)
               ? 0
               : ballot;
}

} // namespace lu
