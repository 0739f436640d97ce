// A bank of scorers of which each row needs only some: a tree's nodes, or a DAG's pairs.
#pragma once

#include "rows.h"

namespace manyclass {

class Scorers {
 public:
  // Dense rows read (n_scorers, n_features) weights. Sparse rows read them transposed, with 16
  // spare columns, so that a span may start anywhere.
  Scorers(View<const float, 2> weights, View<const float> bias, bool by_feature);

  // out[row, s, i] = the row's score by scorer starts[row, s] + i, for i below counts[row, s].
  void spans(const Rows&, View<const int32_t, 2> starts, View<const int32_t, 2> counts,
             View<float, 3> out) const;

  // The scorers are the pairs (0, 1), (0, 2), ..., (1, 2), ..., positive for the second class.
  // The first class left meets the last, and rounds[row, c] is the round that c goes out in.
  void eliminate(const Rows&, View<float, 2> rounds) const;

 private:
  void check(const Rows&) const;
  // `out` has room for `count` rounded up to whole lanes.
  void score(const Rows&, int64_t row, std::ptrdiff_t first, int count, float* out) const;

  const Kernels& kernels_ = choose_kernels();
  const float *weights_, *bias_;
  int size_, n_features_;
  bool by_feature_;
};

}  // namespace manyclass
