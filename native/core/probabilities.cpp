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
    screen.scan.shortlist = size;
    BestK collector({indices.data(), {rows.size, size}}, {scores.data(), {rows.size, size}});
    Cascade(std::move(screen)).answer(rows, {collector, Margins{margin, {}}});
  }

  int size = 0;
  std::vector<int32_t> indices;
  std::vector<float> scores;
};

constexpr double kRivalShare = 0.999;  // of the best class's probability, at most

// What the best class leaves to the others.
double rivals_share(const Calibration& fit, double best, double second) {
  return std::min(1 / (1 + std::exp(fit.logit(best, second))),
                  1 - (2 - kRivalShare) * (2 - kRivalShare) / fit.n_classes);
}

// From the k best scores, and a function that gives all rivals' odds against the second of them.
template <class TotalOdds>
void calibrate(const Kernels& kernels, CalibratedLink link, int k, float* scores,
               const TotalOdds& total_odds) {
  const Calibration& fit = *link.calibration;
  require(k >= 2 && fit.n_classes >= k, "A calibration needs the best two classes.");
  const float second = scores[1];
  const double rest = rivals_share(fit, scores[0], second), even = 1.0 / (fit.n_classes - 1);
  const double total = total_odds(kernels.to_odds(link, second, second, k - 1, scores + 1));
  const double excess = rest * scores[1] / total - kRivalShare * (1 - rest);
  const double spread = excess > 0 ? excess / (scores[1] / total - even) : 0;
  scores[0] = float(1 - rest);
  for (int i = 1; i < k; ++i)
    scores[i] = float((rest - spread) * scores[i] / total + spread * even);
}

}  // namespace

void calibrate_best(CalibratedLink link, View<const float, 2> best_two, View<float, 2> out) {
  require(link.calibration.has_value(), "This link has no calibration.");
  const float* scores = best_two.shaped(out.shape[0], 2);
  float* confidences = out.shaped(out.shape[0], 1);
  for (int64_t row = 0; row < out.shape[0]; ++row, scores += 2) {
    confidences[row] = float(1 - rivals_share(*link.calibration, scores[0], scores[1]));
  }
}

MostProbable::MostProbable(View<int32_t, 2> indices, View<float, 2> probabilities,
                           CalibratedLink link, std::optional<Tail> tail, int depth,
                           float tolerance, int n_classes)
    : BestK(indices, probabilities),
      link_(link),
      tail_(tail),
      depth_(std::max(depth, k_)),
      n_classes_(n_classes),
      tolerance_(tolerance),
      // The sigmoid of s is under e^s, and at least half of that where s is negative.
      reach_(tolerance ? link.temperature * std::log((1.0 + link.sigmoids) * n_classes / tolerance)
                       : INFINITY) {
  require(link.temperature >= 0, "The temperature must be positive.");
  require(tolerance >= 0 && tolerance < 1, "The tolerance is out of range.");
  require(!tail || tail->bucket_weight >= 0, "A bucket's weight cannot be negative.");
}

void MostProbable::open(int64_t first, int n) {
  BestK::open(first, n);
  totals_.assign(n, {});
  errors_.assign(n, 0);
  wanted_.resize(n);
  for (TopK& wanted : wanted_) wanted.reset(k_);
}

void MostProbable::forget(int64_t row) {
  totals_[row - first_] = {-FLT_MAX, totals_[row - first_].best};
  best_[row - first_].reset(depth_), wanted_[row - first_].reset(k_);
}

float MostProbable::too_small_to_count(const Total& total) const {
  return std::max((link_.sigmoids ? std::min(total.best, 0.f) : total.best) - reach_, -FLT_MAX);
}

float MostProbable::negligible(int64_t row) const {
  return std::min(wanted_[row - first_].floor(), too_small_to_count(totals_[row - first_]));
}

float MostProbable::offer(int64_t row, Candidate candidate) {
  Total& total = totals_[row - first_];
  float score = candidate.score;
  if (link_.calibration && score > total.winner) std::swap(score, total.winner);
  if (score > total.best) {
    const float cap = link_.sigmoids ? 0 : INFINITY;  // a sigmoid's odds stop growing there
    float before = std::min(total.best, cap), after = std::min(score, cap);
    const double factor = kernels_.to_odds({false, link_.temperature}, after, after, 1, &before);
    total.odds *= factor, total.estimated *= factor;
    total.best = score;
  }
  total.odds += kernels_.to_odds(link_, total.best, total.best, 1, &score);
  wanted_[row - first_].offer(candidate);
  return std::max(BestK::offer(row, candidate), negligible(row));
}

void MostProbable::pass_over(int64_t row, float shift, float weight, float* estimates, int n) {
  Total& total = totals_[row - first_];
  for (int i = 0; i < n; ++i) estimates[i] += shift;
  const double odds = weight * kernels_.to_odds(link_, total.best, total.best, n, estimates);
  total.odds += odds, total.estimated += odds;
}

bool MostProbable::close(int64_t row, float shift) {
  const Total total = std::exchange(totals_[row - first_], {});
  TopK &deep = best_[row - first_], &wanted = wanted_[row - first_];
  const bool has_rest = depth_ < n_classes_ && deep.floor() > too_small_to_count(total);
  const std::vector<Candidate>& sorted = wanted.sorted();
  const int n = sorted.size();
  float* of_best = scores_ + row * k_;
  for (int i = 0; i < k_; ++i) {
    indices_[row * k_ + i] = i < n ? sorted[i].index : -1;
    of_best[i] = i < n ? sorted[i].score + shift : 0;
  }
  deep.reset(depth_), wanted.reset(k_);
  if (!std::isfinite(of_best[0]) || (n < k_ && !may_fall_short)) return false;

  if (link_.calibration) {
    calibrate(kernels_, link_, k_, of_best, [&](double own) { return std::max(total.odds, own); });
  } else {
    const double least = kernels_.to_odds(link_, total.best, total.best, n, of_best);
    for (int i = 0; i < n; ++i) of_best[i] = float(of_best[i] / std::max(total.odds, least));
  }
  // Like classes err alike, so their errors are taken to add up.
  const double error = errors_[row - first_] / link_.temperature * total.estimated;
  if (tail_ ? error > tolerance_ * total.odds : has_rest) of_best[0] = NAN;
  return true;
}

void share(const Kernels& kernels, CalibratedLink link, int k, float* scores, double rest) {
  if (link.calibration) {
    return calibrate(kernels, link, k, scores, [&](double own) { return rest + own; });
  }
  const double total = rest + kernels.to_odds(link, scores[0], scores[0], k, scores);
  for (int i = 0; i < k; ++i) scores[i] = float(scores[i] / total);
}

void normalise(const Kernels& kernels, CalibratedLink link, View<const int32_t, 2> best,
               View<float, 2> scores, View<float, 2> all_scores) {
  const int n_rows = best.side(0), k = best.side(1), n_classes = all_scores.side(1);
  require(all_below(best.data, best.size(), n_classes), "A class is out of range.");
  require(link.temperature >= 0, "The temperature must be positive.");
  float *of_best = scores.shaped(n_rows, k), *others = all_scores.shaped(n_rows, n_classes);
  for (int64_t row = 0; row < n_rows; ++row, of_best += k, others += n_classes) {
    for (int i = 0; i < k; ++i) others[best.data[row * k + i]] = -INFINITY;
    const float top = of_best[link.calibration && k > 1];
    share(kernels, link, k, of_best, kernels.to_odds(link, top, of_best[k - 1], n_classes, others));
  }
}

void normalise(const Cascade& cascade, CalibratedLink link, float tail_margin, const Rows& rows,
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
