// Batched getrf and getrs for m, n <= 32. An item has a group of N lanes, each with one row in
// registers, so it is read once and written once, with no barrier and no shared memory.

namespace lu {

// Calls `task(index)` on all groups of a warp at once, also for indices beyond the count.
template <unsigned N, class Task>
__device__ __forceinline__ void for_each_lane_group(Index count, Task task) {
    const Index stride = Index(gridDim.x) * (blockDim.x / N);
    for (Index first = (Index(blockIdx.x) * warps() + warp()) * (WARP_SIZE / N); first < count;
         first += stride)
        task(first + lane() / N);
}

template <unsigned N, class T>
__device__ __noinline__ unsigned find_max_in_groups(bool is_candidate, T entry, unsigned position,
                                                    unsigned k) {
    return find_max_exact_key<N>(is_candidate ? ExactKey::from_entry(entry, position, k)
                                              : ExactKey{});
}

template <class T, unsigned N>
__device__ void factor_in_group(const BatchArgs &batch, Index index) {
    const bool is_present = is_selected(batch, index);
    const BatchItem<T> item(batch, index, is_present);
    const unsigned row = lane() % N, own_steps = min(item.rows, item.cols);
    const unsigned steps = warp_max(own_steps), cols = warp_max(item.cols);
    bool is_active = row < item.rows;
    unsigned position = row, pivot = 0, first_zero_pivot = 0;
    T x[N];
    item.a.load_row(row, is_active ? item.cols : 0, x);
#pragma unroll
    for (unsigned k = 0; k < N; k++) {
        if (k >= steps) break;
        const bool is_candidate = is_active && (batch.ipiv_array || position == k);
        unsigned winner_mask = find_max_key<T, N>(is_candidate ? get_key(x[k]) : row);
        if (unlikely(!winner_mask))
            winner_mask = find_max_in_groups<N>(is_candidate, x[k], position, k);
        const unsigned winner = find_first_in_group<N>(winner_mask) - 1;
        const unsigned pivot_position = shuffle<N>(position, winner);
        const T diagonal = shuffle<N>(x[k], winner);
        if (row == k) pivot = pivot_position;
        position = apply_swap(position, k, pivot_position);
        is_active &= row != winner;
        if (has_safe_reciprocal<T>(get_key(diagonal))) {
            if (is_active) x[k] = multiply(x[k], reciprocal(diagonal));
        } else if (k < own_steps) {
            if (magnitude(diagonal) == 0 && !first_zero_pivot) first_zero_pivot = k + 1;
            if (is_active) x[k] = multiplier(x[k], diagonal);
        }
#pragma unroll
        for (unsigned j = k + 1; j < N; j++) {
            if (j % 4 == 0 && j >= cols) break;
            const T u = shuffle<N>(x[j], winner);
            if (is_active) x[j] = neg_mul_add_unfused(x[j], x[k], u);
        }
    }
    item.a.store_row(position, row < item.rows ? item.cols : 0, x);
    if (row < own_steps) item.set_pivot(batch, row, pivot);
    if (is_present && row == 0)
        set_info(batch, index, item.arg_error ? item.arg_error : first_zero_pivot);
}

// A lane holds a row of op(A), and one entry of a right-hand side at a time.
template <class T, unsigned N>
__device__ void solve_in_group(const BatchArgs &batch, Index task_index) {
    const Index index = batch.parts == 1 ? task_index : task_index / batch.parts;
    const unsigned row = lane() % N, part = task_index - index * batch.parts;
    const bool is_present = is_selected(batch, index),
               is_no_trans = batch.op == Transposition::NoTrans;
    const BatchItem<T> item(batch, index, is_present);
    const int code = item.template get_solve_info<N>(batch, index);
    if (is_present && row == 0 && part == 0 && batch.kind != BatchKind::Gesv)
        set_info(batch, index, code);
    const bool mine = row < item.rows && !code;
    const unsigned order = warp_max(item.rows), nrhs = warp_max(item.nrhs);
    const View<T> a = item.get_op_a(batch.op);
    T x[N];
    a.load_row(row, mine ? item.rows : 0, x);
    const Divisor<T> diagonal = Divisor<T>::from_entry(mine ? a.get(row, row) : number<T>(1));
    // Row `source` of B is this lane's row of P B.
    const unsigned pivot = mine ? item.get_pivot(batch, row) : row;
    unsigned source = row;
    for (unsigned k = order; k-- > 0;) source = apply_swap(source, k, shuffle<N>(pivot, k));

    for (unsigned first = 0; first < nrhs; first += batch.parts) {
        const unsigned j = first + part;
        const bool is_stored = mine && j < item.nrhs;
        T y = batch.kind == BatchKind::Getri ? number<T>(source == j)
              : is_stored                    ? item.b(is_no_trans ? source : row, j)
                                             : T{};
#pragma unroll
        for (unsigned k = 0; k < N; k++) {
            if (k >= order) break;
            if (row == k && !is_no_trans) y = diagonal.divided(y);
            const T known = shuffle<N>(y, k);
            if (row > k) y = neg_mul_add(y, x[k], known);
        }
#pragma unroll
        for (unsigned k = N - 1; k < N; k--) {
            if (k >= order) continue;
            if (row == k && is_no_trans) y = diagonal.divided(y);
            const T known = shuffle<N>(y, k);
            if (row < k) y = neg_mul_add(y, x[k], known);
        }
        // The other lanes have read this column by now.
        __syncwarp();
        if (is_stored) item.b(is_no_trans ? row : source, j) = y;
    }
}

template <class T, unsigned N>
__device__ __forceinline__ void factor_small(const BatchArgs &batch) {
    for_each_lane_group<N>(batch.count, [&](Index k) { factor_in_group<T, N>(batch, k); });
}

template <class T, unsigned N> __device__ __forceinline__ void solve_small(const BatchArgs &batch) {
    for_each_lane_group<N>(batch.count * batch.parts,
                           [&](Index task_index) { solve_in_group<T, N>(batch, task_index); });
}

} // namespace lu
