// The core from C++ alone: every search against brute force, through each of its seams.
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>

#include "core/exhaustive.h"
#include "core/probabilities.h"

using namespace manyclass;
using Floats = std::vector<float>;

namespace {

constexpr int kClasses = 300, kScreened = 290, kPadded = 304, kFeatures = 64, kRows = 20, kBest = 3;
constexpr int kBucketSize = 32;
int n_failures = 0;

void expect(bool holds, const char* what) {
  if (!holds) std::printf("failed: %s\n", what);
  n_failures += !holds;
}

void expect_refusal(const std::function<void()>& action, const char* what) {
  try {
    action();
    expect(false, what);
  } catch (const std::invalid_argument&) {
  }
}

View<const float> view(const Floats& values) { return {values.data(), {int64_t(values.size())}}; }

// Small whole numbers: int8 holds the weights as they are, sums are exact, and ties are common.
Floats draw(int n) {
  static std::mt19937 random(1);
  Floats values(n);
  for (float& value : values) value = int(random() % 9) - 4;
  return values;
}

const Floats weights = draw(kClasses * kFeatures), bias = draw(kClasses);
const Floats X = draw(kRows * kFeatures), zeros(kFeatures), ones(kFeatures, 1);
const Head head({weights.data(), {kClasses, kFeatures}}, view(bias));
const Rows dense(View<const float, 2>{X.data(), {kRows, kFeatures}});
const Balancer balancer(view(zeros), view(ones), 64);

float score(int row, int index) {
  const float* own = &weights[index * kFeatures];
  return std::inner_product(own, own + kFeatures, dense.dense(row), bias[index]);
}

// These classes as a table. No weight is over 4, so a spread of 1 covers a row's rounding.
struct Codes {
  Codes(const std::vector<int32_t>& classes, bool interleaved)
      : size(interleaved ? round_up(classes.size(), kLanes) : classes.size()),
        bytes(size * kFeatures, kCodeOffset),
        scale(size, 1),
        offset(size, -INFINITY),
        spread(size, 1) {
    for (int at = 0; at < int(classes.size()); ++at) {
      offset[at] = bias[classes[at]];
      for (int j = 0; j < kFeatures; ++j) {
        const int in_block = j / 4 * 64 + at % kLanes * 4 + j % 4;
        bytes[interleaved ? at / kLanes * kLanes * kFeatures + in_block : at * kFeatures + j] +=
            int(weights[classes[at] * kFeatures + j]);
      }
    }
  }
  InterleavedTable interleaved() const {
    return {{bytes.data(), {size / kLanes, kFeatures / 4, kLanes, 4}},
            view(scale),
            view(offset),
            view(spread)};
  }
  GatheredTable gathered() const {
    return {{bytes.data(), {size, kFeatures}}, view(scale), view(offset), view(spread)};
  }

  int size;
  std::vector<uint8_t> bytes;
  Floats scale, offset, spread;
};

// Another question than the best k: how many classes reach a score.
struct CountAbove final : Collector {
  static constexpr float kScore = 60;
  int most() const override { return kClasses; }
  void open(int64_t, int) override {}
  float offer(int64_t row, Candidate candidate) override {
    counts[row] += candidate.score >= kScore;
    return kScore;
  }
  bool close(int64_t, float) override { return true; }

