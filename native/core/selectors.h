// A selector says which classes may compete for a row.
#pragma once

#include "validation.h"

namespace manyclass {

class Selector {
 public:
  virtual ~Selector() = default;
  virtual bool admits(int64_t row, int32_t index) const = 0;
};

// A sorted list of classes for each row: `spans` has where it starts and ends among `classes`.
class Lists final : public Selector {
 public:
  Lists(View<const int32_t> classes, View<const int64_t, 2> spans)
      : classes_(classes), spans_(spans) {}

  View<const int32_t> of(int64_t row) const {
    const int64_t* span = spans_.shaped(spans_.shape[0], 2) + 2 * row;
    require(
        row < spans_.shape[0] && 0 <= span[0] && span[0] <= span[1] && span[1] <= classes_.size(),
        "A row's list is out of range.");
    return {classes_.data + span[0], {span[1] - span[0]}};
  }

  bool admits(int64_t row, int32_t index) const override {
    const View<const int32_t> list = of(row);
    return std::binary_search(list.data, list.data + list.size(), index);
  }

 private:
  View<const int32_t> classes_;
  View<const int64_t, 2> spans_;
};

// Every class competes. A null selector spares the scan a call for each.
constexpr const Selector* kAllClasses = nullptr;

}  // namespace manyclass
