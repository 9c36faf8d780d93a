// The items of a batch. The kernels check their arguments, since the host cannot read the arrays.

namespace lu {

__device__ inline Index get_size(const BatchArgs &batch, const SizeArg &size, Index k) {
    return size.array ? load(size.array, k, batch.is_ilp64) : size.uniform;
}

// Whether this launch is to process item k.
__device__ inline bool is_selected(const BatchArgs &batch, Index k) {
    if (k >= batch.count || (batch.needs_fallback && !at<int>(batch.needs_fallback, k)))
        return false;
    const Index rows = get_size(batch, batch.a.rows, k), cols = get_size(batch, batch.a.cols, k);
    const Index size = max(Index(0), max(rows, cols));
    return batch.min_size <= size && size <= batch.max_size;
}

__device__ inline void set_info(const BatchArgs &batch, Index k, int code) {
    if (batch.info) store(batch.info, k, batch.is_ilp64, code);
}

// Calls `task(k)` for the items of this block's group. A warp tests 32 at once, since a launch may
// select few of them.
template <class Task>
__device__ __forceinline__ void for_each_selected(const BatchArgs &batch, Task task) {
    const Index groups = gridDim.x / unsigned(batch.parts);
    for (Index first = blockIdx.x / unsigned(batch.parts); first < batch.count;
         first += WARP_SIZE * groups)
        for (unsigned mask = __ballot_sync(~0u, is_selected(batch, first + lane() * groups)); mask;
             mask &= mask - 1)
            task(first + (__ffs(mask) - 1) * groups);
}

// An item that is not selected, or that has a bad argument, is empty.
template <class T> struct BatchItem {
    View<T> a = View<T>::from_address(0, 0, 0, 0), b = a;
    unsigned rows = 0, cols = 0, nrhs = 0;
    Address ipiv = 0;
    // Minus the position of its first bad argument.
    int arg_error = 0;

    __device__ __forceinline__ BatchItem(const BatchArgs &batch, Index k, bool is_present = true) {
        if (!is_present) return;
        const Index m = get_size(batch, batch.a.rows, k), n = get_size(batch, batch.a.cols, k);
        const Index r = get_size(batch, batch.b.cols, k);
        const Index lda = get_size(batch, batch.a.ld, k), ldb = get_size(batch, batch.b.ld, k);
        const Address a_address = at<Address>(batch.a.array, k),
                      b_address = at<Address>(batch.b.array, k);
        const Address ipiv_address = batch.ipiv_array ? at<Address>(batch.ipiv_array, k) : 0;
        const auto require = [&](bool condition, Index position) {
            if (!condition && !arg_error) arg_error = -int(position);
        };
        require(m >> 31 == 0, batch.a.rows.position);
        require(n >> 31 == 0, batch.a.cols.position);
        require(r >> 31 == 0, batch.b.cols.position);
        require(lda >= m, batch.a.ld.position);
        require(a_address || !m || !n, batch.a.position);
        require(ldb >= m, batch.b.ld.position);
        require(b_address || !m || !r, batch.b.position);
        require(ipiv_address || !batch.ipiv_array || !m || !n, batch.ipiv_position);
        if (arg_error) return;
        a = View<T>::from_address(a_address, m, n, lda),
        b = View<T>::from_address(b_address, m, r, ldb);
        rows = m, cols = n, nrhs = r, ipiv = ipiv_address;
    }

    // 0-based. A pivot that is out of range gives `rows`.
    __device__ unsigned get_pivot(const BatchArgs &batch, unsigned i) const {
        return ipiv ? min<Address>(load(ipiv, i, batch.is_ilp64) - Address(1), rows) : i;
    }

    __device__ void set_pivot(const BatchArgs &batch, unsigned i, unsigned row) const {
        if (ipiv) store(ipiv, i, batch.is_ilp64, row + 1);
    }

    // The item's `info` before a solve, which runs only if it is 0. LANES lanes call this together.
    template <unsigned LANES> __device__ int get_solve_info(const BatchArgs &batch, Index k) const {
        const auto is_bad = [&](unsigned i) { return get_pivot(batch, i) == rows; };
        const auto is_zero = [&](unsigned i) { return magnitude(a(i, i)) == 0; };
        const unsigned bad = find_first<LANES>(rows, is_bad);
        const unsigned zero = find_first<LANES>(batch.kind == BatchKind::Getri ? rows : 0, is_zero);
        if (batch.kind == BatchKind::Gesv && rows) return load(batch.info, k, batch.is_ilp64);
        return arg_error ? arg_error : bad ? -int(batch.ipiv_position) : zero;
    }

    __device__ View<T> get_op_a(Transposition op) const {
        return op == Transposition::NoTrans
                   ? a
                   : View<T>{a.first, a.col_stride, 1, op == Transposition::ConjTrans};
    }
};

} // namespace lu