  std::vector<int> counts = std::vector<int>(kRows);
};

void check_search(const Search& search, const Rows& rows, const char* name) {
  std::vector<int32_t> indices(kRows * kBest);
  Floats scores(kRows * kBest);
  BestK best({indices.data(), {kRows, kBest}}, {scores.data(), {kRows, kBest}});
  CountAbove above;
  search.answer(rows, {best});
  search.answer(rows, {above});
  for (int row = 0; row < kRows; ++row) {
    std::vector<Candidate> all;
    for (int index = 0; index < kClasses; ++index) all.push_back({score(row, index), index});
    std::sort(all.begin(), all.end(), Better{});
    for (int i = 0, at = row * kBest; i < kBest; ++i, ++at) {
      expect(indices[at] == all[i].index && scores[at] == all[i].score, name);
    }
    const auto reaches = [](Candidate c) { return c.score >= CountAbove::kScore; };
    expect(above.counts[row] == std::count_if(all.begin(), all.end(), reaches), name);
  }
  const std::vector<int64_t> no_spans(2 * rows.size);
  const Lists none{{nullptr, {0}}, {no_spans.data(), {rows.size, 2}}};
  expect_refusal(
      [&] {
        search.answer(rows, {best, {}, {{}, none}});
      },
      "lists for a search that ignores them");
}

void check_lists_and_edits() {
  const std::vector<int32_t> places{kClasses, 7, 5}, listed{0, 2, 1};
  const Floats own_bias{bias[9], -INFINITY, bias[5]}, least{-INFINITY, -INFINITY};
  const Head edited(head, {&weights[9 * kFeatures], {1, kFeatures}}, {places.data(), {3}},
                    view(own_bias));
  std::vector<int64_t> spans{0, 2, 2, 3};
  std::vector<int32_t> indices(2);
  Floats scores(2);
  BestAbove best({indices.data(), {2, 1}}, {scores.data(), {2, 1}}, view(least));
  const auto answer = [&] {
    const Lists lists{{listed.data(), {3}}, {spans.data(), {2, 2}}};
    ListSearch(edited).answer(dense.slice(0, 2), {best, {}, {{}, lists}});
  };
  answer();
  expect(scores[0] == std::max(score(0, 9), score(0, 5)), "a list over edited weights");
  expect(indices[1] == -1, "a list of a barred class");
  spans[3] = 4;
  expect_refusal(answer, "a list out of range");
}

void check_exhaustive_searches() {
  check_search(DenseSearch(head), dense, "dense");

  std::vector<int32_t> columns(X.size());
  std::vector<int64_t> starts(kRows + 1);
  for (std::size_t at = 0; at < X.size(); ++at) columns[at] = at % kFeatures;
  for (int row = 0; row <= kRows; ++row) starts[row] = row * kFeatures;
  const auto sparse = [&] {
    return Rows(view(X), {columns.data(), {kRows * kFeatures}}, {starts.data(), {kRows + 1}},
                kFeatures);
  };
  Floats transposed(kFeatures * kPadded), padded_bias = bias, grids;
  padded_bias.resize(kPadded, -INFINITY);
  for (int j = 0; j < kFeatures; ++j) {
    for (int index = 0; index < kClasses; ++index)
      transposed[j * kPadded + index] = weights[index * kFeatures + j];
    grids.insert(grids.end(), {0, 1});
  }
  const std::vector<int8_t> codes(transposed.begin(), transposed.end());
  check_search(SparseSearch({transposed.data(), {kFeatures, kPadded}}, view(padded_bias)), sparse(),
               "sparse");
  check_search(
      RoundedSearch(head, {codes.data(), {kFeatures, kPadded}}, {grids.data(), {kFeatures, 2}}),
      sparse(), "rounded");

  expect_refusal([&] { DenseSearch(head).check(sparse()); }, "sparse rows for dense weights");
  columns[5] = kFeatures;
  expect_refusal(sparse, "a column out of range");
}

void check_probabilities(const Cascade& cascade) {
  std::vector<int32_t> indices(kRows);
  Floats scores(kRows);
  BestK best({indices.data(), {kRows, 1}}, {scores.data(), {kRows, 1}});
  cascade.answer(dense, {best});
  normalise(cascade, {{false, 8}}, 0, dense, {indices.data(), {kRows, 1}},
            {scores.data(), {kRows, 1}});
  for (int row = 0; row < kRows; ++row) {
    double total = 0;
    for (int index = 0; index < kClasses; ++index) {
      total += std::exp((score(row, index) - score(row, indices[row])) / 8.0);
    }
    expect(std::abs(scores[row] * total - 1) < 1e-3, "probabilities");
  }
}

void check_cascades() {
  std::vector<int32_t> in_order(kScreened);
  std::iota(in_order.begin(), in_order.end(), 0);
  std::vector<int32_t> order(in_order.rbegin(), in_order.rend());
  const Codes scanned(order, true), gathered(in_order, false);
  Codes buckets(std::vector<int32_t>(kScreened / kBucketSize + 1), true);
  std::fill(buckets.spread.begin(), buckets.spread.end(), 50);  // wide enough to lose no winner

  const Scan scan{&balancer, scanned.interleaved(), 1, std::nullopt};
  const Scan shortlist{&balancer, scanned.interleaved(), 0, 40};
  const Route route{buckets.interleaved(), kBucketSize, 1};
  const Refine refine{&balancer, gathered.gathered()};
  const auto cascade = [&](const std::vector<Stage>& stages) {
    return Cascade(Screen(head, view(zeros), {order.data(), {kScreened}}, stages));
  };
  check_search(cascade({scan}), dense, "scan");
  check_search(cascade({shortlist, refine}), dense, "shortlist");
  check_search(cascade({route, scan, refine, refine}), dense, "route, scan and refine twice");
  check_probabilities(cascade({route, scan}));

  expect_refusal([&] { cascade({}); }, "no scan");
  expect_refusal([&] { cascade({refine, scan}); }, "stages out of order");
  expect_refusal([&] { cascade({route, shortlist}); }, "a route before a shortlist");
  expect_refusal([&] { cascade({Route{route.table, 16, 1}, scan}); }, "too few buckets");
  expect_refusal([&] { cascade({Scan{&balancer, route.table, 1, 1}}); }, "too short a table");
  expect_refusal([&] { cascade({scan}).check(Rows({X.data(), {2, 63}})); }, "narrow rows");
  order[0] = order[1];
  expect_refusal([&] { cascade({scan}); }, "a class twice in the order");
}

}  // namespace

int main() {
  check_exhaustive_searches();
  check_lists_and_edits();
  check_cascades();
  std::printf("%d failures\n", n_failures);
  return n_failures > 0;
}
