// A selector says which classes may compete for a row.
#pragma once

#include <algorithm>
#include <optional>

#include "validation.h"

namespace manyclass {

// A sorted list of classes for each row: `spans` has where it starts and ends among `classes`.
struct Lists {
  Lists(View<const int32_t> classes, View<const int64_t, 2> spans)
      : classes(classes), n_rows(spans.shape[0]), spans(spans.shaped(n_rows, 2)) {
    for (const int64_t* span = this->spans; span < this->spans + 2 * n_rows; span += 2) {
      require(0 <= span[0] && span[0] <= span[1] && span[1] <= classes.size(),
              "A row's list is out of range.");
    }
  }

  View<const int32_t> of(int64_t row) const {
    return {classes.data + spans[2 * row], {spans[2 * row + 1] - spans[2 * row]}};
  }

  // Without branches, since the answer is as likely one way as the other.
  bool has(int64_t row, int32_t index) const {
    auto [first, size] = of(row);
    if (!size[0]) return false;
    for (int64_t n = size[0]; n > 1; n -= n / 2) first += first[n / 2] <= index ? n / 2 : 0;
    return *first == index;
  }

  View<const int32_t> classes;
  int64_t n_rows;
  const int64_t* spans;
};

// A class competes if the mask has it and the row does not exclude it. With `listed`, only those
// are scored, which takes a search that can score one class at a time.
struct Selector {
  std::optional<View<const bool>> mask = {};
  std::optional<Lists> listed = {}, excluded = {};

  bool filters() const { return mask || excluded; }

  bool admits(int64_t row, int32_t index) const {
    return (!mask || (index < mask->shape[0] && mask->data[index])) &&
           !(excluded && excluded->has(row, index));
  }

  void check(int64_t n_rows) const {
    require((!listed || listed->n_rows == n_rows) && (!excluded || excluded->n_rows == n_rows),
            "Each row needs a list of classes.");
  }
};

}  // namespace manyclass
