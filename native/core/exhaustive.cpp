#include "exhaustive.h"

#include "memory.h"

namespace manyclass {
namespace {

constexpr int kSegment = 96;             // classes scored between selections
constexpr int kBlockFloats = 64 * 1024;  // a block of rows stays in the second-level cache
constexpr int kMaxBlockRows = 512;
constexpr int kWorthTransposing = 6;  // rows

// Some dense rows, each with the floor that its collector last gave.
struct Block {
  const Question& question;
  int64_t first;
  Rows rows;
  float* floors;

  void offer(int r, Candidate candidate) const {
    floors[r] = question.offer(first + r, candidate, floors[r]);
  }
};

void score_rows(const Kernels& kernels, const Head& head, const Block& block) {
  constexpr int kStep = 2 * kLanes;
  for (int first = 0; first < head.n_classes; first += kStep) {
    if (!block.question.has_run(first / kStep)) continue;
    const int n = std::min(kStep, head.n_classes - first);
    const float* weights = head.rows(kernels, first, n);
    for (int r = 0; r < block.rows.size; ++r) {
      float scores[kStep];
      kernels.score(block.rows.dense(r), weights, n, head.n_features, scores);
      for (int c = 0; c < n; ++c) block.offer(r, {scores[c] + head.bias[first + c], first + c});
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

void score_transposed(const Kernels& kernels, const Head& head, const Block& block) {
  const int padded = round_up(block.rows.size, kLanes), n_panels = padded / kLanes;
  const Scratch<float> values(std::size_t(padded) * head.n_features), scores(kSegment * padded);
  const Scratch<uint32_t> reached(kSegment * n_panels);
  transpose(block.rows.dense(0), block.rows.size, head.n_features, values.data());
  std::fill(block.floors + block.rows.size, block.floors + padded, NAN);

  const Panels panels{values.data(), block.floors, n_panels, head.n_features};
  for (int first = 0, n; first < head.n_classes; first += n) {
    // Segments start short, because floors rise fast at first.
    n = std::min(std::clamp(first, kTileRows, kSegment), head.n_classes - first);
    kernels.score_panels(panels, head.rows(kernels, first, n), head.bias + first, n, scores.data(),
                         reached.data());
    for (int c = 0, cell = 0; c < n; ++c) {
      for (int start = 0; start < padded; start += kLanes, ++cell) {
        for (uint32_t mask = reached[cell]; mask; mask &= mask - 1) {
          const int r = start + lowest_bit(mask);
          block.offer(r, {scores[c * padded + r], first + c});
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
    require(reach < FLT_MAX / 2, kOverflow);
    // Each of the two float32 sums misrounds by at most half an epsilon of the reach a term.
    slack += (row.size + 8) * (FLT_EPSILON * reach + FLT_MIN);
  }
};

}  // namespace

Work DenseSearch::run(const Rows& rows, const Question& question) const {
  const int step = std::clamp(kBlockFloats / n_features / 64 * 128, 128, kMaxBlockRows);
  float floors[kMaxBlockRows];
  for (int64_t first = 0; first < rows.size; first += step) {
    const Block block{question, first, rows.slice(first, step), floors};
    const int n = block.rows.size;
    block.rows.require_finite(kernels);
    question.collector.open(first, n);
    std::fill_n(floors, n, -FLT_MAX);
    const bool transposed = n >= kWorthTransposing && n_classes >= kLanes;
    (transposed ? score_transposed : score_rows)(kernels, head_, block);
    for (int r = 0; r < n; ++r) require(question.collector.close(first + r, 0), kOverflow);
  }
  return {};
}

Work ListSearch::run(const Rows& rows, const Question& question) const {
  require(question.selector.listed.has_value(), "This search needs a list for each row.");
  for (int64_t row = 0; row < rows.size; ++row) {
    rows.slice(row, 1).require_finite(kernels);
    answer_listed(question, row, [&](int index, int later) {
      if (!rows.is_sparse()) head_.fetch(later);
      return head_.score(kernels, rows, row, index);
    });
  }
  return {};
}

Work SparseSearch::run(const Rows& rows, const Question& question) const {
  const Scratch<float> scores(n_classes);
  const Scratch<int32_t> positions(n_classes);
  for (int64_t row = 0; row < rows.size; ++row) {
    if (row % kSegment == 0) rows.slice(row, kSegment).require_finite(kernels);
    kernels.project_sparse(weights_, rows.sparse(row), scores.data());
    answer_from(question, row, scores.data(), n_classes, positions.data());
  }
  return {};
}

RoundedSearch::RoundedSearch(const Head& head, View<const int8_t, 2> codes,
                             View<const float, 2> grids)
    : Search(head.n_classes, head.n_features),
      head_(head.with_weights()),
      weights_(rounded_by_feature(codes, grids)) {
  codes.shaped(n_features, round_up(n_classes, kLanes));
}

Work RoundedSearch::run(const Rows& rows, const Question& question) const {
  Collector& collector = question.collector;
  const int n = weights_.width;
  const Scratch<float> estimates(n);
  const Scratch<int32_t> positions(n);
  const auto below = [&](int a, int b) { return estimates[a] < estimates[b]; };
  // Adding the bias misrounds too, in proportion to the score.
  const auto lowered = [](double score) { return score - 4 * FLT_EPSILON * std::abs(score); };
  for (int64_t row = 0; row < rows.size; ++row) {
    rows.slice(row, 1).require_finite(kernels);
    const Doubt doubt(weights_, rows.sparse(row));
    kernels.project_rounded(weights_, rows.sparse(row), estimates.data());
    kernels.add_scaled(head_.bias, 1, n_classes, estimates.data());
    std::fill(&estimates[n_classes], &estimates[n], -INFINITY);

    float lane_peaks[kLanes];
    kernels.lane_peaks(estimates.data(), n, lane_peaks);
    const double cut = lowered(question.reached(lane_peaks)) - 2 * doubt.slack;
    int32_t* const heap = positions.data();
    int count = kernels.collect(estimates.data(), n, std::max<double>(cut, -FLT_MAX), heap);
    std::make_heap(heap, heap + count, below);
    collector.open(row, 1);
    float floor = -FLT_MAX;
    while (count && estimates[*heap] + doubt.shift + doubt.slack >= lowered(floor)) {
      if (question.selector.admits(row, *heap)) {
        floor = collector.offer(row, {head_.score(kernels, rows, row, *heap), *heap});
      }
      std::pop_heap(heap, heap + count--, below);
    }
    require(collector.close(row, 0), kOverflow);
  }
  return {};
}

}  // namespace manyclass
