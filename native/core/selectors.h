// A selector says which classes may compete for a row.
#pragma once

#include "validation.h"

namespace manyclass {

// A sorted list of classes for each row: `spans` has where it starts and ends among `classes`.
struct Lists {
  View<const int32_t> classes;
  View<const int64_t, 2> spans;

  View<const int32_t> of(int64_t row) const {
    const int64_t* span = spans.shaped(spans.shape[0], 2) + 2 * row;
    require(row < spans.shape[0] && 0 <= span[0] && span[0] <= span[1] && span[1] <= classes.size(),
            "A row's list is out of range.");
    return {classes.data + span[0], {span[1] - span[0]}};
  }
};

}  // namespace manyclass
