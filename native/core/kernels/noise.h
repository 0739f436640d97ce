// Gumbel noise that depends only on a seed and a class, so that every search draws alike. Like
// odds.h, it keeps to plain arithmetic that compilers vectorise and every processor rounds alike.
#pragma once

#include "tiles.h"

namespace manyclass {
namespace {

// MurmurHash3's finaliser.
inline uint32_t mixed(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

// ln((1 + z) / (1 - z)), for |z| up to 0.18.
inline float log_of_ratio(float z) {
  const float w = z * z;
  return z * (2 + w * (2.f / 3 + w * (2.f / 5 + w * (2.f / 7 + w * (2.f / 9)))));
}

// Of a positive x, as 2^n m with m within a factor of sqrt(2) of one.
inline float logarithm(float x) {
  const int32_t n = (bits_of(x) - bits_of(0.70710677f)) >> 23;
  const float m = from_bits(bits_of(x) - n * (1 << 23));
  return n * 0.6931472f + log_of_ratio((m - 1) / (m + 1));
}

void add_noise(uint64_t seed, float scale, const int32_t* classes, int n, float* scores) {
  const uint32_t low = uint32_t(seed), high = uint32_t(seed >> 32);
  for (int i = 0; i < n; ++i) {
    const int32_t bits = mixed(mixed(uint32_t(classes[i]) ^ low) + high) >> 1;
    // The noise is -ln(-ln(1 - v)). A small v wins, and 1 - v would lose its digits.
    const float v = (bits + 0.5f) * 0x1p-31f, rest = ((0x7fffffff - bits) + 0.5f) * 0x1p-31f;
    const int32_t is_small = -int32_t(bits < (1 << 29));
    const int32_t wait =
        (bits_of(log_of_ratio(v / (2 - v))) & is_small) | (bits_of(-logarithm(rest)) & ~is_small);
    scores[i] -= scale * logarithm(from_bits(wait) + 0x1p-64f);
  }
}

}  // namespace
}  // namespace manyclass
