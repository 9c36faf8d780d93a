// laswp, lacpy and laset for column-major matrices with entries of 4, 8 and 16 bytes. They run with
// BLOCK_SIZE threads a block and any number of blocks.

template <int BYTES> struct alignas(BYTES) Entry {
    unsigned word[BYTES / 4];
};

// With `row_stride` and `ld` exchanged, it moves columns.
template <class E>
__device__ void move_rows(E *a, Index row_stride, Index ld, Index cols, int count,
                          const RowMoves &moves) {
    const bool is_active = int(threadIdx.x) < count;
    const Index to = moves.to[threadIdx.x] * row_stride,
                from = moves.from[threadIdx.x] * row_stride;
    for (Index j = blockIdx.x; j < cols; j += gridDim.x) {
        E saved = {};
        if (is_active) saved = a[from + j * ld];
        __syncthreads();
        if (is_active) a[to + j * ld] = saved;
    }
}

// Sets A(i, j) = value(i, j) over a part. A block takes BLOCK_SIZE rows of a column at a time.
template <class E, class Value>
__device__ void assign(E *a, Index ld, Index rows, Index cols, MatrixPart part, Value value) {
    const Index chunk_count = (rows + BLOCK_SIZE - 1) / BLOCK_SIZE;
    for (Index chunk = blockIdx.x; chunk < chunk_count * cols; chunk += gridDim.x) {
        const Index i = chunk % chunk_count * BLOCK_SIZE + threadIdx.x, j = chunk / chunk_count;
        if (i < rows && (part == MatrixPart::Full || (part == MatrixPart::Lower ? i >= j : i <= j)))
            a[i + j * ld] = value(i, j);
    }
}

#define KERNELS(BYTES)                                                                             \
    extern "C" __global__ void move_rows_##BYTES(Entry<BYTES> *a, Index row_stride, Index ld,      \
                                                 Index cols, int count, RowMoves moves) {          \
        move_rows(a, row_stride, ld, cols, count, moves);                                          \
    }                                                                                              \
    extern "C" __global__ void copy_##BYTES(Entry<BYTES> *a, Index ld, Index rows, Index cols,     \
                                            MatrixPart part, const Entry<BYTES> *from,             \
                                            Index from_ld) {                                       \
        assign(a, ld, rows, cols, part, [=](Index i, Index j) { return from[i + j * from_ld]; });  \
    }                                                                                              \
    extern "C" __global__ void fill_##BYTES(Entry<BYTES> *a, Index ld, Index rows, Index cols,     \
                                            MatrixPart part, Entry<BYTES> off, Entry<BYTES> on) {  \
        assign(a, ld, rows, cols, part, [=](Index i, Index j) { return i == j ? on : off; });      \
    }

KERNELS(4)
KERNELS(8)
KERNELS(16)
