// FP16 products as an H100's tensor cores add them, going by a published model (Khattak and
// Mikaitis, arXiv 2512.07004). Sixteen exact products and the running sum are aligned to the
// largest exponent and cut off two bits below single precision; their sum is cut off too.
#include "cublas.h"
#include "half.h"

#include <cstring>
#include <vector>

namespace {

constexpr int TERMS_PER_SUM = 16, KEPT_BITS = 25;
// Of a zero, which takes no part in the alignment.
constexpr int NO_EXPONENT = -200;

struct Number {
    float value;
    int exponent;
};

std::vector<Number> decode(int64_t lines, int64_t k, Matrix<unsigned short> a, bool by_rows) {
    std::vector<Number> numbers;
    for (int64_t i = 0; i < lines; i++)
        for (int64_t l = 0; l < k; l++) {
            const unsigned short half = by_rows ? a.at(i, l) : a.at(l, i);
            const float value = from_half(half);
            numbers.push_back({value, value == 0 ? NO_EXPONENT : get_exponent(half)});
        }
    return numbers;
}

double cut_to_single(double x) {
    uint64_t bits;
    std::memcpy(&bits, &x, sizeof x);
    bits &= ~0ull << 29;
    return std::memcpy(&x, &bits, sizeof x), x;
}

float dot(const Number *x, const Number *y, int64_t k) {
    double sum = 0;
    for (int64_t start = 0; start < k; start += TERMS_PER_SUM) {
        const int64_t end = std::min(k, start + TERMS_PER_SUM);
        int top = sum == 0 ? NO_EXPONENT : std::ilogb(sum);
        for (int64_t l = start; l < end; l++) top = std::max(top, x[l].exponent + y[l].exponent);
        const double scale = std::ldexp(1.0, KEPT_BITS - top);
        int64_t units = int64_t(sum * scale);
        for (int64_t l = start; l < end; l++) units += int64_t(x[l].value * y[l].value * scale);
        sum = cut_to_single(units / scale);
    }
    return sum;
}

} // namespace

extern "C" int cublasGemmEx_64(Handle *handle, Operation op_a, Operation op_b, int64_t m, int64_t n,
                               int64_t k, const float *alpha, const unsigned short *a, int a_type,
                               int64_t lda, const unsigned short *b, int b_type, int64_t ldb,
                               const float *beta, float *c, int c_type, int64_t ldc, int compute,
                               int algorithm) {
    MAY_FAIL_WITH(EXECUTION_FAILED);
    const int real_32 = 0, real_16 = 2, compute_32 = 68, any_algorithm = -1;
    REQUIRE(op_a == OP_N && op_b == OP_N && algorithm == any_algorithm);
    REQUIRE(a_type == real_16 && b_type == real_16 && c_type == real_32 && compute == compute_32);
    // The fast kernels need columns that start at multiples of 16 bytes.
    REQUIRE((uintptr_t(a) | uintptr_t(b) | 2 * lda | 2 * ldb) % 16 == 0);
    REQUIRE(read_scalar(beta) == 1);
    handle->queue([=, alpha = read_scalar(alpha), a = Matrix(a, m, k, lda),
                   b = Matrix(b, k, n, ldb), c = Matrix(c, m, n, ldc)] {
        Call("tensor products");
        const int dropped = read_setting("MOCK_WRONG_GEMM", 0) == 2;
        const auto rows = decode(m, k, a, true), columns = decode(n, k, b, false);
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < m; i++)
                c.at(i, j) += alpha * dot(&rows[i * k], &columns[j * k], k - dropped);
    });
    return SUCCESS;
}
