#include "scorers.h"

#include <numeric>
#include <vector>

namespace manyclass {

Scorers::Scorers(View<const float, 2> weights, View<const float> bias, bool by_feature)
    : weights_(weights.data),
      bias_(bias.shaped(weights.side(by_feature))),
      size_(weights.side(by_feature) - by_feature * kLanes),
      n_features_(weights.side(!by_feature)),
      by_feature_(by_feature) {}

void Scorers::spans(const Rows& rows, View<const int32_t, 2> starts, View<const int32_t, 2> counts,
                    View<float, 3> out) const {
  check(rows);
  const int64_t per_row = starts.shape[1], width = out.shape[2];
  const int32_t* first = starts.shaped(rows.size, per_row);
  const int32_t* count = counts.shaped(rows.size, per_row);
  float* const results = out.shaped(rows.size, per_row, width);
  for (int64_t at = 0; at < starts.size(); ++at) {
    require(first[at] >= 0 && count[at] >= 0 && count[at] <= width &&
                count[at] <= int64_t(size_) - first[at],
            "A span is out of range.");
  }
  // Rows that share a span are scored together, while its weights are in cache.
  std::vector<std::size_t> order(starts.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return first[a] < first[b]; });
  std::vector<float> scores(width + kLanes);
  for (std::size_t at : order) {
    score(rows, at / per_row, first[at], count[at], scores.data());
    std::copy_n(scores.data(), count[at], results + at * width);
  }
}

void Scorers::eliminate(const Rows& rows, View<float, 2> rounds) const {
  check(rows);
  const int64_t n = rounds.side(1);
  require(n * (n - 1) / 2 == size_, "The scorers are not the pairs of these classes.");
  float* out = rounds.shaped(rows.size, n);
  for (int64_t row = 0; row < rows.size; ++row, out += n) {
    int64_t low = 0, high = n - 1;
    for (int round = 0; low < high; ++round) {
      float scores[kLanes];
      score(rows, row, low * (2 * n - low - 1) / 2 + high - low - 1, 1, scores);
      out[scores[0] > 0 ? low++ : high--] = round;
    }
    out[low] = n - 1;
  }
}

void Scorers::check(const Rows& rows) const {
  rows.require_features(n_features_);
  require(rows.is_sparse() == by_feature_, "The rows do not suit these weights' layout.");
}

void Scorers::score(const Rows& rows, int64_t row, std::ptrdiff_t first, int count,
                    float* out) const {
  if (by_feature_) {
    const Projection span{weights_ + first, bias_ + first, kLanes,
                          size_ + kLanes,   n_features_,   (count + kLanes - 1) / kLanes};
    return kernels_.project_sparse(span, rows.sparse(row), out);
  }
  kernels_.score(rows.dense(row), weights_ + first * n_features_, count, n_features_, out);
  for (int i = 0; i < count; ++i) out[i] += bias_[first + i];
}

}  // namespace manyclass
