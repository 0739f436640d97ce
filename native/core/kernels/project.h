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

constexpr int kFineStep = 8;  // features

template <class Isa, int Rows, int Panels>
void project_fine_tile(const FineProjection& p, int panel, const int16_t* rows, const float* steps,
                       float* out) {
  const std::ptrdiff_t n = p.n_features, width = p.n_panels * kLanes;
  const int16_t* codes = p.codes + panel * n * kLanes;
  out += panel * kLanes;
  for (std::ptrdiff_t start = 0; start < n; start += kChunk) {
    typename Isa::i32x16 sums[Rows][Panels] = {};
    const std::ptrdiff_t end = start + kChunk < n ? start + kChunk : n;
    const int16_t *at = codes + start * kLanes, *stop = codes + end * kLanes;
    const int16_t* values = rows + start * Rows;
    do {
      MANYCLASS_UNROLL for (int j = 0; j < kFineStep; j += 2) {
        MANYCLASS_UNROLL for (int k = 0; k < Panels; ++k) {
          const auto pairs = Isa::load_pairs(at + (k * n + j) * kLanes);
          MANYCLASS_UNROLL for (int r = 0; r < Rows; ++r) {
            sums[r][k] = Isa::accumulate_pairs(sums[r][k], pairs, values + r * kFineStep + j);
          }
        }
        MANYCLASS_RELOAD;
      }
      values += Rows * kFineStep;
    } while ((at += kFineStep * kLanes) < stop);
    for_cells<Rows, Panels>([&](int r, int k) {
      float* at = out + r * width + k * kLanes;
      const auto part = Isa::to_floats(sums[r][k]);
      Isa::store(at, start ? Isa::add(Isa::load(at), part) : part);
    });
  }
  for_cells<Rows, Panels>([&](int r, int k) {
    float* at = out + r * width + k * kLanes;
    const auto scaled = Isa::mul(Isa::load(at), Isa::load(p.scale + (panel + k) * kLanes));
    Isa::store(at, Isa::mul(scaled, Isa::splat(steps[r])));
  });
}

template <class Isa>
void project_fine(const FineProjection& p, int16_t* rows, const float* steps, int n_rows,
                  float* out) {
  const std::ptrdiff_t n = p.n_features;
  if (n_rows == 1) {
    return for_tiles<4>(0, p.n_panels, [&](int panel, auto panels) {
      project_fine_tile<Isa, 1, panels.value>(p, panel, rows, steps, out);
    });
  }
  // A tile's rows are woven together, so that one pointer walks them all.
  for (int first = 0; first < n_rows; first += kTileRows) {
    const int size = n_rows - first < kTileRows ? n_rows - first : kTileRows;
    int16_t apart[kTileRows * kMaxSigns], *woven = rows + first * n;
    memcpy(apart, woven, size * n * sizeof *rows);
    for (int j = 0; j < n; j += kFineStep) {
      for (int r = 0; r < size; ++r, woven += kFineStep) {
        memcpy(woven, apart + r * n + j, kFineStep * sizeof *rows);
      }
    }
  }
  for_tiles<Isa::kTileBlocks>(0, p.n_panels, [&](int panel, auto panels) {
    for_tiles<kTileRows>(0, n_rows, [&](std::ptrdiff_t row, auto tile_rows) {
      project_fine_tile<Isa, tile_rows.value, decltype(panels)::value>(
          p, panel, rows + row * p.n_features, steps + row, out + row * p.n_panels * kLanes);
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
