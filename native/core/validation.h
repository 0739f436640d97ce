// Arrays as callers hand them over. The core borrows them, and checks every shape and index before
// a kernel sees it, so that no input or damaged model file can be read out of bounds.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace manyclass {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A contiguous array in row-major order.
template <class T, int N = 1>
struct View {
  using Shape = std::array<int64_t, N>;

  T* data;
  Shape shape;

  int64_t size() const {
    int64_t product = 1;
    for (int64_t side : shape) product *= side;
    return product;
  }

  // A side that an int can hold with room to spare.
  int side(int axis) const {
    require(shape[axis] > 0 && shape[axis] < 1 << 30, "An array is empty or too large.");
    return int(shape[axis]);
  }

  template <class... Sides>
  T* shaped(Sides... sides) const {
    require(shape == Shape{int64_t(sides)...}, "The arrays' shapes do not match.");
    return data;
  }
};

template <class Index>
bool all_below(const Index* indices, int64_t n, int limit) {
  uint32_t top = 0;
  for (int64_t i = 0; i < n; ++i) top = std::max(top, uint32_t(indices[i]));
  return top < uint32_t(limit);
}

inline int round_up(int n, int step) { return (n + step - 1) / step * step; }

}  // namespace manyclass
