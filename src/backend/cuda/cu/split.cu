// Splits the operands of a single-precision GEMM with k <= MAX_SPLIT_K into FP16 parts.
//
// Tensor cores truncate as they add, which biases a sum of terms with one sign. So x = hi + lo,
// where the hi parts of a vector lie on one coarse grid, and x y = hi(x) lo(y) + lo(x) y + hi(x)
// hi(y). The last products add up exactly, and the rounding errors of the others are small.

namespace split {

typedef unsigned short Half;

// The grid is this many bits below a vector's 2-norm. By the Cauchy-Schwarz inequality, any sum of
// products of two vectors' hi parts then fits the accumulator's 24 bits.
constexpr int HI_BITS = 12;
// Marks an operand that is not to be split.
constexpr int REJECTED_EXPONENT = 1024;

struct SplitOperand : SplitOperandArgs {
    __device__ float get_entry(Index vector, unsigned index) const {
        if (vector >= count || index >= k) return 0;
        if (!is_expanded) return at<float>(data, vector * vector_stride + index * entry_stride);
        const Index first = (vector >> 1) * vector_stride + index / 2 * entry_stride;
        const float part = at<float>(data, first + ((vector + index) & 1));
        return (vector & 1) < index % 2 ? -part : part;
    }
};

// Gives each vector an exponent e with its 2-norm below 2^e, and updates `range` from zeros. A
// vector is rejected unless its entries are finite and mostly of one magnitude, so that hi holds
// most of each, and unless their lo parts vary, so that their rounding errors cancel.
extern "C" __global__ void compute_scaling_exponents(SplitOperand operand) {
    constexpr int PARTS = BLOCK_SIZE / VECTORS_PER_BLOCK, ENTRIES_PER_THREAD = MAX_SPLIT_K / PARTS;
    // Neighbouring threads read neighbouring entries.
    const unsigned local_index =
        operand.is_left ? threadIdx.x % VECTORS_PER_BLOCK : threadIdx.x / PARTS;
    const unsigned part = operand.is_left ? threadIdx.x / VECTORS_PER_BLOCK : threadIdx.x % PARTS;
    auto &partial_sums = get_shared_storage<float[VECTORS_PER_BLOCK][PARTS + 1]>();
    for (Index first = Index(blockIdx.x) * VECTORS_PER_BLOCK; first < operand.count;
         first += gridDim.x * VECTORS_PER_BLOCK) {
        float magnitudes[ENTRIES_PER_THREAD];
#pragma unroll
        for (unsigned i = 0; i < ENTRIES_PER_THREAD; i++)
            magnitudes[i] = fabsf(operand.get_entry(first + local_index, part + i * PARTS));
        const auto reduce_sum = [&](auto transform) {
            float sum = 0;
#pragma unroll
            for (const float magnitude : magnitudes) sum += transform(magnitude);
            __syncthreads();
            partial_sums[local_index][part] = sum, sum = 0;
            __syncthreads();
            for (unsigned p = 0; p < PARTS; p++) sum += partial_sums[local_index][p];
            return sum;
        };
        // The margin covers the rounding of the hi parts.
        const float norm =
            1.01f * sqrtf(reduce_sum([](float magnitude) { return magnitude * magnitude; }));
        const float k = operand.k, sum = reduce_sum([](float magnitude) { return magnitude; }),
                    mean = sum / k;
        const float typical_count =
            reduce_sum([=](float magnitude) { return 8 * magnitude >= mean; });
        const bool in_range = norm > 0x1p-60f && norm < 0x1p60f;
        const int power = in_range ? ilogbf(norm) + 1 : 0;
        const float to_grid = ldexpf(1, HI_BITS - power);
        const float lo_sum = reduce_sum(
            [=](float magnitude) { return magnitude * to_grid - rintf(magnitude * to_grid); });
        // The last bound is six standard deviations.
        const bool is_accepted = in_range && 3 * typical_count >= 2 * k &&
                                 norm <= 2.5f * mean * sqrtf(k) && lo_sum * lo_sum <= 3 * k;
        const int exponent = sum == 0 ? 0 : is_accepted ? power : REJECTED_EXPONENT;
        if (part > 0 || first + local_index >= operand.count) continue;
        at<int>(operand.exponents, first + local_index) = exponent;
        if (sum == 0) continue;
        const auto raise = [](int &bound, int value) {
            if (value > bound) atomicMax(&bound, value);
        };
        ExponentRange &range = at<ExponentRange>(operand.range, 0);
        raise(range.biased_max, EXPONENT_BIAS + exponent),
            raise(range.biased_negated_min, EXPONENT_BIAS - exponent);
    }
}

// Writes the scaled vectors in SPLIT_PRODUCT_COUNT blocks along k. The blocks of the two operands
// pair up so that the hi hi products come last.
extern "C" __global__ void split_operand(SplitOperand operand) {
    const int largest = at<ExponentRange>(operand.range, 0).biased_max - EXPONENT_BIAS,
              shift = SCALED_EXPONENT - largest;
    if (largest == REJECTED_EXPONENT) return;
    const Index rows = operand.is_left ? operand.count : operand.padded_k;
    const unsigned cols = operand.is_left ? operand.padded_k : operand.count,
                   row_blocks = (rows + BLOCK_SIZE - 1) / BLOCK_SIZE;
    const Index block_stride = operand.is_left ? operand.padded_k * operand.ld : operand.padded_k;
    for (unsigned t = blockIdx.x; t < row_blocks * cols; t += gridDim.x) {
        const Index i = Index(t % row_blocks) * BLOCK_SIZE + threadIdx.x, j = t / row_blocks;
        if (i >= rows) continue;
        const Index vector = operand.is_left ? i : j;
        const int grid = at<int>(operand.exponents, vector) + shift - HI_BITS;
        const float x = ldexpf(operand.get_entry(vector, operand.is_left ? j : i), shift);
        const Half hi = to_half(ldexpf(rintf(ldexpf(x, -grid)), grid));
        const Half lo = to_half(x - from_half(hi));
        const Half left[SPLIT_PRODUCT_COUNT] = {hi, lo, hi},
                   right[SPLIT_PRODUCT_COUNT] = {lo, to_half(x), hi};
#pragma unroll
        for (unsigned p = 0; p < SPLIT_PRODUCT_COUNT; p++)
            at<Half>(operand.halves, i + j * operand.ld + p * block_stride) =
                operand.is_left ? left[p] : right[p];
    }
}

} // namespace split
