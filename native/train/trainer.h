// Coordinate descent on working sets of one matrix of rows, with its arguments checked.
#pragma once

#include <string>

#include "descent.h"

namespace manyclass {

class Trainer {
 public:
  explicit Trainer(const Rows& X) : X_(X) {}

  Progress binary(const std::string& loss, View<const int64_t> rows, View<const float> signed_costs,
                  View<float> alpha, View<float> scorer, double tolerance, int max_epochs) const;

  // Row i may move the scorers classes[starts[i]] up to classes[starts[i + 1]].
  double crammer_singer(View<const int64_t> rows, View<const float> costs,
                        View<const int64_t> starts, View<const int32_t> classes, View<float> alpha,
                        View<float, 2> scorers, double gap, int max_epochs) const;

 private:
  WorkingSet working_set(View<const int64_t> rows) const;

  const Kernels& kernels_ = choose_kernels();
  Rows X_;
};

}  // namespace manyclass
