// Arithmetic in four precisions.

namespace lu {

template <class R> struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};

template <class X> __device__ X min(X x, X y) { return y < x ? y : x; }
template <class X> __device__ X max(X x, X y) { return y > x ? y : x; }
__device__ __forceinline__ bool unlikely(bool condition) {
    return __builtin_expect(condition, false);
}
// Takes values: selecting between references would move them from registers to local memory.
template <class X> __device__ X select(bool second, X x, X y) { return second ? y : x; }
__device__ inline unsigned ceil_div(unsigned total, unsigned each) {
    return (total + each - 1) / each;
}

__device__ inline float magnitude(float x) { return fabsf(x); }
__device__ inline double magnitude(double x) { return fabs(x); }
template <class R> __device__ R magnitude(Complex<R> x) {
    return magnitude(x.re) + magnitude(x.im);
}

template <class T> using Real = decltype(magnitude(T{}));

template <class T> __device__ T number(int value) {
    if constexpr (sizeof(T) == sizeof(Real<T>)) return value;
    else return {Real<T>(value), 0};
}

template <class R> __device__ R conjugate(R x) { return x; }
template <class R> __device__ Complex<R> conjugate(Complex<R> x) { return {x.re, -x.im}; }

template <class R> __device__ R multiply(R x, R y) { return x * y; }
template <class R> __device__ Complex<R> multiply(Complex<R> x, R y) {
    return {x.re * y, x.im * y};
}
template <class R> __device__ Complex<R> multiply(Complex<R> x, Complex<R> y) {
    return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

// In this order, each product fuses with a sum.
template <class R> __device__ R neg_mul_add(R c, R a, R b) { return c - a * b; }
template <class R> __device__ Complex<R> neg_mul_add(Complex<R> c, Complex<R> a, Complex<R> b) {
    return {c.re - a.re * b.re + a.im * b.im, c.im - a.re * b.im - a.im * b.re};
}

// Rounds each product first, as reference LAPACK does. A fused product keeps the rounding error of
// the multiplier, and so hides that a small integer matrix is singular.
__device__ inline float neg_mul_add_unfused(float c, float a, float b) {
    return c - __fmul_rn(a, b);
}
__device__ inline double neg_mul_add_unfused(double c, double a, double b) {
    return c - __dmul_rn(a, b);
}
template <class R>
__device__ Complex<R> neg_mul_add_unfused(Complex<R> c, Complex<R> a, Complex<R> b) {
    const Complex<R> product = multiply(a, b);
    return {c.re - product.re, c.im - product.im};
}

template <class R> __device__ R add(R x, R y) { return x + y; }
template <class R> __device__ Complex<R> add(Complex<R> x, Complex<R> y) {
    return {x.re + y.re, x.im + y.im};
}

// A power of two that moves a huge or tiny number into the safe range, and its reciprocal.
template <class R> struct Rescaling {
    R factor = 1, inverse_factor = 1;

    __device__ explicit Rescaling(R size) {
        constexpr bool single = sizeof(R) == 4;
        constexpr R huge = single ? 0x1p125 : 0x1p1021, tiny = single ? 0x1p-103 : 0x1p-970;
        constexpr R up = single ? 0x1p46 : 0x1p104;
        if (size > huge) factor = 0.25, inverse_factor = 4;
        if (size < tiny) factor = up, inverse_factor = 1 / up;
    }
};

template <class R> __device__ R divide(R x, R y) { return x / y; }
// Smith's method.
template <class R> __device__ Complex<R> divide(Complex<R> x, Complex<R> y) {
    const Rescaling<R> of_x(magnitude(x)), of_y(magnitude(y));
    x = multiply(x, of_x.factor), y = multiply(y, of_y.factor);
    if (magnitude(y.im) > magnitude(y.re)) x = {x.im, -x.re}, y = {y.im, -y.re};
    const R ratio = y.im / y.re, scale = y.re + y.im * ratio,
            inverse_factor = of_y.factor * of_x.inverse_factor;
    return {(x.re + x.im * ratio) / scale * inverse_factor,
            (x.im - x.re * ratio) / scale * inverse_factor};
}

// As in LAPACK, a pivot is inverted only if its exponent is within this bound. Its square is then
// normal too.
template <class T> constexpr int MAX_SAFE_EXPONENT = sizeof(Real<T>) == 4 ? 50 : 480;

template <class R> __device__ R reciprocal(R y) { return fast_reciprocal(y); }
template <class R> __device__ Complex<R> reciprocal(Complex<R> y) {
    return multiply(conjugate(y), fast_reciprocal(y.re * y.re + y.im * y.im));
}

// An entry of L. A zero pivot leaves `entry` unchanged.
template <class T> __device__ __noinline__ T multiplier(T entry, T pivot) {
    return magnitude(pivot) == 0 ? entry : divide(entry, pivot);
}

// Divides by one number many times, with no division. The reciprocal is that of the number scaled
// to about 1, so it is in range even for a subnormal or huge one.
template <class T> struct Divisor {
    T reciprocal;
    Real<T> scale;

    static __device__ Divisor from_entry(T y) {
        constexpr int max_exponent = sizeof(scale) == 4 ? 125 : 1021;
        const int exponent = max(-max_exponent, min(ilogb(magnitude(y)), max_exponent));
        const Real<T> scale = ldexp(Real<T>(1), -exponent - 1);
        return {divide(number<T>(1), multiply(y, scale)), scale};
    }

    __device__ T divided(T x) const { return multiply(multiply(x, scale), reciprocal); }
};

} // namespace lu
