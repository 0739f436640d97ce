// The matrices that searches read, each checked once, when it is made.
#pragma once

#include <optional>

#include "kernels/kernels.h"
#include "memory.h"
#include "rows.h"
#include "validation.h"

namespace manyclass {

// Weights that another program keeps, in any form. `read` writes a class's in float32.
struct HostWeights {
  void (*read)(void* context, int64_t index, float* out);
  void (*prefetch)(void* context, int64_t index);  // or null
  void* context;
  float scale;  // which the host's lack
};

// The weights that give exact scores. Any with fewer bits are widened to float32 as they are read.
class Head {
 public:
  Head(View<const float, 2> weights, View<const float> bias);
  Head(View<const uint16_t, 2> halves, View<const float> bias, bool is_bfloat16);
  Head(View<const int8_t, 2> codes, View<const float> bias, View<const float> scale,
       View<const float> gain, View<const float> mean);
  // Such a head, with a second byte for some features.
  Head(const Head& base, View<const int8_t, 2> fractions, View<const int32_t> fine_features);
  // Sparse: a row of weights for each class.
  Head(const Rows& by_class, View<const float> bias);
  // After edits: class c has row `places[c]` of the base's rows followed by the added ones.
  Head(const Head& base, View<const float, 2> added, View<const int32_t> places,
       View<const float> bias);
  Head(int n_features, HostWeights, View<const float> bias);
  // With no weights, for a screen that verifies nothing.
  Head(int n_classes, int n_features);

  bool has_weights() const { return weights_.values || sparse_ || host_; }
  const Head& with_weights() const {
    require(has_weights(), "This head has no weights.");
    return *this;
  }
  // The weights of n classes, which last until this thread's next call.
  const float* rows(const Kernels&, int first, int n, const SparseRow* only = nullptr) const;
  // Writes the weights of classes from `first` on.
  void widen(int first, View<float, 2> out) const;
  float score(const Kernels&, const Rows&, int64_t at, int index) const;
  void fetch(int index) const {
    prefetch(bias + index);
    if (host_ && host_->prefetch) host_->prefetch(host_->context, index);
    if (sparse_ || host_) return;
    const Place at = place(index);
    prefetch(at.address(0), std::size_t(n_features) * at.in.value_bytes);
    prefetch(at.in.fractions + at.row * at.in.n_fine, at.in.n_fine);
  }
  bool bars(int index) const { return bias && bias[index] == -INFINITY; }

  int n_classes, n_features;
  const float* bias;

 private:
  template <class T>
  Head(StoredWeights::Type, View<const T, 2> values, View<const float> bias);

  struct Place {
    const StoredWeights& in;
    std::ptrdiff_t row;

    const char* address(int feature) const {
      return static_cast<const char*>(in.values) + (row * in.n_features + feature) * in.value_bytes;
    }
  };

  Place place(int index) const {
    const int row = places_ ? places_[index] : index;
    return row < n_stored_ ? Place{weights_, row} : Place{added_, row - n_stored_};
  }
  // Whether these classes' weights already lie one after another, in float32.
  bool is_in_place(int first, int n) const;
  void widen(const Kernels&, int index, const SparseRow* only, float* out) const;

  StoredWeights weights_, added_{};
  std::optional<Rows> sparse_;
  std::optional<HostWeights> host_;
  int n_stored_ = n_classes;
  const int32_t* places_ = nullptr;
};

// From (n_features, 16 p) weights, so that a non-zero reads its outputs' weights in one run.
Projection by_feature(View<const float, 2> weights, View<const float> bias);

// From (n_features, 16 p) codes, and each feature's middle and step.
RoundedWeights rounded_by_feature(View<const int8_t, 2> codes, View<const float, 2> grids);

// What a search must know of each kind of table.
struct Traits {
  // Signs need look-up tables from each row, and give estimates that are rough but unbiased.
  bool has_signs;
  // A lone visit costs about twice a shared one, but if it finds the winner it spares most others.
  // With signs it costs twice that again, since rows share the unpacking too.
  int shared_per_lone;
};

inline Traits traits(const Table& table) {
  constexpr Traits kSigns{true, 12}, kWholeNumbers{false, 6};
  return table.bits == 1 ? kSigns : kWholeNumbers;
}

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
