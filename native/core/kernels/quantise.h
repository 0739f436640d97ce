// One row to int8, within the limits that kernels.h proves safe.
#pragma once

#include <math.h>
#include <string.h>

#include "tiles.h"

namespace manyclass {
namespace {

float peak(const float* values, std::size_t n) {
  // Magnitudes order like their bits, with infinity and then NaN on top.
  int32_t top = 0;
  for (std::size_t i = 0; i < n; ++i) {
    int32_t bits;
    memcpy(&bits, values + i, sizeof bits);
    bits &= 0x7fffffff;
    top = bits > top ? bits : top;
  }
  float magnitude;
  memcpy(&magnitude, &top, sizeof top);
  return magnitude;
}

template <class Isa>
float weighted_norm(const float* values, const float* weights, int n) {
  typename Isa::f32x16 squares = {};
  const auto add = [&](auto value, auto weight) {
    const auto x = Isa::mul(value, weight);
    squares = Isa::fma(x, x, squares);
  };
  int j = 0;
  for (; j + kLanes <= n; j += kLanes) add(Isa::load(values + j), Isa::load(weights + j));
  if (j < n) add(Isa::load_first(values + j, n - j), Isa::load_first(weights + j, n - j));
  return sqrtf(sum<Isa>(squares));
}

void balance(const float* row, const float* mean, const float* gain, int n, float* out) {
  for (int j = 0; j < n; ++j) out[j] = (row[j] - mean[j]) * gain[j];
}

// Past 2^23 a float has no fraction, so this rounds to the nearest even integer.
template <class Isa>
typename Isa::f32x16 rounded(typename Isa::f32x16 x) {
  return Isa::add(Isa::add(x, Isa::splat(0x1.8p23f)), Isa::splat(-0x1.8p23f));
}

template <class Isa>
float largest_half_norm(const float* values, int width, float unit) {
  float largest = 0;
  for (int start = 0; start < width; start += kChunk) {
    typename Isa::f32x16 squares = {};
    for (int j = start; j < width && j < start + kChunk; j += kLanes) {
      const auto x = Isa::mul(Isa::load(values + j), Isa::splat(unit));
      squares = Isa::fma(x, x, squares);
    }
    float four[4];
    Isa::fold(squares, four);
    for (int half = 0; half < 4; half += 2) {
      const float sum = four[half] + four[half + 1];
      largest = sum > largest ? sum : largest;
    }
  }
  return sqrtf(largest);
}

template <class Isa>
void quantise(const float* values, const float* dither, int width, Query& query) {
  const float top = peak(values, width);
  if (!(top > 1e-30f && top < 1e30f)) {  // out of range: all of the row counts as error
    memset(query.codes, 0, width);
    memset(query.half_sums, 0, (width + kChunk - 1) / kChunk * 2 * sizeof(int16_t));
    query.scale = 0;
    query.norm = query.error_norm = top * sqrtf(float(width));
    return;
  }
  const float unit = 1 / top;
  const float by_norm = kHalfNorm / largest_half_norm<Isa>(values, width, unit);
  const float gain = unit * (by_norm < kRowPeak ? by_norm : kRowPeak);

  typename Isa::f32x16 squares = {}, error_squares = {};
  for (int start = 0; start < width; start += kChunk) {
    typename Isa::f32x16 sums = {};
    for (int j = start; j < width && j < start + kChunk; j += kLanes) {
      const auto x = Isa::mul(Isa::load(values + j), Isa::splat(gain));
      const auto code = rounded<Isa>(dither ? Isa::add(x, Isa::load(dither + j)) : x);
      const auto error = Isa::fma(code, Isa::splat(-1), x);
      Isa::store_codes(query.codes + j, code);
      sums = Isa::add(sums, code);
      squares = Isa::fma(x, x, squares);
      error_squares = Isa::fma(error, error, error_squares);
    }
    float four[4];
    Isa::fold(sums, four);
    query.half_sums[start / kChunk * 2] = int16_t(four[0] + four[1]);
    query.half_sums[start / kChunk * 2 + 1] = int16_t(four[2] + four[3]);
  }
  query.scale = 1 / gain;
  query.norm = sqrtf(sum<Isa>(squares)) * query.scale;
  query.error_norm = sqrtf(sum<Isa>(error_squares)) * query.scale;
}

template <class Isa>
float quantise_fine(const float* values, int width, int16_t* codes, Query& query) {
  const float top = peak(values, width);
  if (!(top > 1e-30f && top < 1e30f)) {
    memset(codes, 0, width * sizeof *codes);
    query.norm = query.error_norm = top * sqrtf(float(width));
    return 0;
  }
  const float unit = 1 / top;
  float largest = 0, total = 0;
  for (int start = 0; start < width; start += kChunk) {
    typename Isa::f32x16 squares = {};
    for (int j = start; j < width && j < start + kChunk; j += kLanes) {
      const auto x = Isa::mul(Isa::load(values + j), Isa::splat(unit));
      squares = Isa::fma(x, x, squares);
    }
    const float chunk = sum<Isa>(squares);
    largest = chunk > largest ? chunk : largest;
    total += chunk;
  }
  const float gain = unit * (kFineNorm / sqrtf(largest));
  typename Isa::f32x16 error_squares = {};
  for (int j = 0; j < width; j += kLanes) {
    const auto x = Isa::mul(Isa::load(values + j), Isa::splat(gain));
    const auto code = rounded<Isa>(x), error = Isa::fma(code, Isa::splat(-1), x);
    error_squares = Isa::fma(error, error, error_squares);
    float whole[kLanes];
    Isa::store(whole, code);
    for (int i = 0; i < kLanes; ++i) codes[j + i] = int16_t(whole[i]);
  }
  query.norm = sqrtf(total) * top;
  query.error_norm = sqrtf(sum<Isa>(error_squares)) / gain;
  return 1 / gain;
}

}  // namespace
}  // namespace manyclass
