// Right-looking LU of a column-major matrix of any shape by a group of blocks, a leaf at a time.
//
// The leaf's rows are distributed over the threads' registers. A swap exchanges only two positions;
// the rows move when the leaf is complete. A column costs one barrier in each block and one
// all-reduce between the blocks.

namespace lu {

template <class T, class BlockGroup> struct Factorization {
    static constexpr unsigned N = LEAF_WIDTH<T>, G = GROUP_WIDTH<T>;
    BlockGroup &blocks;
    const View<T> a;
    const unsigned rows, cols;
    const bool pivoting;
    // Counted from 1.
    unsigned first_zero_pivot = 0;
    // Lane t of every warp keeps the pivot of the leaf's column t.
    unsigned pivot = 0;

    struct Rows {
        unsigned first, count;
    };

    // The rows per block for the leaf at `start`: a multiple of ROWS_PER_WARP.
    __device__ unsigned get_rows_per_block(unsigned start) const {
        return ceil_div(rows - start, blocks.size * ROWS_PER_WARP) * ROWS_PER_WARP;
    }

    __device__ Rows get_block_rows(unsigned start) const {
        const unsigned first = min(rows, start + blocks.rank * get_rows_per_block(start));
        return {first, min(get_rows_per_block(start), rows - first)};
    }

    __device__ WarpRange get_warp_range() const {
        return {warp() * blocks.size + blocks.rank, warps() * blocks.size};
    }

    // The pivot row of column k, with `entries` entries, once the first `active_warps` warps of
    // each block have written their candidates.
    __device__ __forceinline__ const CandidateRow<T> &
    select_pivot(unsigned k, unsigned active_warps, unsigned entries) {
        __syncthreads();
        const CandidateRow<T> &best = blocks.allreduce_pivot(
            reduce_candidates(blocks.shared.warp_candidates[k % 2], active_warps, k), k, entries);
        if (lane() == k % N) pivot = best.candidate.position;
        return best;
    }

    __device__ void record_zero_pivot(unsigned k, T diagonal) {
        if (magnitude(diagonal) == 0 && !first_zero_pivot) first_zero_pivot = k + 1;
    }

    // A thread's rows of a leaf. The registers shift after each column, so that x[r][0] is the
    // current one. Eliminated or absent rows, and columns beyond the leaf, hold unused values.
    struct RegisterTile {
        unsigned first;
        // Counted from 1, and 0 for an absent row.
        unsigned positions[ROWS_PER_THREAD];
        T x[ROWS_PER_THREAD][N];
    };

    // Writes this warp's candidate for column k.
    template <unsigned COUNT>
    __device__ __forceinline__ void write_candidate(const RegisterTile &local, unsigned k,
                                                    CandidateRow<T> &to) {
        static_assert(ROWS_PER_THREAD == 2);
        unsigned keys[ROWS_PER_THREAD];
        for (unsigned r = 0; r < ROWS_PER_THREAD; r++)
            keys[r] =
                local.positions[r] > k ? get_key(local.x[r][0]) : ROWS_PER_THREAD * threadIdx.x + r;
        bool second = keys[1] > keys[0];
        const T first_entry = local.x[0][0], second_entry = local.x[1][0];
        T inverse = reciprocal(select(second, first_entry, second_entry));
        const bool is_distinct = pivoting & (keys[0] != keys[1]);
        unsigned winner_mask =
            find_max_key<T, WARP_SIZE>(is_distinct ? max(keys[0], keys[1]) : INFINITY_KEY<T>);
        if (unlikely(!winner_mask)) {
            ExactKey exact_keys[ROWS_PER_THREAD];
            for (unsigned r = 0; r < ROWS_PER_THREAD; r++)
                if (pivoting ? local.positions[r] > k : local.positions[r] == k + 1)
                    exact_keys[r] = ExactKey::from_entry(local.x[r][0], local.positions[r] - 1, k);
                else keys[r] = 0;
            second = exact_keys[1].beats(exact_keys[0]);
            inverse = reciprocal(select(second, first_entry, second_entry));
            winner_mask =
                find_max_exact_key<WARP_SIZE>(select(second, exact_keys[0], exact_keys[1]));
            winner_mask &= -winner_mask;
        }
        const bool is_winner = winner_mask == 1u << lane();
        const auto write = [&](bool selected, const T(&x)[N]) {
#pragma unroll
            for (unsigned c = 0; c < COUNT; c++)
                if (selected) to.entries[c] = x[c];
        };
        write(is_winner & !second, local.x[0]), write(is_winner & second, local.x[1]);
        const unsigned position = select(second, local.positions[0], local.positions[1]);
        if (is_winner)
            to.candidate = {select(second, keys[0], keys[1]), position - 1,
                            local.first + second * WARP_SIZE, 0, inverse};
    }

    // The steps at which the leaf has up to COUNT columns left. Each size is a loop with no branch
    // in its arithmetic, so that the search for the next pivot runs beside it.
    template <unsigned COUNT>
    __device__ __forceinline__ void eliminate(RegisterTile &local, unsigned k, unsigned end,
                                              unsigned active_warps) {
        // The last warp is the most likely to be idle.
        const unsigned own = uniform_warp();
        const bool stores_u = blocks.rank == blocks.size - 1 && own == warps() - 1;
        T *column = &a(local.first, k);
        for (; k + COUNT - G < end; k++, column += a.col_stride) {
            const CandidateRow<T> &best = select_pivot(k, active_warps, COUNT);
            const PivotCandidate<T> candidate = best.candidate;
            T l[ROWS_PER_THREAD];
            for (unsigned r = 0; r < ROWS_PER_THREAD; r++)
                l[r] = multiply(local.x[r][0], candidate.reciprocal);
            if (unlikely(!has_safe_reciprocal<T>(candidate.key))) {
                record_zero_pivot(k, best.entries[0]);
                for (unsigned r = 0; r < ROWS_PER_THREAD; r++)
                    l[r] = multiplier(local.x[r][0], best.entries[0]);
            }
            if (own < active_warps) {
#pragma unroll
                for (unsigned c = 1; c < COUNT; c++)
                    for (unsigned r = 0; r < ROWS_PER_THREAD; r++)
                        local.x[r][c - 1] = neg_mul_add(local.x[r][c], l[r], best.entries[c]);
                for (unsigned r = 0; r < ROWS_PER_THREAD; r++) {
                    local.positions[r] =
                        apply_swap(local.positions[r], k + 1, candidate.position + 1);
                    if (local.positions[r] > k + 1) column[r * WARP_SIZE] = l[r];
                }
                write_candidate<COUNT - 1>(local, k + 1,
                                           blocks.shared.warp_candidates[(k + 1) % 2][own]);
            }
            if (stores_u && k + lane() < end) a(candidate.row, k + lane()) = best.entries[lane()];
        }
        if constexpr (COUNT > G) eliminate<COUNT - G>(local, k, end, active_warps);
    }

    __device__ __forceinline__ void factor_leaf_in_registers(unsigned start, unsigned end) {
        const Rows own = get_block_rows(start);
        const unsigned active_warps = get_rows_per_block(start) / ROWS_PER_WARP;
        RegisterTile local;
        local.first = own.first + warp() * ROWS_PER_WARP + lane();
#pragma unroll
        for (unsigned r = 0; r < ROWS_PER_THREAD; r++) {
            const unsigned row = local.first + r * WARP_SIZE;
            local.positions[r] = row < own.first + own.count ? row + 1 : 0;
            a.offset_by(0, start).load_row(row, local.positions[r] ? end - start : 0, local.x[r]);
        }
        write_candidate<N>(local, start, blocks.shared.warp_candidates[start % 2][warp()]);
        eliminate<N>(local, start, end, active_warps);
    }

    // For more rows than fit in registers. The rows of the leaf are swapped in memory at each step.
    __device__ __forceinline__ void factor_leaf_in_memory(unsigned start, unsigned end) {
        const Rows own = get_block_rows(start);
        const unsigned first = own.first + threadIdx.x, last = own.first + own.count;
        for (unsigned k = start; k < end; k++) {
            ExactKey best;
            for (unsigned i = first; i < last; i += blockDim.x)
                if (pivoting ? i >= k : i == k)
                    if (const ExactKey exact_key = ExactKey::from_entry(a(i, k), i, k);
                        exact_key.beats(best))
                        best = exact_key;
            if (__ffs(find_max_exact_key<WARP_SIZE>(best)) == int(lane()) + 1) {
                CandidateRow<T> &to = blocks.shared.warp_candidates[k % 2][warp()];
                to.entries[0] = best.rank ? a(best.position, k) : T{};
                to.candidate = {
                    best.rank ? get_key(to.entries[0]) : 0, best.position, best.position, 0, {}};
            }
            blocks.barrier();
            const CandidateRow<T> &selected = select_pivot(k, warps(), 1);
            const PivotCandidate<T> candidate = selected.candidate;
            const T diagonal = selected.entries[0], inverse = reciprocal(diagonal);
            const unsigned winner = candidate.row;
            record_zero_pivot(k, diagonal);
            if (const unsigned j = start + threadIdx.x; blocks.rank == 0 && j < end) {
                const T saved = a(k, j);
                a(k, j) = a(winner, j), a(winner, j) = saved;
            }
            blocks.barrier();
            for (unsigned i = first; i < last; i += blockDim.x) {
                if (i <= k) continue;
                const T l = a(i, k) = has_safe_reciprocal<T>(candidate.key)
                                          ? multiply(a(i, k), inverse)
                                          : multiplier(a(i, k), diagonal);
                for (unsigned j = k + 1; j < end; j += G) {
                    T y[G], u[G];
                    a.offset_by(0, j).load_row(i, end - j, y),
                        a.offset_by(0, j).load_row(k, end - j, u);
#pragma unroll
                    for (unsigned g = 0; g < G; g++) y[g] = neg_mul_add(y[g], l, u[g]);
                    a.offset_by(0, j).store_row(i, end - j, y);
                }
            }
        }
    }

    // Applies the leaf's swaps to all columns but `skipped` ones from its first.
    __device__ __forceinline__ void swap_rows(unsigned start, unsigned end, unsigned skipped) {
        const Swaps swaps(start, end - start, pivot, false);
        const unsigned left = skipped ? start : 0;
        swaps.apply(a, left, get_warp_range());
        swaps.apply(a.offset_by(0, left + skipped), cols - left - skipped, get_warp_range());
        blocks.barrier();
    }

    // U12 = inv(L11) A12, with the columns distributed over the blocks, and A22 -= L21 U12.
    __device__ __forceinline__ void update_trailing(unsigned start, unsigned end) {
        Tile<T> &tile = blocks.shared.tile;
        const unsigned width = min(TRSM_COLUMNS, ceil_div(cols - end, blocks.size));
        tile.load_triangle(a.offset_by(start, start), end - start, true);
        for (unsigned j = end + blocks.rank * width; j < cols; j += blocks.size * width)
            tile.solve(a.offset_by(start, j), end - start, min(width, cols - j), true);
        blocks.barrier();
        tile.template gemm_update<ROWS_PER_THREAD>(a.offset_by(end, start), N,
                                                   a.offset_by(start, end), a.offset_by(end, end),
                                                   rows - end, cols - end, get_warp_range());
        blocks.barrier();
    }

    // One thread calls `store_pivot(k, row)` for each pivot, 0-based. On return all blocks see the
    // factors.
    template <class StorePivot> __device__ __forceinline__ void factor(StorePivot store_pivot) {
        const unsigned steps = min(rows, cols);
        for (unsigned start = 0; start < steps; start += N) {
            const unsigned end = min(steps, start + N);
            const bool fits = get_rows_per_block(start) <= ROWS_PER_THREAD * blockDim.x;
            if (fits) factor_leaf_in_registers(start, end);
            else factor_leaf_in_memory(start, end);
            if (blocks.rank == 0 && threadIdx.x < end - start)
                store_pivot(start + threadIdx.x, pivot);
            blocks.barrier();
            if (pivoting) swap_rows(start, end, fits ? 0 : end - start);
            if (end < cols) update_trailing(start, end);
        }
    }
};

} // namespace lu
