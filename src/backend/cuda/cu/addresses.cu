// Access to arrays by device address. The caller's integers have 64 bits if `is_ilp64`, else 32.

typedef long long Index;
typedef unsigned long long Address;

template <class X> __device__ X &at(Address array, Index i) {
    return *global_ptr<X>(array + i * sizeof(X), 1);
}

__device__ inline Index load(Address array, Index i, bool is_ilp64) {
    return is_ilp64 ? at<Index>(array, i) : at<int>(array, i);
}

__device__ inline void store(Address array, Index i, bool is_ilp64, int value) {
    if (is_ilp64) at<Index>(array, i) = value;
    else at<int>(array, i) = value;
}
