#include "draws.h"

#include <utility>

namespace manyclass {

Draw::Draw(View<int32_t, 2> indices, float temperature, View<const uint64_t> seeds,
           View<const float> least)
    : BestK(indices),
      temperature_(temperature),
      seeds_(seeds.shaped(n_rows_)),
      least_(least.shaped(n_rows_)) {
  require(temperature > 0, "The temperature must be positive.");
}

void Draw::perturb(int64_t row, float shift, const int32_t* classes, int n, float* bounds) const {
  if (const float least = least_[row]; least > -INFINITY) {
    for (int i = 0; i < n; ++i) bounds[i] = bounds[i] + shift < least ? -INFINITY : bounds[i];
  }
  kernels_.add_noise(seeds_[row], temperature_, classes, n, bounds);
}

float Draw::offer(int64_t row, Candidate candidate) {
  perturb(row, 0, &candidate.index, 1, &candidate.score);
  return BestK::offer(row, candidate);
}

Nucleus::Nucleus(View<int32_t, 2> indices, View<float, 2> scores, View<float> least,
                 float temperature, double share, Tail tail)
    : BestK(indices, scores),
      least_(least.shaped(n_rows_)),
      bins_a_unit_(std::min(kBinsANat / temperature, FLT_MAX)),
      share_(share),
      tail_(tail) {
  require(temperature > 0 && bins_a_unit_ > 0, "The temperature must be positive.");
}

void Nucleus::open(int64_t first, int n) {
  BestK::open(first, n);
  histograms_.assign(n, {});
}

float Nucleus::offer(int64_t row, Candidate candidate) {
  auto& [top, counts] = histograms_[row - first_];
  if (candidate.score > top) {  // it rises by whole bins
    const float rise = std::ceil((candidate.score - top) * bins_a_unit_);
    const int moved = rise < kBins ? int(rise) : kBins;
    std::copy_backward(counts.begin(), counts.end() - moved, counts.end());
    std::fill_n(counts.begin(), moved, 0);
    top = std::max(candidate.score, moved < kBins ? top + rise / bins_a_unit_ : -FLT_MAX);
  }
  float score = candidate.score;
  pass_over(row, 0, 1, &score, 1);
  return BestK::offer(row, candidate);
}

void Nucleus::pass_over(int64_t row, float shift, float weight, float* estimates, int n) {
  auto& [top, counts] = histograms_[row - first_];
  const float level = top - shift, bins_a_unit = bins_a_unit_;
  for (int i = 0; i < n; ++i) {
    const float bin = (level - estimates[i]) * bins_a_unit;
    if (bin < kBins - 1) counts[int(std::max(bin, 0.f))] += weight;
  }
}

bool Nucleus::close(int64_t row, float shift) {
  const Histogram histogram = std::exchange(histograms_[row - first_], {});
  if (!BestK::close(row, shift)) return false;
  least_[row] = least_of(histogram, scores_ + row * k_);
  return true;
}

float Nucleus::least_of(const Histogram& histogram, const float* best) const {
  auto [top, counts] = histogram;
  // The best classes leave their bins, since their own odds are truer.
  std::vector<float> odds(best, best + k_);
  for (float score : odds) {
    const float bin = (top - score) * bins_a_unit_;
    if (bin < kBins - 1) counts[int(std::max(bin, 0.f))] -= 1;
  }
  const Kernels& kernels = choose_kernels();
  double total = kernels.to_odds({false, kBinsANat / bins_a_unit_}, top, top, k_, odds.data());
  std::array<float, kBins> bin_odds;
  for (int bin = 0; bin < kBins; ++bin) bin_odds[bin] = -(bin + 0.5f);
  kernels.to_odds({false, kBinsANat}, 0, 0, kBins, bin_odds.data());
  for (int bin = 0; bin < kBins - 1; ++bin) total += bin_odds[bin] *= std::max(counts[bin], 0.f);

  double wanted = share_ * total;
  for (int i = 0; i < k_; ++i) {
    if ((wanted -= odds[i]) <= 0) return best[i];
  }
  for (int bin = 0; bin < kBins - 1; wanted -= bin_odds[bin++]) {
    if (wanted > bin_odds[bin]) continue;
    // The class that passes the share is in too: on average, it lies half a gap further down.
    const float depth = bin + float(wanted / bin_odds[bin]) + 0.5f / std::max(counts[bin], 1.f);
    return std::min(top - depth / bins_a_unit_, std::nextafter(best[k_ - 1], -INFINITY));
  }
  return -INFINITY;
}

}  // namespace manyclass
