// A screen's arrays, and the encoding of rows as its int8 queries.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "rows.h"

namespace manyclass {

// Rows at low rank. A row's spread is the norm of its outputs times `spread_weights`.
struct Projector {
  Projection projection;
  const float* spread_weights;
};

// Rows at full width, with a spread that bounds every rounding (see quantise.py).
struct Balancer {
  const float *mean, *gain;
  float error_weight;
};

struct Screen {
  const Kernels* kernels;
  Head head;
  // Tables hold classes less this one; a row's product with it is added back as its "shift".
  const float* mean_class;
  std::optional<Projector> projector;  // without one, `table` is at full width
  std::optional<Balancer> balancer;
  Table table;
  int n_screened;               // any later classes were added afterwards, and are always verified
  const int32_t* order;         // the class at each position of `table`
  float reach;                  // times a query's scale or spread, bounds every term of a bound
  std::optional<Table> router;  // an entry for each run of `group_size` positions
  int group_size;
  std::optional<Table> refinement;  // at full width, in class order
};

// Memory for a block of queries, and the ways to fill it.
class Queries {
 public:
  Queries(const Screen& screen, int capacity, int width)
      : screen_(screen),
        width_(width),
        n_sums_((width + kChunk - 1) / kChunk * 2),
        values_(std::size_t(std::min(capacity, kProjected) + 1) * width),
        codes_(std::size_t(capacity) * width),
        half_sums_(std::size_t(capacity) * n_sums_),
        queries_(capacity) {
    for (std::size_t i = 0; i < std::size_t(capacity); ++i) {
      queries_[i].codes = &codes_[i * width];
      queries_[i].half_sums = &half_sums_[i * n_sums_];
    }
  }

  const Query& operator[](int slot) const { return queries_[slot]; }

  // Encodes rows [first, first + n) for the screen's table.
  void encode(const Rows& rows, int64_t first, int n) {
    for (int start = 0; start < n; start += kProjected) {
      const int count = std::min(kProjected, n - start);
      rows.require_finite(*screen_.kernels, first + start, count);
      if (screen_.projector) {
        project(rows, first + start, count, start);
      } else {
        for (int i = start; i < start + count; ++i) balance(rows.dense(first + i), i);
      }
    }
  }

  void balance(const float* row, int slot) {
    const Balancer& balancer = *screen_.balancer;
    const int n = screen_.head.n_features;
    screen_.kernels->balance(row, balancer.mean, balancer.gain, n, values_.data());
    std::fill(&values_[n], &values_[width_], 0.f);
    Query& query = queries_[slot];
    screen_.kernels->quantise(values_.data(), width_, query);
    const double norm = query.norm, error = double(balancer.error_weight) * query.error_norm;
    query.spread = float(std::sqrt(norm * norm + error * error));
  }

 private:
  static constexpr int kProjected = 8 * kTileRows;

  void project(const Rows& rows, int64_t first, int n, int slot) {
    const Kernels& kernels = *screen_.kernels;
    const auto& [projection, spread_weights] = *screen_.projector;
    float *weighted = values_.data(), *outputs = weighted + width_;
    if (!rows.is_sparse()) kernels.project(projection, rows.dense(first), n, outputs);
    for (int i = 0; i < n; ++i, outputs += width_) {
      if (rows.is_sparse()) kernels.project_sparse(projection, rows.sparse(first + i), outputs);
      Query& query = queries_[slot + i];
      kernels.quantise(outputs, width_, query);
      for (int j = 0; j < width_; ++j) weighted[j] = outputs[j] * spread_weights[j];
      kernels.score(weighted, weighted, 1, width_, &query.spread);
      query.spread = std::sqrt(query.spread);
    }
  }

  const Screen& screen_;
  int width_, n_sums_;
  Scratch<float> values_;
  Scratch<int8_t> codes_;
  Scratch<int16_t> half_sums_;
  Scratch<Query> queries_;
};

}  // namespace manyclass
