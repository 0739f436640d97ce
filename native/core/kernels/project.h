// Rows times a float matrix. Each output is summed feature by feature, whatever the batch.
#pragma once

#include "tiles.h"

namespace manyclass {
namespace {

template <class Isa, int Rows, int Panels>
void project_tile(const Projection& p, int panel, const float* rows, float* out) {
  typename Isa::f32x16 sums[Rows][Panels] = {};
  const std::ptrdiff_t n = p.n_features;
  const float* weights = p.weights + panel * p.panel_stride;
  for (std::ptrdiff_t j = 0; j < n; ++j, weights += p.feature_stride) {
    MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
      const auto x = Isa::splat(rows[r * n + j]);
      MANYCLASS_UNROLL for (int k = 0; k < Panels; ++k) {
        sums[r][k] = Isa::fma(x, Isa::load(weights + k * p.panel_stride), sums[r][k]);
      }
    }
  }
  MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
    MANYCLASS_UNROLL for (int k = 0; k < Panels; ++k) {
      const int column = (panel + k) * kLanes;
      Isa::store(out + r * p.n_panels * kLanes + column,
                 Isa::add(sums[r][k], Isa::load(p.bias + column)));
    }
  }
}

template <class Isa>
void project(const Projection& p, const float* rows, int n_rows, float* out) {
  if (n_rows == 1) {  // a lone row needs more panels at once to hide the latency of a sum
    return for_tiles<4>(0, p.n_panels, [&](int panel, auto panels) {
      project_tile<Isa, 1, panels.value>(p, panel, rows, out);
    });
  }
  for_tiles<Isa::kTileBlocks>(0, p.n_panels, [&](int panel, auto panels) {
    for_tiles<kTileRows>(0, n_rows, [&](std::ptrdiff_t row, auto tile_rows) {
      project_tile<Isa, tile_rows.value, decltype(panels)::value>(
          p, panel, rows + row * p.n_features, out + row * p.n_panels * kLanes);
    });
  });
}

template <class Isa>
void project_sparse(const Projection& p, SparseRow row, float* out) {
  for_tiles<Isa::kSparsePanels>(0, p.n_panels, [&](int panel, auto panels) {
    typename Isa::f32x16 sums[panels.value] = {};
    for (int64_t i = 0; i < row.size; ++i) {
      const auto x = Isa::splat(row.values[i]);
      const float* weights = p.weights + panel * p.panel_stride + row.indices[i] * p.feature_stride;
      MANYCLASS_UNROLL for (int k = 0; k < panels.value; ++k) {
        sums[k] = Isa::fma(x, Isa::load(weights + k * p.panel_stride), sums[k]);
      }
    }
    MANYCLASS_UNROLL for (int k = 0; k < panels.value; ++k) {
      const int column = (panel + k) * kLanes;
      Isa::store(out + column, Isa::add(sums[k], Isa::load(p.bias + column)));
    }
  });
}

// Memory is the limit here, so several features' codes are read side by side, each in one run.
template <class Isa>
void project_rounded(const RoundedWeights& weights, SparseRow row, float* out) {
  const std::ptrdiff_t width = weights.width;
  for (std::ptrdiff_t c = 0; c < width; ++c) out[c] = 0;
  for_tiles<kTileRows>(0, int(row.size), [&](int first, auto n) {
    const int8_t* codes[n.value];
    typename Isa::f32x16 factors[n.value];
    MANYCLASS_UNROLL for (int i = 0; i < n.value; ++i) {
      const int32_t feature = row.indices[first + i];
      codes[i] = weights.codes + feature * width;
      factors[i] = Isa::splat(row.values[first + i] * weights.grids[feature].step);
    }
    for (std::ptrdiff_t c = 0; c < width; c += kLanes) {
      auto sums = Isa::load(out + c);
      MANYCLASS_UNROLL for (int i = 0; i < n.value; ++i) {
        sums = Isa::fma(factors[i], Isa::load_whole(codes[i] + c), sums);
      }
      Isa::store(out + c, sums);
    }
  });
}

}  // namespace
}  // namespace manyclass
