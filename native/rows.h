// A batch of input rows, dense or CSR, and the exact head that scores them.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <stdexcept>

#include "kernels/kernels.h"

namespace manyclass {

inline void prefetch([[maybe_unused]] const void* start, [[maybe_unused]] std::size_t bytes) {
#if defined(__GNUC__)
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes, 1024); at += 64) {
    __builtin_prefetch(static_cast<const char*>(start) + at);
  }
#endif
}

struct Rows {
  const float* values;
  const int32_t* indices;  // null for dense rows
  const int64_t* starts;
  int64_t size;
  int n_features;

  bool is_sparse() const { return starts; }
  const float* dense(int64_t row) const { return values + row * n_features; }
  SparseRow sparse(int64_t row) const {
    return {indices + starts[row], values + starts[row], starts[row + 1] - starts[row]};
  }

  float dot(const Kernels& kernels, int64_t row, const float* weights) const {
    if (is_sparse()) return kernels.score_sparse(sparse(row), weights);
    float product;
    kernels.score(dense(row), weights, 1, n_features, &product);
    return product;
  }

  void require_finite(const Kernels& kernels, int64_t first, int n) const {
    const float peak = is_sparse()
                           ? kernels.peak(values + starts[first], starts[first + n] - starts[first])
                           : kernels.peak(dense(first), std::size_t(n) * n_features);
    if (!std::isfinite(peak)) {
      throw std::invalid_argument("X contains NaN, infinity or a value too large for float32.");
    }
  }
};

struct Head {
  const float *weights, *bias;
  int n_classes, n_features;

  const float* row(int index) const { return weights + std::ptrdiff_t(index) * n_features; }
};

// Uninitialised working memory that starts on a cache line.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t n) : bytes_(new char[n * sizeof(T) + 63]) {}
  T* data() const {
    return reinterpret_cast<T*>((reinterpret_cast<std::uintptr_t>(bytes_.get()) + 63) / 64 * 64);
  }
  T& operator[](std::size_t i) const { return data()[i]; }

 private:
  std::unique_ptr<char[]> bytes_;
};

}  // namespace manyclass
