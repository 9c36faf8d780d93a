// laswp, trsm and gemm by one block, on matrices of any size in global memory. All threads make
// each call. The gemm sums a leaf's products before it subtracts them.

namespace lu {

// A thread holds LEAF_WIDTH entries of each of its rows in registers, and updates GROUP_WIDTH
// columns at a time.
template <class T> constexpr unsigned LEAF_WIDTH = sizeof(T) == 16 ? 16 : 32;
template <class T> constexpr unsigned GROUP_WIDTH = sizeof(T) == 16 ? 4 : 8;
template <class T> constexpr unsigned MAX_WARPS = sizeof(T) == 4 ? 16 : 8;

__device__ inline unsigned warp() { return threadIdx.x / WARP_SIZE; }
__device__ inline unsigned warps() { return blockDim.x / WARP_SIZE; }

// This warp's index among the `count` warps that share an operation.
struct WarpRange {
    unsigned index, count;
};

// A matrix view. Other strides than 1 and ld transpose or reverse it.
template <class T> struct View {
    T *first;
    Index row_stride, col_stride;
    bool conjugated = false;

    static __device__ View from_address(Address a, Index rows, Index cols, Index ld) {
        return {global_ptr<T>(a, rows && cols ? (cols - 1) * ld + rows : 0), 1, ld};
    }

    __device__ T &operator()(unsigned i, unsigned j) const {
        return first[i * row_stride + j * col_stride];
    }

    __device__ T get(unsigned i, unsigned j) const {
        return conjugated ? conjugate((*this)(i, j)) : (*this)(i, j);
    }

    __device__ View offset_by(unsigned i, unsigned j) const {
        return {&(*this)(i, j), row_stride, col_stride, conjugated};
    }

    // The first `count` entries of row i, and then zeros.
    template <unsigned N>
    __device__ __forceinline__ void load_row(unsigned i, unsigned count, T (&x)[N]) const {
        const T *entry = &(*this)(i, 0);
#pragma unroll
        for (unsigned j = 0; j < N; j++, entry += col_stride)
            x[j] = j >= count ? T{} : conjugated ? conjugate(*entry) : *entry;
    }

    template <unsigned N>
    __device__ __forceinline__ void store_row(unsigned i, unsigned count, const T (&x)[N]) const {
        T *entry = &(*this)(i, 0);
#pragma unroll
        for (unsigned j = 0; j < N; j++, entry += col_stride)
            if (j < count) *entry = x[j];
    }
};

// The permutation that up to WARP_SIZE swaps amount to. Each lane moves the two rows of one swap.
struct Swaps {
    bool has_swap;
    unsigned to[2], from[2];

    // Row start + t is exchanged with lane t's pivot, for t below `count`.
    __device__ Swaps(unsigned start, unsigned count, unsigned pivot, bool backward)
        : has_swap(lane() < count), to{start + lane(), pivot}, from{start + lane(), pivot} {
        for (unsigned step = 0; step < count; step++) {
            const unsigned t = backward ? step : count - 1 - step;
            const unsigned other = shuffle<WARP_SIZE>(pivot, t);
            for (unsigned &row : from) row = apply_swap(row, start + t, other);
        }
    }

