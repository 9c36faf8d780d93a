// FP16 numbers, as their bits.
#pragma once

#include "mock.h"

#include <algorithm>
#include <cmath>

// Rounds to nearest even. Nothing may overflow.
inline unsigned short to_half(float x) {
    REQUIRE(std::fabs(x) < 65520);
    const int exponent = std::max(std::ilogb(x), -14);
    const int digits = int(std::rint(std::ldexp(std::fabs(x), 10 - exponent)));
    return std::signbit(x) << 15 | (((exponent + 14) << 10) + digits);
}

// A subnormal number has that of the smallest normal one.
inline int get_exponent(unsigned short half) { return std::max(half >> 10 & 31, 1) - 15; }

// The signed significand, in units of 2^-10.
inline int get_significand(unsigned short half) {
    REQUIRE((half >> 10 & 31) != 31);
    return ((half & 1023) + (half >> 10 & 31 ? 1024 : 0)) * (half >> 15 ? -1 : 1);
}

inline float from_half(unsigned short half) {
    return std::ldexp(float(get_significand(half)), get_exponent(half) - 10);
}
