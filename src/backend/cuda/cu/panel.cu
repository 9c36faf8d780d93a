// Kernels that factor a column-major panel of up to 512 columns and apply it to other columns. They
// communicate through the panel's metadata in device memory, so the host does not wait.

namespace lu {

__device__ inline PivotStep *get_steps(const PanelArgs &panel) {
    return global_ptr<PivotStep>(panel.metadata + sizeof(PanelHeader), panel.width);
}

template <class T, class BlockGroup>
__device__ __forceinline__ void factor_panel(BlockGroup blocks, const PanelArgs &panel,
                                             bool pivoting) {
    const unsigned width = panel.width;
    const View<T> a = View<T>::from_address(panel.l, panel.rows, width, panel.ldl);
    PivotStep *steps = get_steps(panel);
    Factorization<T, BlockGroup> lu = {blocks, a, unsigned(panel.rows), width, pivoting};
    lu.factor([=](unsigned k, unsigned row) { steps[k].pivot = row; });

    if (blocks.rank > 0) return;
    if (threadIdx.x == 0) at<PanelHeader>(panel.metadata, 0) = {lu.first_zero_pivot, {}};
    unsigned *pivots = (unsigned *)&blocks.shared;
    for (unsigned k = threadIdx.x; k < width; k += blockDim.x) pivots[k] = steps[k].pivot;
    __syncthreads();
    for (unsigned k = threadIdx.x; k < width; k += blockDim.x) {
        PivotStep step = {pivots[k], {k, pivots[k]}, pivots[k] >= width};
#pragma unroll 8
        for (unsigned t = width; t-- > 0;) {
            for (unsigned &row : step.sources) row = apply_swap(row, t, pivots[t]);
            if (t > k && pivots[t] == step.pivot) step.writes_pivot_row = false;
        }
        steps[k] = step;
    }
}

// The step of this thread, in a block with one thread for each column of the panel.
__device__ inline PivotStep load_step(Address metadata, unsigned width) {
    const unsigned k = threadIdx.x;
    return k < width ? at<PivotStep>(metadata + sizeof(PanelHeader), k)
                     : PivotStep{k, {k, k}, false};
}

// All of a panel's swaps at once, on up to G columns.
template <unsigned G, class T> __device__ void move_rows(PivotStep step, View<T> a, unsigned cols) {
    const unsigned count[2] = {step.sources[0] != threadIdx.x ? cols : 0,
                               step.writes_pivot_row ? cols : 0};
    T saved[2][G];
    a.load_row(step.sources[0], count[0], saved[0]);
    a.load_row(step.sources[1], count[1], saved[1]);
    __syncthreads();
    a.store_row(threadIdx.x, count[0], saved[0]);
    a.store_row(step.pivot, count[1], saved[1]);
}

template <class T> __device__ void permute_rows(const PanelArgs &panel) {
    constexpr unsigned G = PERMUTE_COLUMNS;
    const View<T> a = View<T>::from_address(panel.a, panel.rows, panel.cols, panel.lda);
    const PivotStep step = load_step(panel.metadata, panel.width);
    for (unsigned j = blockIdx.x * G; j < panel.cols; j += gridDim.x * G)
        move_rows<G>(step, a.offset_by(0, j), panel.cols - j);
}

// Applies to each column of L the swaps of all later panels, whose metadata is contiguous. The
// column stays in cache meanwhile.
template <class T> __device__ void permute_l(const PanelArgs &panel) {
    const unsigned width = panel.width, cols = panel.cols;
    const View<T> a = View<T>::from_address(panel.a, panel.rows, cols, panel.lda);
    const auto load_step_at = [&](unsigned start) {
        const Address metadata =
            panel.metadata + start / width * sizeof(PanelHeader) + start * sizeof(PivotStep);
        return load_step(metadata, start < cols ? min(width, cols - start) : 0);
    };
    for (unsigned j = blockIdx.x; j < cols; j += gridDim.x) {
        unsigned start = (j / width + 1) * width;
        for (PivotStep next = load_step_at(start); start < cols; start += width) {
            const PivotStep step = next;
            next = load_step_at(start + width);
            move_rows<1>(step, a.offset_by(start, j), 1);
            __syncthreads();
        }
    }
}

// U12 = inv(L11) A12.
template <class T> __device__ void solve_unit_lower(const PanelArgs &panel) {
    const unsigned width = panel.width, cols = panel.cols;
    const View<T> l = View<T>::from_address(panel.l, width, width, panel.ldl);
    const View<T> a = View<T>::from_address(panel.a, width, cols, panel.lda);
    const unsigned chunk_width = min(TRSM_COLUMNS, ceil_div(cols, gridDim.x));
    for (unsigned j = blockIdx.x * chunk_width; j < cols; j += gridDim.x * chunk_width)
        get_shared_storage<Tile<T>>().template substitute<ROWS_PER_THREAD>(
            l, width, true, a.offset_by(0, j), min(chunk_width, cols - j));
}

template <class T> __device__ __forceinline__ void panel_cluster(const PanelFactorArgs &args) {
    factor_panel<T>(Cluster<T>(gridDim.x), args.panel, args.pivoting);
}

template <class T> __device__ __forceinline__ void panel_grid(const PanelFactorArgs &args) {
    FlaggedSlot<T> *offers =
        global_ptr<FlaggedSlot<T>>(args.exchange_buffer + COUNTER_BYTES, 2 * gridDim.x);
    static_assert(sizeof(FlaggedSlot<T>) <= SLOT_BYTES);
    factor_panel<T>(Grid<T>{global_ptr<unsigned>(args.exchange_buffer, 1), offers}, args.panel,
                    args.pivoting);
}

} // namespace lu
