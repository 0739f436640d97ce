#include "probabilities.h"

#include <utility>

namespace manyclass {
namespace {

// Each row's likeliest classes by their bounds at `margin`, with their exact scores.
struct Likeliest {
  Likeliest(const Cascade& cascade, float margin, const Rows& rows) {
    if (cascade.screen.scan.shortlist == 0) return;
    const int n_classes = cascade.screen.n_competing;
    size = std::min(n_classes, std::max(16, int(std::lround(std::sqrt(n_classes) / 2))));
    indices.resize(rows.size * size);
    scores.resize(rows.size * size);
    Screen screen = cascade.screen;
    screen.routes.clear();
    screen.scan.margin = margin;
    screen.scan.shortlist = size;
    BestK collector({indices.data(), {rows.size, size}}, {scores.data(), {rows.size, size}});
    Cascade(std::move(screen)).answer(rows, {collector});
  }

  int size = 0;
  std::vector<int32_t> indices;
  std::vector<float> scores;
};

}  // namespace

MostProbable::MostProbable(View<int32_t, 2> indices, View<float, 2> probabilities, Link link,
                           Tail tail, int depth)
    : BestK(indices, probabilities), link_(link), tail_(tail), depth_(std::max(depth, k_)) {
  require(link.temperature >= 0, "The temperature must be positive.");
  require(tail.bucket_weight >= 0, "A bucket's weight cannot be negative.");
}

void MostProbable::open(int64_t first, int n) {
  BestK::open(first, n);
  totals_.assign(n, {});
}

float MostProbable::offer(int64_t row, Candidate candidate) {
  Total& total = totals_[row - first_];
  if (candidate.score > total.best) {
    const float cap = link_.sigmoids ? 0 : INFINITY;  // a sigmoid's odds stop growing there
    float before = std::min(total.best, cap), after = std::min(candidate.score, cap);
    total.odds *= kernels_.to_odds({false, link_.temperature}, after, after, 1, &before);
    total.best = candidate.score;
  }
  float score = candidate.score;
  pass_over(row, 0, 1, &score, 1);
  return BestK::offer(row, candidate);
}

void MostProbable::pass_over(int64_t row, float shift, float weight, float* estimates, int n) {
  Total& total = totals_[row - first_];
  for (int i = 0; i < n; ++i) estimates[i] += shift;
  total.odds += weight * kernels_.to_odds(link_, total.best, total.best, n, estimates);
}

bool MostProbable::close(int64_t row, float shift) {
  const Total total = std::exchange(totals_[row - first_], {});
  if (!BestK::close(row, shift)) return false;
  float* of_best = scores_ + row * k_;
  const double least = kernels_.to_odds(link_, total.best, total.best, k_, of_best);
  for (int i = 0; i < k_; ++i) of_best[i] = float(of_best[i] / std::max(total.odds, least));
  return true;
}

void normalise(const Kernels& kernels, Link link, View<const int32_t, 2> best,
               View<float, 2> scores, View<float, 2> all_scores) {
  const int n_rows = best.side(0), k = best.side(1), n_classes = all_scores.side(1);
  require(all_below(best.data, best.size(), n_classes), "A class is out of range.");
  require(link.temperature >= 0, "The temperature must be positive.");
  float *of_best = scores.shaped(n_rows, k), *others = all_scores.shaped(n_rows, n_classes);
  for (int64_t row = 0; row < n_rows; ++row, of_best += k, others += n_classes) {
    for (int i = 0; i < k; ++i) others[best.data[row * k + i]] = -INFINITY;
    const float top = of_best[0];
    const double rest = kernels.to_odds(link, top, of_best[k - 1], n_classes, others);
    const double total = rest + kernels.to_odds(link, top, top, k, of_best);
    for (int i = 0; i < k; ++i) of_best[i] = float(of_best[i] / total);
  }
}

void normalise(const Cascade& cascade, Link link, float tail_margin, const Rows& rows,
               View<const int32_t, 2> best, View<float, 2> scores) {
  const int k = best.side(1), n_classes = cascade.n_classes;
  const int32_t* indices = best.shaped(rows.size, k);
  float* of_best = scores.shaped(rows.size, k);
  const Likeliest likeliest(cascade, tail_margin, rows);
  const Scratch<float> estimates(std::size_t(std::min<int64_t>(kTileRows, rows.size)) * n_classes);
  for (int64_t first = 0; first < rows.size; first += kTileRows) {
    const Rows tile = rows.slice(first, kTileRows);
    const View<float, 2> all_scores{estimates.data(), {tile.size, n_classes}};
    cascade.estimate(tile, tail_margin, all_scores);
    for (int64_t r = 0, at = first * likeliest.size; r < tile.size; ++r) {
      for (int i = 0; i < likeliest.size; ++i, ++at) {
        estimates[r * n_classes + likeliest.indices[at]] = likeliest.scores[at];
      }
    }
    normalise(cascade.kernels, link, {indices + first * k, {tile.size, k}},
              {of_best + first * k, {tile.size, k}}, all_scores);
  }
}

}  // namespace manyclass
