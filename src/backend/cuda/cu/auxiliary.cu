// Pointer arrays, precision conversion and row sums for MAGMA's routines beside LU. They run with
// BLOCK_SIZE threads a block and any number of blocks.

#define FOR_EACH(t, count)                                                                         \
    for (Index t = blockIdx.x * Index(BLOCK_SIZE) + threadIdx.x; t < (count);                      \
         t += gridDim.x * Index(BLOCK_SIZE))

extern "C" __global__ void set_addresses(Index count, Address array, Address first, Index stride) {
    FOR_EACH(k, count) at<Address>(array, k) = first + k * stride;
}

// Mixed precision. Complex entries count as two rows of real ones.

extern "C" __global__ void demote(Index rows, Index cols, Address high, Index high_ld, Address low,
                                  Index low_ld, Index parts, Address flags) {
    const double largest_float = 3.4028234663852886e38;
    FOR_EACH(t, rows * cols) {
        const double value = at<double>(high, t % rows + t / rows * high_ld);
        if (value > largest_float || value < -largest_float) at<double>(flags, 0) = 2;
        if (t % parts == 1 && value != 0 && value * value < 1e-60) {
            const double re = at<double>(high, t % rows - 1 + t / rows * high_ld);
            if (re == 0 || re / value > 1e8 || re / value < -1e8) at<double>(flags, 1) = 1;
        }
        at<float>(low, t % rows + t / rows * low_ld) = float(value);
    }
}

extern "C" __global__ void add_promoted(Index rows, Index cols, Address high, Index high_ld,
                                        Address low, Index low_ld) {
    FOR_EACH(t, rows * cols)
    at<double>(high, t % rows + t / rows * high_ld) += at<float>(low, t % rows + t / rows * low_ld);
}

// sums[v] = the 1-norm of vector v. The entries fit single precision, so their squares do not
// overflow.
extern "C" __global__ void sum_vectors(Index vector_count, Index length, Index parts, Address a,
                                       Index vector_stride, Index entry_stride, Address sums) {
    FOR_EACH(vector, vector_count) {
        double sum = 0;
        for (Index k = 0; k < length; k++) {
            const Index first = (vector * vector_stride + k * entry_stride) * parts;
            const double re = at<double>(a, first), im = parts == 2 ? at<double>(a, first + 1) : 0;
            sum += sqrt(re * re + im * im);
        }
        at<double>(sums, vector) = sum;
    }
}
