#include "exhaustive.h"

namespace manyclass {
namespace {

constexpr int kSegment = 240;            // classes scored between selections
constexpr int kBlockFloats = 48 * 1024;  // a block of rows stays in the second-level cache

// Offers n scores, a multiple of 16, of the classes from `first` on.
void offer_all(const Kernels& kernels, const float* scores, int n, int first, TopK& best) {
  int32_t positions[kSegment];
  const int count = kernels.collect(scores, n, best.floor(), positions);
  for (int i = 0; i < count; ++i) best.offer({scores[positions[i]], first + positions[i]});
}

}  // namespace

void exhaustive_top_k(const Kernels& kernels, const Head& head, const Rows& rows, Answers answers) {
  const int block = std::min<int64_t>(rows.size, std::clamp(kBlockFloats / head.n_features, 24, 96));
  const Scratch<float> scores(block * kSegment), aligned(std::size_t(block) * head.n_features);
  std::vector<TopK> best(block);
  for (int64_t start = 0; start < rows.size; start += block) {
    const int n_rows = std::min<int64_t>(block, rows.size - start);
    rows.require_finite(kernels, start, n_rows);
    std::copy(rows.dense(start), rows.dense(start + n_rows), aligned.data());
    for (TopK& top : best) top.reset(answers.k);
    for (int first = 0; first < head.n_classes; first += kSegment) {
      const int n = std::min(kSegment, head.n_classes - first);
      const int padded = (n + kLanes - 1) / kLanes * kLanes;
      kernels.score(aligned.data(), n_rows, head.row(first), n, head.n_features, scores.data(),
                    kSegment);
      for (int r = 0; r < n_rows; ++r) {
        float* row_scores = &scores[r * kSegment];
        for (int c = 0; c < n; ++c) row_scores[c] += head.bias[first + c];
        std::fill(row_scores + n, row_scores + padded, -INFINITY);
        offer_all(kernels, row_scores, padded, first, best[r]);
      }
    }
    for (int r = 0; r < n_rows; ++r) best[r].write(answers, start + r);
  }
}

void exhaustive_top_k(const Kernels& kernels, const Projection& by_feature, const Rows& rows,
                      Answers answers) {
  const int n = by_feature.n_panels * kLanes;
  const Scratch<float> scores(n);
  TopK best;
  for (int64_t row = 0; row < rows.size; ++row) {
    rows.require_finite(kernels, row, 1);
    kernels.project_sparse(by_feature, rows.sparse(row), scores.data());
    best.reset(answers.k);
    for (int first = 0; first < n; first += kSegment) {
      offer_all(kernels, &scores[first], std::min(kSegment, n - first), first, best);
    }
    best.write(answers, row);
  }
}

}  // namespace manyclass
