// Weights of fewer bits to float32, in plain arithmetic that compilers vectorise.
#pragma once

#include "tiles.h"

namespace manyclass {
namespace {

// Weights are finite, so the largest exponent needs no case of its own.
inline float from_float16(uint32_t half) {
  const int32_t magnitude = half & 0x7fff, is_small = -int32_t(magnitude < 0x400);
  const int32_t small = bits_of(float(magnitude) * 0x1p-24f),
                normal = (magnitude << 13) + (112 << 23);
  return from_bits((small & is_small) | (normal & ~is_small) | (half & 0x8000) << 16);
}

void widen(const StoredWeights& weights, int index, const SparseRow* only, float* __restrict out) {
  const int n = weights.n_features;
  const auto fill = [&](const auto& weight_at) {
    if (only) {
      for (int64_t i = 0; i < only->size; ++i) out[only->indices[i]] = weight_at(only->indices[i]);
    } else {
      for (int j = 0; j < n; ++j) out[j] = weight_at(j);
    }
  };
  if (weights.type == StoredWeights::kInt8) {
    const int8_t* codes = static_cast<const int8_t*>(weights.values) + std::ptrdiff_t(index) * n;
    const float scale = weights.scale[index], *gain = weights.gain, *mean = weights.mean;
    fill([=](int j) { return mean[j] + gain[j] * (scale * codes[j]); });
    const int8_t* fractions = weights.fractions + std::ptrdiff_t(index) * weights.n_fine;
    for (int i = 0; i < weights.n_fine; ++i) {
      const int j = weights.fine_features[i];
      out[j] = mean[j] + gain[j] * (scale * (codes[j] + fractions[i] * 0x1p-8f));
    }
    return;
  }
  const uint16_t* halves = static_cast<const uint16_t*>(weights.values) + std::ptrdiff_t(index) * n;
  if (weights.type == StoredWeights::kFloat16)
    return fill([=](int j) { return from_float16(halves[j]); });
  fill([=](int j) { return from_bits(uint32_t(halves[j]) << 16); });
}

}  // namespace
}  // namespace manyclass
