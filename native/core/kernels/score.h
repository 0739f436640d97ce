// Exact float32 scores. A score is the same bits alone or in a tile, verified or exhaustive.
#pragma once

#include <string.h>

#include "tiles.h"

namespace manyclass {
namespace {

template <class Isa>
void score(const float* row, const float* weights, int n_classes, int n_features, float* out) {
  const std::ptrdiff_t n = n_features;
  for_tiles<4>(0, n_classes, [&](int first, auto classes) {
    typename Isa::f32x16 sums[classes.value] = {};
    const auto step = [&](std::ptrdiff_t j, auto load) {
      MANYCLASS_UNROLL for (int c = 0; c < decltype(classes)::value; ++c) {
        sums[c] = Isa::fma(load(row + j), load(weights + (first + c) * n + j), sums[c]);
      }
    };
    std::ptrdiff_t j = 0;
    for (; j + kLanes <= n; j += kLanes) step(j, [](const float* p) { return Isa::load(p); });
    if (j < n) step(j, [&](const float* p) { return Isa::load_first(p, int(n - j)); });
    MANYCLASS_UNROLL for (int c = 0; c < classes.value; ++c) out[first + c] = sum<Isa>(sums[c]);
  });
}

// Here the lanes are rows. The 16 partial sums of `score` are formed one after another.
template <class Isa, int Classes, int Panels>
void score_tile(const float* panels, const float* weights, std::ptrdiff_t n,
                typename Isa::f32x16 (&totals)[Classes][Panels]) {
  typename Isa::f32x16 parts[Classes][Panels][kLanes];
  for (std::ptrdiff_t start = 0; start < n; start += kSpan) {
    const std::ptrdiff_t end = start + kSpan < n ? start + kSpan : n;
    for (int part = 0; part < kLanes; ++part) {
      typename Isa::f32x16 sums[Classes][Panels];
      for_cells<Classes, Panels>(
          [&](int c, int p) { sums[c][p] = start ? parts[c][p][part] : Isa::splat(0); });
      for (std::ptrdiff_t j = start + part; j < end; j += kLanes, panels += kLanes) {
        for_cells<Classes, Panels>([&](int c, int p) {
          const auto rows = Isa::load(panels + p * n * kLanes);
          sums[c][p] = Isa::fma(rows, Isa::splat(weights[c * n + j]), sums[c][p]);
        });
      }
      for_cells<Classes, Panels>([&](int c, int p) { parts[c][p][part] = sums[c][p]; });
    }
  }
  for_cells<Classes, Panels>([&](int c, int p) {
    const auto* part = parts[c][p];
    const auto four = [&](int i) {
      return Isa::add(Isa::add(part[i], part[i + 8]), Isa::add(part[i + 4], part[i + 12]));
    };
    totals[c][p] = Isa::add(Isa::add(four(0), four(2)), Isa::add(four(1), four(3)));
  });
}

template <class Isa>
void score_panels(const Panels& rows, const float* weights, const float* bias, int n_classes,
                  float* scores, uint32_t* reached) {
  const std::ptrdiff_t n = rows.n_features;
  for_tiles<kTileRows>(0, n_classes, [&](int first, auto classes) {
    constexpr int kClasses = classes.value;
    for_tiles<Isa::kTileBlocks>(0, rows.size, [&](int panel, auto panels) {
      typename Isa::f32x16 totals[kClasses][panels.value];
      score_tile<Isa>(rows.values + panel * n * kLanes, weights + first * n, n, totals);
      for_cells<kClasses, panels.value>([&](int c, int p) {
        const auto total = Isa::add(totals[c][p], Isa::splat(bias[first + c]));
        const int cell = (first + c) * rows.size + panel + p;
        Isa::store(scores + cell * kLanes, total);
        reached[cell] = Isa::reach(total, Isa::load(rows.floors + (panel + p) * kLanes));
      });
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

void add_scaled(const float* row, float factor, int n, float* total) {
  for (int j = 0; j < n; ++j) total[j] += factor * row[j];
}

}  // namespace
}  // namespace manyclass
