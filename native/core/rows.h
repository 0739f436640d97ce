// A batch of input rows, dense or CSR.
#pragma once

#include <cmath>

#include "kernels/kernels.h"
#include "validation.h"

namespace manyclass {

class Rows {
 public:
  explicit Rows(View<const float, 2> matrix)
      : size(matrix.shape[0]), n_features(matrix.side(1)), values_(matrix.data) {}

  Rows(View<const float> values, View<const int32_t> indices, View<const int64_t> starts,
       int n_features)
      : size(starts.size() - 1),
        n_features(n_features),
        values_(values.data),
        indices_(indices.shaped(values.size())),
        starts_(starts.data) {
    require(size >= 0 && starts_[0] >= 0 && std::is_sorted(starts_, starts_ + size + 1) &&
                starts_[size] <= values.size() && n_features > 0 &&
                all_below(indices_ + starts_[0], starts_[size] - starts_[0], n_features),
            "The sparse matrix has indices out of range.");
  }

  int64_t size;
  int n_features;

  bool is_sparse() const { return starts_; }
  const float* dense(int64_t row) const { return values_ + row * n_features; }
  SparseRow sparse(int64_t row) const {
    return {indices_ + starts_[row], values_ + starts_[row], starts_[row + 1] - starts_[row]};
  }

  // At most n rows, from `first` on.
  Rows slice(int64_t first, int64_t n) const {
    Rows part = *this;
    part.size = std::min(n, size - first);
    if (is_sparse()) {
      part.starts_ += first;
    } else {
      part.values_ = dense(first);
    }
    return part;
  }

  float dot(const Kernels& kernels, int64_t row, const float* weights) const {
    if (is_sparse()) return kernels.score_sparse(sparse(row), weights);
    float product;
    kernels.score(dense(row), weights, 1, n_features, &product);
    return product;
  }

  void require_features(int n) const {
    require(n_features == n, "X has the wrong number of features.");
  }

  void require_finite(const Kernels& kernels) const {
    const float peak = is_sparse() ? kernels.peak(values_ + *starts_, starts_[size] - *starts_)
                                   : kernels.peak(values_, size * n_features);
    require(std::isfinite(peak), "X contains NaN, infinity or a value too large for float32.");
  }

 private:
  const float* values_;
  const int32_t* indices_ = nullptr;
  const int64_t* starts_ = nullptr;
};

}  // namespace manyclass
