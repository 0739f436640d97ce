// Searches that score every class, without writing a rows x classes matrix.
#pragma once

#include "matrices.h"
#include "search.h"

namespace manyclass {

class DenseSearch final : public Search {
 public:
  explicit DenseSearch(const Head& head)
      : Search(head.n_classes, head.n_features), head_(head.with_weights()) {}

 private:
  bool takes(const Rows& rows) const override { return !rows.is_sparse(); }
  Work run(const Rows&, const Question&) const override;

  Head head_;
};

// Scores only the classes that the question's lists name, for rows of either kind.
class ListSearch final : public Search {
 public:
  explicit ListSearch(const Head& head)
      : Search(head.n_classes, head.n_features), head_(head.with_weights()) {}

 private:
  bool takes(const Rows&) const override { return true; }
  bool takes_lists() const override { return true; }
  Work run(const Rows&, const Question&) const override;

  Head head_;
};

// Takes the head transposed and padded to whole lanes. Padding has a bias of minus infinity.
class SparseSearch final : public Search {
 public:
  SparseSearch(View<const float, 2> weights, View<const float> bias)
      : Search(weights.side(1), weights.side(0)), weights_(by_feature(weights, bias)) {}

 private:
  bool takes(const Rows& rows) const override { return rows.is_sparse(); }
  Work run(const Rows&, const Question&) const override;

  Projection weights_;
};

// The same answer from rounded weights: only classes that rounding leaves in doubt are scored.
class RoundedSearch final : public Search {
 public:
  RoundedSearch(const Head&, View<const int8_t, 2> codes, View<const float, 2> grids);

 private:
  bool takes(const Rows& rows) const override { return rows.is_sparse(); }
  Work run(const Rows&, const Question&) const override;

  Head head_;
  RoundedWeights weights_;
};

}  // namespace manyclass
