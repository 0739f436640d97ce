#include "exhaustive.h"

namespace manyclass {
namespace {

constexpr int kSegment = 96;             // classes scored between selections
constexpr int kBlockFloats = 64 * 1024;  // a block of rows stays in the second-level cache
constexpr int kWorthTransposing = 6;     // rows

void score_rows(const Kernels& kernels, const Head& head, const float* rows, int n_rows,
                TopK* best) {
  constexpr int kStep = 2 * kLanes;
  for (int first = 0; first < head.n_classes; first += kStep) {
    const int n = std::min(kStep, head.n_classes - first);
    for (std::ptrdiff_t r = 0; r < n_rows; ++r) {
      float scores[kStep];
      kernels.score(rows + r * head.n_features, head.row(first), n, head.n_features, scores);
      for (int c = 0; c < n; ++c) best[r].offer({scores[c] + head.bias[first + c], first + c});
    }
  }
}

void transpose(const float* rows, int n_rows, std::ptrdiff_t n_features, float* panels) {
  for (int start = 0; start < n_rows; start += kLanes) {
    const float* row[kLanes];
    for (int r = 0; r < kLanes; ++r) row[r] = rows + std::min(start + r, n_rows - 1) * n_features;
    for (std::ptrdiff_t span = 0; span < n_features; span += kSpan) {
      // Reading in order and writing across is the faster way round.
      const int n = std::min<std::ptrdiff_t>(kSpan, n_features - span);
      for (int j = 0; j < n; ++j) {
        const int part = j % kLanes, before = part * (n / kLanes) + std::min(part, n % kLanes);
        float* out = panels + (before + j / kLanes) * kLanes;
        for (int r = 0; r < kLanes; ++r) out[r] = row[r][span + j];
      }
      panels += n * kLanes;
    }
  }
}

void score_transposed(const Kernels& kernels, const Head& head, const float* rows, int n_rows,
                      TopK* best) {
  const int n_panels = (n_rows + kLanes - 1) / kLanes, padded = n_panels * kLanes;
  const Scratch<float> values(std::size_t(padded) * head.n_features), floors(padded);
  const Scratch<float> scores(kSegment * padded);
  const Scratch<uint32_t> reached(kSegment * n_panels);
  transpose(rows, n_rows, head.n_features, values.data());
  for (int r = 0; r < padded; ++r) floors[r] = r < n_rows ? best[r].floor() : NAN;

  const Panels panels{values.data(), floors.data(), n_panels, head.n_features};
  for (int first = 0, n; first < head.n_classes; first += n) {
    // Segments start short, because floors rise fast at first.
    n = std::min(std::clamp(first, kTileRows, kSegment), head.n_classes - first);
    kernels.score_panels(panels, head.row(first), head.bias + first, n, scores.data(),
                         reached.data());
    for (int c = 0, cell = 0; c < n; ++c) {
      for (int start = 0; start < padded; start += kLanes, ++cell) {
        for (uint32_t mask = reached[cell]; mask; mask &= mask - 1) {
          const int r = start + lowest_bit(mask);
          best[r].offer({scores[c * padded + r], first + c});
          floors[r] = best[r].floor();
        }
      }
    }
  }
}

// A row's score for a class is within `slack` of `shift` plus the score from rounded weights.
struct Doubt {
  double shift = 0, slack = 0;

  Doubt(const RoundedWeights& weights, SparseRow row) {
    double reach = 0;
    for (int64_t i = 0; i < row.size; ++i) {
      const auto [middle, step] = weights.grids[row.indices[i]];
      const double value = row.values[i];
      shift += value * middle;
      slack += std::abs(value) * step / 2;
      reach += std::abs(value) * (std::abs(middle) + 127.0 * step);
    }
    if (!(reach < FLT_MAX / 2)) throw std::invalid_argument(kOverflow);
    // Each of the two float32 sums misrounds by at most half an epsilon of the reach a term.
    slack += (row.size + 8) * (FLT_EPSILON * reach + FLT_MIN);
  }
};

}  // namespace

void exhaustive_top_k(const Kernels& kernels, const Head& head, const Rows& rows, Answers answers) {
  const int cached = std::clamp(kBlockFloats / head.n_features / 64, 1, 4) * 64;
  std::vector<TopK> best(std::min<int64_t>(rows.size, 2 * cached));
  for (int64_t start = 0; start < rows.size; start += best.size()) {
    const int n = std::min<int64_t>(best.size(), rows.size - start);
    rows.require_finite(kernels, start, n);
    for (TopK& top : best) top.reset(answers.k);
    const bool transposed = n >= kWorthTransposing && head.n_classes >= kLanes;
    (transposed ? score_transposed : score_rows)(kernels, head, rows.dense(start), n, best.data());
    for (int r = 0; r < n; ++r) best[r].write(answers, start + r);
  }
}

void exhaustive_top_k(const Kernels& kernels, const Projection& by_feature, const Rows& rows,
                      Answers answers) {
  const int n = by_feature.n_panels * kLanes;
  const Scratch<float> scores(n);
  const Scratch<int32_t> positions(n);
  TopK best;
  for (int64_t row = 0; row < rows.size; ++row) {
    if (row % kSegment == 0) {
      rows.require_finite(kernels, row, std::min<int64_t>(kSegment, rows.size - row));
    }
    float lane_peaks[kLanes];
    kernels.project_sparse(by_feature, rows.sparse(row), scores.data());
    kernels.lane_peaks(scores.data(), n, lane_peaks);
    const float cut = reached_by(answers.k, lane_peaks);
    best.reset(answers.k);
    for (int i = 0, count = kernels.collect(scores.data(), n, cut, positions.data()); i < count;
         ++i) {
      best.offer({scores[positions[i]], positions[i]});
    }
    best.write(answers, row);
  }
}

void exhaustive_top_k(const Kernels& kernels, const Head& head, const RoundedWeights& weights,
                      const Rows& rows, Answers answers) {
  const int n = weights.width;
  const Scratch<float> estimates(n);
  const Scratch<int32_t> positions(n);
  const auto below = [&](int a, int b) { return estimates[a] < estimates[b]; };
  // Adding the bias misrounds too, in proportion to the score.
  const auto lowered = [](double score) { return score - 4 * FLT_EPSILON * std::abs(score); };
  TopK best;
  for (int64_t row = 0; row < rows.size; ++row) {
    rows.require_finite(kernels, row, 1);
    const Doubt doubt(weights, rows.sparse(row));
    kernels.project_rounded(weights, rows.sparse(row), estimates.data());
    kernels.add_scaled(head.bias, 1, head.n_classes, estimates.data());
    std::fill(&estimates[head.n_classes], &estimates[n], -INFINITY);

    float lane_peaks[kLanes];
    kernels.lane_peaks(estimates.data(), n, lane_peaks);
    const double cut = lowered(reached_by(answers.k, lane_peaks)) - 2 * doubt.slack;
    int32_t* const heap = positions.data();
    int count = kernels.collect(estimates.data(), n, std::max<double>(cut, -FLT_MAX), heap);
    std::make_heap(heap, heap + count, below);
    best.reset(answers.k);
    while (count && estimates[*heap] + doubt.shift + doubt.slack >= lowered(best.floor())) {
      best.offer({rows.dot(kernels, row, head.row(*heap)) + head.bias[*heap], *heap});
      std::pop_heap(heap, heap + count--, below);
    }
    best.write(answers, row);
  }
}

}  // namespace manyclass
