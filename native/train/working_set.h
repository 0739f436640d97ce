// The rows that coordinate descent visits, each with a constant 1 as its last feature.
//
// Rows mostly share a large mean, and every coordinate step then moves all the other rows'
// scores. So the scorer's part along the mean u gets a proximal term: it follows only a share
// `pull` of each step, and catches up between epochs (the method of multipliers). The solution
// is the same, in several times fewer epochs.
#pragma once

#include <algorithm>
#include <vector>

#include "../core/memory.h"
#include "../core/rows.h"

namespace manyclass {

class WorkingSet {
 public:
  WorkingSet(const Kernels& kernels, const Rows& X, const int64_t* rows, int64_t size)
      : size(size),
        width(X.n_features + 1),
        mean(width),
        along(size),
        curvature(size),
        kernels_(kernels),
        X_(X),
        rows_(rows) {
    for (int64_t i = 0; i < size; ++i) add(i, 1.f / size, mean.data());
    const float norm = std::sqrt(product(mean.data(), mean.data()));
    for (float& value : mean) value /= norm;
    double total_along = 0, total_across = 0;
    for (int64_t i = 0; i < size; ++i) {
      along[i] = dot(i, mean.data());
      const double square = squared_norm(i);
      curvature[i] = std::max(square - along[i] * along[i], 1e-5 * square);
      total_along += along[i] * along[i];
      total_across += curvature[i];
    }
    pull = std::clamp(kMeanShare * total_across / total_along, 1e-4, 1.0);
    for (int64_t i = 0; i < size; ++i) curvature[i] += pull * along[i] * along[i];
  }

  float dot(int64_t i, const float* scorer) const {
    if (!X_.is_sparse()) return X_.dot(kernels_, rows_[i], scorer) + scorer[width - 1];
    const auto [indices, values, n] = X_.sparse(rows_[i]);
    float sums[4] = {scorer[width - 1]};
    int64_t j = 0;
    for (; j + 4 <= n; j += 4) {
      for (int k = 0; k < 4; ++k) sums[k] += values[j + k] * scorer[indices[j + k]];
    }
    for (; j < n; ++j) sums[0] += values[j] * scorer[indices[j]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  void add(int64_t i, float factor, float* scorer) const {
    scorer[width - 1] += factor;
    if (!X_.is_sparse()) return kernels_.add_scaled(X_.dense(rows_[i]), factor, width - 1, scorer);
    const auto [indices, values, n] = X_.sparse(rows_[i]);
    for (int64_t j = 0; j < n; ++j) scorer[indices[j]] += factor * values[j];
  }

  void add_mean(float factor, float* scorer) const {
    kernels_.add_scaled(mean.data(), factor, width, scorer);
  }

  float product(const float* a, const float* b) const { return product(a, b, width); }

  void fetch(int64_t i) const {
    if (!X_.is_sparse()) return prefetch(X_.dense(rows_[i]), 256);
    prefetch(X_.sparse(rows_[i]).indices, 128);
    prefetch(X_.sparse(rows_[i]).values, 128);
  }

  // std::shuffle differs between standard libraries.
  void shuffle(std::vector<int64_t>& order) {
    for (std::size_t n = order.size(); n > 1; --n) {
      random_ = random_ * 6364136223846793005u + 1442695040888963407u;
      std::swap(order[n - 1], order[(random_ >> 32) * n >> 32]);
    }
  }

  const int64_t size;
  const int width;
  std::vector<float> mean;               // u, of unit length
  std::vector<double> along, curvature;  // a row's part along u, and the dual's second derivative
  double pull;

 private:
  static constexpr double kMeanShare = 0.25;  // of a row's curvature that u may keep

  float product(const float* a, const float* b, int n) const {
    float total;
    kernels_.score(a, b, 1, n, &total);
    return total;
  }

  double squared_norm(int64_t i) const {
    const float* values = X_.is_sparse() ? X_.sparse(rows_[i]).values : X_.dense(rows_[i]);
    return 1 + product(values, values, X_.is_sparse() ? X_.sparse(rows_[i]).size : width - 1);
  }

  const Kernels& kernels_;
  const Rows& X_;
  const int64_t* rows_;
  uint64_t random_ = 0;
};

// A scorer w = sum + lag() * u, where sum is the rows times their dual variables.
struct MeanPart {
  double anchor, sum;  // the parts along u of w after the last epoch, and of the sum now

  double lag(double pull) const { return (1 - pull) * (anchor - sum); }
  void catch_up(double pull) { anchor = sum + lag(pull); }
};

}  // namespace manyclass
