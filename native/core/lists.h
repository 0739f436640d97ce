// Sparse weights, as a list of classes for each feature. A row reads only its own features' lists.
#pragma once

#include <optional>
#include <variant>

#include "search.h"

namespace manyclass {

class FeatureLists final : public Search {
 public:
  using Classes = std::variant<View<const uint16_t>, View<const int32_t>>;
  using Values = std::variant<View<const int8_t>, View<const float>>;

  // A value stands for itself times its feature's scale, if there are any.
  FeatureLists(View<const int64_t> starts, Classes, Values, std::optional<View<const float>> scales,
               View<const float> bias);

  // Writes every class's score.
  void score(const Rows&, View<float, 2> out) const;

  // Calls action(class, feature, weight), a feature at a time.
  template <class Action>
  void for_each(const Action& action) const {
    const auto walk = [&](auto classes, auto values) {
      for (int feature = 0; feature < n_features; ++feature) {
        for (int64_t at = starts_[feature]; at < starts_[feature + 1]; ++at) {
          action(classes.data[at], feature, values.data[at] * (scales_ ? scales_[feature] : 1));
        }
      }
    };
    std::visit(walk, classes_, values_);
  }

 private:
  bool takes(const Rows&) const override { return true; }
  bool takes_lists() const override { return true; }
  Work run(const Rows&, const Question&) const override;
  void score_row(const Rows&, int64_t row, float* scores) const;

  const int64_t* starts_;
  Classes classes_;
  Values values_;
  const float *scales_, *bias_;
};

}  // namespace manyclass
