// Batched getrf and getrs for column-major items of any size: one block or cluster for each item.

namespace lu {

template <class T, class BlockGroup>
__device__ __forceinline__ void factor_items(const BatchArgs &batch) {
    BlockGroup blocks(batch.parts);
    for_each_selected(batch, [&](Index k) {
        const BatchItem<T> item(batch, k);
        Factorization<T, BlockGroup> lu = {blocks, item.a, item.rows, item.cols,
                                           batch.ipiv_array != 0};
        lu.factor([&](unsigned i, unsigned row) { item.set_pivot(batch, i, row); });
        if (blocks.rank == 0 && threadIdx.x == 0)
            set_info(batch, k, item.arg_error ? item.arg_error : lu.first_zero_pivot);
    });
}

// B = P B for some of its columns, or the reverse.
template <class T>
__device__ __forceinline__ void permute(const BatchArgs &batch, const BatchItem<T> &item, View<T> b,
                                        unsigned cols, bool backward) {
    const unsigned n = item.rows, rounds = item.ipiv ? ceil_div(n, WARP_SIZE) : 0;
    for (unsigned round = 0; round < rounds && warp() * GROUP_WIDTH<T> < cols; round++) {
        const unsigned start = (backward ? rounds - 1 - round : round) * WARP_SIZE,
                       i = start + lane();
        Swaps(start, min(WARP_SIZE, n - start), i < n ? item.get_pivot(batch, i) : i, backward)
            .apply(b, cols, {warp(), warps()});
    }
}

// The blocks that share an item take chunks of its right-hand sides round-robin.
template <class T> __device__ __forceinline__ void solve_item(const BatchArgs &batch, Index k) {
    const BatchItem<T> item(batch, k);
    const unsigned n = item.rows, part = blockIdx.x % unsigned(batch.parts);
    const int code = item.template get_solve_info<WARP_SIZE>(batch, k);
    if (threadIdx.x == 0 && part == 0 && batch.kind != BatchKind::Gesv) set_info(batch, k, code);
    if (code || n == 0) return;
    const bool is_no_trans = batch.op == Transposition::NoTrans;
    for (Index j = part * TRSM_COLUMNS; j < item.nrhs; j += batch.parts * TRSM_COLUMNS) {
        const unsigned cols = min<Index>(TRSM_COLUMNS, item.nrhs - j);
        View<T> a = item.get_op_a(batch.op), b = item.b.offset_by(0, j);
        for (unsigned c = warp(); c < cols && batch.kind == BatchKind::Getri; c += warps())
            for (unsigned i = lane(); i < n; i += WARP_SIZE) b(i, c) = number<T>(i == j + c);
        __syncthreads();
        if (is_no_trans) permute(batch, item, b, cols, false);
        __syncthreads();
        // With its rows and columns reversed, U is lower triangular. Two reversals restore the
        // views.
#pragma unroll 1
        for (unsigned triangle_index = 0; triangle_index < 2; triangle_index++) {
            get_shared_storage<Tile<T>>().template substitute<1>(
                a, n, is_no_trans == (triangle_index == 0), b, cols);
            a = {&a(n - 1, n - 1), -a.row_stride, -a.col_stride, a.conjugated};
            b = {&b(n - 1, 0), -b.row_stride, b.col_stride};
        }
        if (!is_no_trans) permute(batch, item, b, cols, true);
    }
}

template <class T> __device__ __forceinline__ void factor_in_block(const BatchArgs &batch) {
    factor_items<T, SingleBlock<T>>(batch);
}

template <class T> __device__ __forceinline__ void factor_in_cluster(const BatchArgs &batch) {
    factor_items<T, Cluster<T>>(batch);
}

template <class T> __device__ __forceinline__ void solve_in_block(const BatchArgs &batch) {
    for_each_selected(batch, [&](Index k) { solve_item<T>(batch, k); });
}

} // namespace lu
