// The matrices that searches read, each checked once, when it is made.
#pragma once

#include "kernels/kernels.h"
#include "memory.h"
#include "rows.h"
#include "validation.h"

namespace manyclass {

// The weights that give exact scores. Any with fewer bits are widened to float32 as they are read.
class Head {
 public:
  Head(View<const float, 2> weights, View<const float> bias);
  Head(View<const uint16_t, 2> halves, View<const float> bias, bool is_bfloat16);
  Head(View<const int8_t, 2> codes, View<const float> bias, View<const float> scale,
       View<const float> gain, View<const float> mean);
  // With no weights, for a screen that verifies nothing.
  Head(int n_classes, int n_features);

  const Head& with_weights() const {
    require(weights_.values, "This head has no weights.");
    return *this;
  }
  // The weights of n classes, which last until this thread's next call.
  const float* rows(const Kernels&, int first, int n, const SparseRow* only = nullptr) const;
  // Writes the weights of classes from `first` on.
  void widen(int first, View<float, 2> out) const;
  float score(const Kernels&, const Rows&, int64_t at, int index) const;
  void fetch(int index) const {
    prefetch(address(index, 0), std::size_t(n_features) * weights_.value_bytes);
  }

  int n_classes, n_features;
  const float* bias;

 private:
  template <class T>
  Head(StoredWeights::Type, View<const T, 2> values, View<const float> bias);

  const char* address(std::ptrdiff_t index, int feature) const {
    return static_cast<const char*>(weights_.values) +
           (index * n_features + feature) * weights_.value_bytes;
  }

  StoredWeights weights_;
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
