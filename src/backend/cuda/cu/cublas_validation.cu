// Validates cuBLAS's batched LU, which does not document its pivot choice, its division or its
// handling of NaN. cuBLAS factors copies, and solves only with pivots in its safe range. Other
// items are left unchanged and flagged in `needs_fallback` for our kernels.

namespace lu {

struct CublasValidation : ValidationArgs {
    __device__ Index order() const { return batch.a.rows.uniform; }

    template <class T> __device__ Address get_copy_address(Index k) const {
        return scratch + k * order() * order() * sizeof(T);
    }

    template <class T> __device__ bool has_safe_pivots(View<T> factors, unsigned order) const {
        return !find_first<WARP_SIZE>(order, [&](unsigned i) {
            const double abs1 = magnitude(factors(i, i));
            return !(min_pivot <= abs1 && abs1 <= max_pivot);
        });
    }
};

template <class Task> __device__ void for_each_warp(Index count, Task task) {
    for (Index k = Index(blockIdx.x) * warps() + warp(); k < count; k += gridDim.x * warps())
        task(k);
}

// Whether the entry behind a multiplier was as large as its pivot, but for rounding.
template <class T> __device__ bool is_near_tie(T multiplier, T pivot) {
    constexpr Real<T> nearly_one = 1 - (sizeof(Real<T>) == 4 ? 0x1p-21 : 0x1p-50);
    return magnitude(multiply(multiplier, pivot)) >= nearly_one * magnitude(pivot);
}

// Whether a pivot may be only the rounding error of subtracting a multiple of `above` from it.
template <class T> __device__ bool is_cancelled(T pivot, T above) {
    constexpr Real<T> tolerance = sizeof(Real<T>) == 4 ? 0x1p-18 : 0x1p-47;
    return magnitude(pivot) <= tolerance * magnitude(above);
}

// One pass over part of a copy: fills it, looks for pivots that may not be LAPACK's, or writes it
// back, according to the stage.
template <class T> __device__ void sweep_copy(const CublasValidation &args, Index task_index) {
    const Index k = task_index / args.batch.parts;
    const unsigned n = args.order(), part = task_index % args.batch.parts;
    int &needs_fallback = at<int>(args.needs_fallback, k);
    if (args.stage == ValidationStage::Unfactored && part == 0 && lane() == 0)
        at<Address>(args.a, k) = args.get_copy_address<T>(k), needs_fallback = false;
    const BatchItem<T> item(args.batch, k);
    if (item.arg_error || (args.stage == ValidationStage::Validated && needs_fallback)) return;
    T *copy = global_ptr<T>(args.get_copy_address<T>(k), n * n);
    for (unsigned t = part * WARP_SIZE + lane(); t < n * n; t += args.batch.parts * WARP_SIZE) {
        const unsigned i = t % n, j = t / n;
        if (args.stage == ValidationStage::Unfactored) copy[t] = item.a(i, j);
        else if (args.stage == ValidationStage::Validated) item.a(i, j) = copy[t];
        else if (i > j && is_near_tie(copy[t], copy[j * n + j])) needs_fallback = true;
        else if (i < j && is_cancelled(copy[j * n + j], copy[t])) needs_fallback = true;
    }
}

// Runs after `sweep_copies` has scanned the factored copies.
template <class T> __device__ void validate_factors(const CublasValidation &args, Index k) {
    const BatchItem<T> item(args.batch, k);
    const unsigned n = item.rows, pivot_count = item.ipiv ? n : 0;
    const auto pivot = [&](unsigned i) { return at<unsigned>(args.pivots, k * n + i) - 1; };
    const bool is_valid =
        !item.arg_error && !at<int>(args.needs_fallback, k) &&
        args.has_safe_pivots(View<T>::from_address(args.get_copy_address<T>(k), n, n, n), n) &&
        !find_first<WARP_SIZE>(pivot_count,
                               [&](unsigned i) { return pivot(i) < i || pivot(i) >= n; });
    if (lane() == 0) at<int>(args.needs_fallback, k) = !is_valid;
    if (!is_valid) return;
    for (unsigned i = lane(); i < pivot_count; i += WARP_SIZE)
        item.set_pivot(args.batch, i, pivot(i));
    if (lane() == 0) set_info(args.batch, k, 0);
}

// Before cuBLAS solves or inverts.
template <class T> __device__ void prepare_solve(const CublasValidation &args, Index k) {
    const BatchArgs &batch = args.batch;
    const BatchItem<T> item(batch, k);
    const unsigned n = args.order();
    const bool is_valid =
        !item.template get_solve_info<WARP_SIZE>(batch, k) && args.has_safe_pivots(item.a, n);
    for (unsigned i = lane(); i < n; i += WARP_SIZE)
        at<int>(args.pivots, k * n + i) = 1 + (is_valid ? item.get_pivot(batch, i) : i);
    if (lane() > 0) return;
    at<int>(args.needs_fallback, k) = !is_valid;
    at<Address>(args.a, k) = is_valid ? at<Address>(batch.a.array, k) : args.scratch;
    const Index dummy_offset =
        batch.a.ld.uniform * n + k * batch.b.ld.uniform * batch.b.cols.uniform;
    at<Address>(args.b, k) =
        is_valid ? at<Address>(batch.b.array, k) : args.scratch + dummy_offset * sizeof(T);
    if (is_valid && batch.kind != BatchKind::Gesv) set_info(batch, k, 0);
}

template <class T> __device__ void sweep_copies(const CublasValidation &args) {
    for_each_warp(args.batch.count * args.batch.parts, [&](Index t) { sweep_copy<T>(args, t); });
}

template <class T> __device__ void validate(const CublasValidation &args) {
    for_each_warp(args.batch.count, [&](Index k) {
        if (args.stage == ValidationStage::Solving) prepare_solve<T>(args, k);
        else validate_factors<T>(args, k);
    });
}

} // namespace lu
