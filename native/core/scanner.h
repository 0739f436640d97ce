// Scans runs of the table for tiles of rows, and hands each row's bounds to the keep rule.
#pragma once

#include "keep_rules.h"

namespace manyclass {

// Bounds entries [first, first + size) of a table for n rows, of at most kTileRows.
inline void bound_tile(Verifier& verifier, const Table& table, int first, int size, int next,
                       float margin, RowState* const* tile, int n, float* bounds,
                       float* lane_peaks) {
  const Query* queries[kTileRows] = {};
  for (int r = 0; r < n; ++r) queries[r] = tile[r]->query;
  verifier.kernels.scan(table, first, size, next, queries, n, margin, bounds, lane_peaks);
  verifier.work.visits += n;
  verifier.work.scanned += int64_t(n) * size;
}

template <class Rule>
class Scanner {
 public:
  Scanner(Verifier& verifier, const ClassTable& class_table, int n_leaders, int run)
      : rule(verifier, n_leaders, run),
        verifier_(verifier),
        class_table_(class_table),
        margin_(class_table.encoder ? 1 : verifier.margin),
        run_(run),
        bounds_(std::size_t(kTileRows) * run) {}

  // `next` is the run that is likely to follow.
  void scan(int first, int next, RowState* const* tile, int n) {
    const Table& table = class_table_.table;
    const int size = std::min(run_, table.size - first);
    float lane_peaks[kTileRows * kLanes];
    bound_tile(verifier_, table, first, size, next, margin_, tile, n, bounds_.data(), lane_peaks);
    for (int r = 0; r < n; ++r) {
      const Bounds bounds{&bounds_[r * size],      class_table_.order.data + first,
                          table.spread + first,    size,
                          lane_peaks + r * kLanes, margin_};
      if (verifier_.perturbs) perturb(*tile[r], bounds);
      rule.keep(*tile[r], bounds);
    }
  }

  Rule rule;

 private:
  void perturb(const RowState& state, const Bounds& bounds) const {
    verifier_.perturb(state, bounds.classes, bounds.size, bounds.values);
    verifier_.kernels.lane_peaks(bounds.values, bounds.size, bounds.lane_peaks);
  }

  Verifier& verifier_;
  const ClassTable& class_table_;
  const float margin_;
  const int run_;
  Scratch<float> bounds_;
};

}  // namespace manyclass
