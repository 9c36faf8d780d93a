// The blocks that factor one matrix: a single block, a cluster or a cooperative grid. Each kind has
// a barrier, and an all-reduce that selects the pivot row from the blocks' candidates.

namespace lu {

// `position` is the row's index after the swaps so far, and `row` its index at the start of the
// leaf.
template <class T> struct PivotCandidate {
    unsigned key, position, row, unused;
    T reciprocal;
};

// A candidate with its entries from the current column to the end of the leaf.
template <class T> struct alignas(16) CandidateRow {
    PivotCandidate<T> candidate;
    T entries[LEAF_WIDTH<T>];

    __device__ ExactKey get_exact_key(unsigned k) const {
        return candidate.key < ZERO_KEY ? ExactKey{}
                                        : ExactKey::from_entry(entries[0], candidate.position, k);
    }
};

// The best candidate for column k. Every warp computes it, which saves a barrier.
template <class T>
__device__ __forceinline__ const CandidateRow<T> &
reduce_candidates(const CandidateRow<T> *candidates, unsigned count, unsigned k) {
    if (count == 1) return *candidates;
    unsigned winner_mask =
        find_max_key<T, WARP_SIZE>(lane() < count ? candidates[lane()].candidate.key : 0);
    if (unlikely(!winner_mask))
        winner_mask = find_max_exact_key<WARP_SIZE>(
                          lane() < count ? candidates[lane()].get_exact_key(k) : ExactKey{}) &
                      ~(~0u << count);
    return candidates[31 - __clz(winner_mask)];
}

template <class T> struct SharedStorage {
    union {
        // Double-buffered, since a warp may be one column ahead of another.
        CandidateRow<T> warp_candidates[2][MAX_WARPS<T>];
        Tile<T> tile;
    };
};

template <class T> struct SingleBlock {
    SharedStorage<T> &shared = get_shared_storage<SharedStorage<T>>();
    static constexpr unsigned rank = 0, size = 1;

    __device__ explicit SingleBlock(unsigned) {}
    __device__ void barrier() { __syncthreads(); }
    __device__ const CandidateRow<T> &allreduce_pivot(const CandidateRow<T> &own, unsigned,
                                                      unsigned) {
        return own;
    }
};

// Each block writes its candidate to the shared memory of all blocks.
template <class T> struct Cluster {
    struct Shared : SharedStorage<T> {
        CandidateRow<T> block_candidates[2][MAX_CLUSTER_SIZE];
        TransactionBarrier barriers[2];
    } &shared = get_shared_storage<Shared>();
    const unsigned rank, size;
    unsigned round_index = 0;

    __device__ explicit Cluster(unsigned size) : rank(blockIdx.x % size), size(size) {
        if (threadIdx.x < 2) shared.barriers[threadIdx.x].open();
        barrier();
    }

    __device__ void barrier() { cluster_barrier(); }

    __device__ __forceinline__ const CandidateRow<T> &
    allreduce_pivot(const CandidateRow<T> &own, unsigned k, unsigned entries) {
        // PTX leaves a send undefined in a cluster of one block.
        if (size == 1) return own;
        CandidateRow<T> *candidates = shared.block_candidates[round_index % 2];
        TransactionBarrier &transaction = shared.barriers[round_index % 2];
        const unsigned packets =
            ceil_div(sizeof(PivotCandidate<T>) + entries * sizeof(T), sizeof(Packet));
        if (lane() < packets) {
            const Packet packet = ((const Packet *)&own)[lane()];
#pragma unroll 1
            for (unsigned block = warp(); block < size; block += warps())
                transaction.send(block, (Packet *)(candidates + rank) + lane(), packet);
        }
        if (threadIdx.x == 0) transaction.expect(size * packets * sizeof(Packet));
        transaction.wait(round_index++ / 2);
        return reduce_candidates(candidates, size, k);
    }
};

// A candidate in global memory. Each word carries its round number, so a reader needs no fence.
template <class T> struct FlaggedSlot {
    static constexpr unsigned WORDS = sizeof(CandidateRow<T>) / 4;
    volatile unsigned long long words[WORDS];

    __device__ void write(unsigned index, unsigned word, unsigned round) {
        words[index] = (unsigned long long)round << 32 | word;
    }

    // Waits for the words from `first` on that make up an X.
    template <class X> __device__ X read(unsigned first, unsigned round) const {
        for (unsigned parts[sizeof(X) / 4];; spin_pause()) {
            bool is_complete = true;
            for (unsigned index = 0; index < sizeof(X) / 4; index++) {
                const unsigned long long word = words[first + index];
                parts[index] = word, is_complete &= word >> 32 == round;
            }
            if (X value; is_complete) return memcpy(&value, parts, sizeof value), value;
        }
    }
};

template <class T> struct Grid {
    // Counts the blocks that have reached a barrier, from 0.
    unsigned *arrivals;
    // Two for each block, initially zero.
    FlaggedSlot<T> *block_candidates;
    struct Shared : SharedStorage<T> {
        CandidateRow<T> selected_row;
    } &shared = get_shared_storage<Shared>();
    const unsigned rank = blockIdx.x, size = gridDim.x;
    unsigned round_index = 0, expected = 0;

    __device__ void barrier() {
        __syncthreads();
        expected += size;
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(arrivals, 1u);
            while (*(volatile unsigned *)arrivals < expected) spin_pause();
            __threadfence();
        }
        __syncthreads();
    }

    __device__ __forceinline__ const CandidateRow<T> &allreduce_pivot(const CandidateRow<T> &own,
                                                                      unsigned k, unsigned) {
        exchange(own, k, block_candidates + round_index % 2 * size, round_index + 1,
                 shared.selected_row);
        return round_index++, shared.selected_row;
    }

    static __device__ __noinline__ void exchange(const CandidateRow<T> &own, unsigned k,
                                                 FlaggedSlot<T> *slots, unsigned round,
                                                 CandidateRow<T> &selected_row) {
        struct Head {
            PivotCandidate<T> candidate;
            T entry;
        };
        for (unsigned index = threadIdx.x; index < FlaggedSlot<T>::WORDS; index += blockDim.x)
            slots[blockIdx.x].write(index, ((const unsigned *)&own)[index], round);
        __syncwarp();
        if (warp() == 0) {
            ExactKey best;
            unsigned winner_block = 0;
            for (unsigned block = lane(); block < gridDim.x; block += WARP_SIZE) {
                const Head head = slots[block].template read<Head>(0, round);
                const ExactKey exact_key =
                    ExactKey::from_entry(head.entry, head.candidate.position, k);
                if (head.candidate.key >= ZERO_KEY && exact_key.beats(best))
                    best = exact_key, winner_block = block;
            }
            winner_block =
                shuffle<WARP_SIZE>(winner_block, __ffs(find_max_exact_key<WARP_SIZE>(best)) - 1);
            if (lane() < sizeof own / sizeof(Packet))
                ((Packet *)&selected_row)[lane()] =
                    slots[winner_block].template read<Packet>(4 * lane(), round);
        }
        __syncthreads();
    }
};

} // namespace lu
