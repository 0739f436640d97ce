#include "lists.h"

#include "memory.h"

namespace manyclass {

FeatureLists::FeatureLists(View<const int64_t> starts, Classes classes, Values values,
                           std::optional<View<const float>> scales, View<const float> bias)
    : Search(bias.side(0), starts.side(0) - 1),
      starts_(starts.data),
      classes_(classes),
      values_(values),
      scales_(scales ? scales->shaped(n_features) : nullptr),
      bias_(bias.data) {
  require(n_features > 0 && starts_[0] == 0 && std::is_sorted(starts_, starts_ + n_features + 1),
          "The features' lists are out of order.");
  const int64_t n = starts_[n_features];
  std::visit([&](auto stored) { stored.shaped(n); }, values);
  const auto fits = [&](auto stored) { return all_below(stored.shaped(n), n, n_classes); };
  require(std::visit(fits, classes), "A class is out of range.");
}

void FeatureLists::score_row(const Rows& rows, int64_t row, float* scores) const {
  rows.slice(row, 1).require_finite(kernels);
  std::copy_n(bias_, n_classes, scores);
  const auto add_lists = [&](auto classes, auto values) {
    const auto add = [&](int feature, float value) {
      if (scales_) value *= scales_[feature];
      for (int64_t at = starts_[feature], end = starts_[feature + 1]; at < end; ++at) {
        scores[classes.data[at]] += value * values.data[at];
      }
    };
    if (!rows.is_sparse()) {
      for (int feature = 0; feature < n_features; ++feature) {
        if (const float value = rows.dense(row)[feature]) add(feature, value);
      }
      return;
    }
    const auto [features, entries, n] = rows.sparse(row);
    for (int64_t i = 0; i < n; ++i) {
      prefetch(starts_ + features[i]);
      if (scales_) prefetch(scales_ + features[i]);
    }
    for (int64_t i = 0; i < n; ++i) {
      prefetch(classes.data + starts_[features[i]]), prefetch(values.data + starts_[features[i]]);
    }
    for (int64_t i = 0; i < n; ++i) add(features[i], entries[i]);
  };
  std::visit(add_lists, classes_, values_);
}

void FeatureLists::score(const Rows& rows, View<float, 2> out) const {
  check(rows);
  float* scores = out.shaped(rows.size, n_classes);
  for (int64_t row = 0; row < rows.size; ++row) score_row(rows, row, scores + row * n_classes);
}

Work FeatureLists::run(const Rows& rows, const Question& question) const {
  const int padded = round_up(n_classes, kLanes);
  const Scratch<float> scores(padded);
  const Scratch<int32_t> positions(padded);
  std::fill(&scores[n_classes], &scores[padded], -INFINITY);
  for (int64_t row = 0; row < rows.size; ++row) {
    score_row(rows, row, scores.data());
    if (question.selector.listed) {
      answer_listed(question, row, [&](int index, int) { return scores[index]; });
    } else {
      answer_from(question, row, scores.data(), padded, positions.data());
    }
  }
  return {};
}

}  // namespace manyclass
