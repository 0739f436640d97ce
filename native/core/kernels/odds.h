// Scores to odds. The C library's exponential differs between systems, so this has its own, in
// plain arithmetic that compilers vectorise and every processor rounds alike.
#pragma once

#include <float.h>

#include "tiles.h"

namespace manyclass {
namespace {

inline float lesser(float a, float b) { return a < b ? a : b; }

// e^-|x| as 2^n e^r, with r within ln 2 / 2 of zero. From 88 on, n is -127 and the result is 0.
inline float decay(float x) {
  // Magnitudes order like their bits, and a comparison of floats would keep the loop scalar.
  const int32_t magnitude = bits_of(x) & 0x7fffffff, limit = bits_of(88);
  x = -from_bits(magnitude < limit ? magnitude : limit);
  const float n = (x * 1.442695f + 0x1.8p23f) - 0x1.8p23f;
  const float r = (x - n * 0x1.62ep-1f) - n * 3.1946184e-5f;  // the first product is exact
  const float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
  const float power = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * tail)));
  return power * from_bits(uint32_t(int32_t(n) + 127) << 23);
}

double to_odds(Link link, float best, float ceiling, int n, float* scores) {
  const float sharpness = lesser(1 / link.temperature, FLT_MAX);
  for (int i = 0; i < n; ++i) scores[i] = lesser(scores[i], ceiling);
  if (link.sigmoids) {  // sigmoid(z) = e^min(z, 0) / (1 + e^-|z|)
    const float top = lesser(best, 0);
    for (int i = 0; i < n; ++i) {
      const float negative = from_bits(bits_of(scores[i]) < 0 ? bits_of(scores[i]) : 0);
      scores[i] = decay((negative - top) * sharpness) / (1 + decay(scores[i] * sharpness));
    }
  } else {
    for (int i = 0; i < n; ++i) scores[i] = decay((scores[i] - best) * sharpness);
  }
  // In float32, a long tail of small odds would vanish beside the best class's.
  double lanes[kLanes] = {}, total = 0;
  int at = 0;
  for (; at + kLanes <= n; at += kLanes) {
    for (int i = 0; i < kLanes; ++i) lanes[i] += scores[at + i];
  }
  for (; at < n; ++at) total += scores[at];
  for (double lane : lanes) total += lane;
  return total;
}

}  // namespace
}  // namespace manyclass
