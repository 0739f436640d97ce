// A selector says which classes may compete for a row.
#pragma once

#include <cstdint>

namespace manyclass {

class Selector {
 public:
  virtual ~Selector() = default;
  virtual bool admits(int64_t row, int32_t index) const = 0;
};

// Every class competes. A null selector spares the scan a call for each.
constexpr const Selector* kAllClasses = nullptr;

}  // namespace manyclass