    template <class T>
    __device__ __forceinline__ void apply(View<T> a, unsigned cols, WarpRange warp_range) const {
        constexpr unsigned G = GROUP_WIDTH<T>;
        for (unsigned j = warp_range.index * G; j < cols; j += warp_range.count * G) {
            const View<T> columns = a.offset_by(0, j);
            const unsigned count[2] = {has_swap && to[0] != from[0] ? cols - j : 0,
                                       has_swap && to[1] != from[1] ? cols - j : 0};
            T saved[2][G];
            columns.load_row(from[0], count[0], saved[0]);
            columns.load_row(from[1], count[1], saved[1]);
            __syncwarp();
            columns.store_row(to[0], count[0], saved[0]);
            columns.store_row(to[1], count[1], saved[1]);
        }
        __syncwarp();
    }
};

// A leaf's lower triangle and a chunk of U, by columns, in shared memory. Missing rows are zeros.
template <class T> struct alignas(16) Tile {
    static constexpr unsigned N = LEAF_WIDTH<T>, G = GROUP_WIDTH<T>;
    // The extra 16 bytes put the columns of neighbouring threads in different banks.
    T l[N][N],
        u[MAX_WARPS<T> * G > TRSM_COLUMNS ? MAX_WARPS<T> * G : TRSM_COLUMNS][N + 16 / sizeof(T)];
    Divisor<T> diagonal[N];

    // Each thread takes one row of some columns, and has several loads in flight.
    template <unsigned LD>
    static __device__ __forceinline__ void load_tile(View<T> a, unsigned rows, unsigned cols,
                                                     T (*to)[LD]) {
        const unsigned i = threadIdx.x % N, step = blockDim.x / N;
        for (unsigned j = threadIdx.x / N; j < cols; j += G * step) {
            T saved[G];
#pragma unroll
            for (unsigned g = 0; g < G; g++)
                saved[g] = i < rows && j + g * step < cols ? a.get(i, j + g * step) : T{};
#pragma unroll
            for (unsigned g = 0; g < G; g++)
                if (j + g * step < cols) to[j + g * step][i] = saved[g];
        }
    }

    __device__ __forceinline__ void load_triangle(View<T> a, unsigned order, bool unit) {
        load_tile(a, order, order, l);
        if (const unsigned k = threadIdx.x; !unit && k < order)
            diagonal[k] = Divisor<T>::from_entry(a.get(k, k));
    }

    // Inlined, this would crowd the registers of its caller's other loops.
    __device__ __noinline__ void solve_column(unsigned j, bool unit) {
        T x[N];
#pragma unroll
        for (unsigned i = 0; i < N; i++) x[i] = u[j][i];
#pragma unroll
        for (unsigned k = 0; k < N; k++) {
            if (!unit) x[k] = diagonal[k].divided(x[k]);
            u[j][k] = x[k];
#pragma unroll
            for (unsigned i = k + 1; i < N; i++) x[i] = neg_mul_add(x[i], l[k][i], x[k]);
        }
    }

    // A = inv(L) A for a chunk, with a thread for each column.
    __device__ __forceinline__ void solve(View<T> a, unsigned rows, unsigned cols, bool unit) {
        load_tile(a, rows, cols, u);
        __syncthreads();
        for (unsigned j = threadIdx.x; j < cols; j += blockDim.x) solve_column(j, unit);
        __syncthreads();
        for (unsigned t = threadIdx.x; t < N * cols; t += blockDim.x)
            if (t % N < rows) a(t % N, t / N) = u[t / N][t % N];
        __syncthreads();
    }

    // C -= A B with k <= N, where a thread has R rows. Each warp takes a range of column groups,
    // and prefetches the next group of B.
    template <unsigned R>
    __device__ __forceinline__ void gemm_update(View<T> a, unsigned k, View<T> b, View<T> c,
                                                unsigned rows, unsigned cols,
                                                WarpRange warp_range) {
        const unsigned groups = ceil_div(cols, G), items = ceil_div(rows, R * WARP_SIZE) * groups;
        const unsigned items_per_warp = ceil_div(items, warp_range.count);
        const unsigned end = min(items, (warp_range.index + 1) * items_per_warp);
        const auto group = u + warp() * G;
        for (unsigned item = warp_range.index * items_per_warp; item < end;) {
            const unsigned i = item / groups * R * WARP_SIZE + lane(), first = item % groups * G;
            const unsigned last = min(cols, first + min(groups, end - item) * G);
            item += ceil_div(last - first, G);
            T x[R][N], next_b[G];
            const auto count_in_row = [&](unsigned r, unsigned count) {
                return i + r * WARP_SIZE < rows ? count : 0;
            };
            const auto fetch_group = [&](unsigned j, unsigned count) {
                b.offset_by(0, j).load_row(lane(), lane() < k ? count : 0, next_b);
            };
            fetch_group(first, last - first);
#pragma unroll
            for (unsigned r = 0; r < R; r++)
                a.load_row(i + r * WARP_SIZE, count_in_row(r, k), x[r]);
            for (unsigned j = first; j < last; j += G) {
                T sum[R][G] = {};
                __syncwarp();
#pragma unroll
                for (unsigned g = 0; g < G; g++)
                    if (lane() < N) group[g][lane()] = next_b[g];
                __syncwarp();
#pragma unroll
                for (unsigned t = 0; t < N * G; t++)
                    for (unsigned r = 0; r < R; r++)
                        sum[r][t % G] =
                            neg_mul_add(sum[r][t % G], x[r][t / G], group[t % G][t / G]);
                if (j + G < last) fetch_group(j + G, last - j - G);
#pragma unroll
                for (unsigned r = 0; r < R; r++) {
                    T y[G];
                    c.offset_by(0, j).load_row(i + r * WARP_SIZE, count_in_row(r, last - j), y);
                    for (unsigned g = 0; g < G; g++) y[g] = add(y[g], sum[r][g]);
                    c.offset_by(0, j).store_row(i + r * WARP_SIZE, count_in_row(r, last - j), y);
                }
            }
        }
    }

    // B = inv(A) B, for a lower triangle of any order and a chunk of columns.
    template <unsigned R>
    __device__ __forceinline__ void substitute(View<T> a, unsigned order, bool unit, View<T> b,
                                               unsigned cols) {
        for (unsigned start = 0; start < order; start += N) {
            const unsigned end = min(order, start + N);
            load_triangle(a.offset_by(start, start), end - start, unit);
            solve(b.offset_by(start, 0), end - start, cols, unit);
            gemm_update<R>(a.offset_by(end, start), N, b.offset_by(start, 0), b.offset_by(end, 0),
                           order - end, cols, {warp(), warps()});
            __syncthreads();
        }
    }
};

} // namespace lu
