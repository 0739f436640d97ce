// Exact float32 scores. A score is the same bits alone or in a tile, verified or exhaustive.
#pragma once

#include <string.h>

#include "tiles.h"

namespace manyclass {
namespace {

template <class Isa, int Rows, int Classes>
void score_tile(const float* rows, const float* weights, std::ptrdiff_t n, float* out,
                std::ptrdiff_t out_stride) {
  typename Isa::f32x16 sums[Rows][Classes] = {};
  const auto step = [&](std::ptrdiff_t j, auto load) {
    MANYCLASS_UNROLL for (int c = 0; c < Classes; ++c) {
      const auto w = load(weights + c * n + j);
      MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
        sums[r][c] = Isa::fma(load(rows + r * n + j), w, sums[r][c]);
      }
    }
  };
  std::ptrdiff_t j = 0;
  for (; j + kLanes <= n; j += kLanes) step(j, [](const float* p) { return Isa::load(p); });
  if (j < n) step(j, [&](const float* p) { return Isa::load_first(p, int(n - j)); });
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    MANYCLASS_UNROLL for (int c = 0; c < Classes; ++c) {
      out[r * out_stride + c] = sum<Isa>(sums[r][c]);
    }
  }
}

template <class Isa>
void score(const float* rows, int n_rows, const float* weights, int n_classes, int n_features,
           float* out, int out_stride) {
  for_tiles<Isa::kScoreClasses>(0, n_classes, [&](std::ptrdiff_t c, auto classes) {
    for_tiles<Isa::kScoreRows>(0, n_rows, [&](std::ptrdiff_t r, auto tile_rows) {
      score_tile<Isa, tile_rows.value, decltype(classes)::value>(
          rows + r * n_features, weights + c * n_features, n_features, out + r * out_stride + c,
          out_stride);
    });
  });
}

// Sums in the order of project_sparse, which scores sparse rows exhaustively.
template <class Isa>
float score_sparse(SparseRow row, const float* weights) {
  float total = 0;
  for (int64_t i = 0; i < row.size; ++i) {
    total = Isa::fma(row.values[i], weights[row.indices[i]], total);
  }
  return total;
}

}  // namespace
}  // namespace manyclass
