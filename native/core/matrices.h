// The matrices that searches read, each checked once, when it is made.
#pragma once

#include "kernels/kernels.h"
#include "memory.h"
#include "rows.h"
#include "validation.h"

namespace manyclass {

// The exact weights, a row for each class.
struct Head {
  Head(View<const float, 2> weights, View<const float> bias);
  // With no weights, for a screen that verifies nothing.
  Head(int n_classes, int n_features);

  const Head& with_weights() const {
    require(weights, "This head has no weights.");
    return *this;
  }
  const float* row(int index) const { return weights + std::ptrdiff_t(index) * n_features; }
  float score(const Kernels& kernels, const Rows& rows, int64_t at, int index) const {
    if (rows.is_sparse()) {  // each non-zero reads a line of its own
      const SparseRow sparse = rows.sparse(at);
      for (int64_t i = 0; i < sparse.size; ++i) prefetch(row(index) + sparse.indices[i]);
    }
    return rows.dot(kernels, at, row(index)) + bias[index];
  }

  int n_classes, n_features;
  const float *weights, *bias;
};

// From (n_features, 16 p) weights, so that a non-zero reads its outputs' weights in one run.
Projection by_feature(View<const float, 2> weights, View<const float> bias);

// From (n_features, 16 p) codes, and each feature's middle and step.
RoundedWeights rounded_by_feature(View<const int8_t, 2> codes, View<const float, 2> grids);

// A table laid out for the scan, with codes of (size / 16, entry_bytes / 4, 16, 4).
struct InterleavedTable : Table {
  InterleavedTable(View<const uint8_t, 4> codes, View<const float> scale, View<const float> offset,
                   View<const float> spread, int packed = 0, int bits = 8);

  // The entries after the first n must be padding, which no floor admits.
  void require_entries(int n) const;
};

// A table laid out for gathering, with codes of (size, width).
struct GatheredTable : Table {
  GatheredTable(View<const uint8_t, 2> codes, View<const float> scale, View<const float> offset,
                View<const float> spread);
};

// Times a query's scale or spread, this exceeds every term of a bound, at any margin.
float reach_of(const Kernels&, const Table&);

}  // namespace manyclass
