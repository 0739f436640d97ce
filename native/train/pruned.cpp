#include "pruned.h"

#include <cstring>

namespace manyclass {
namespace {

constexpr int kFirstRivals = 64, kCheckedRows = 96, kMaxEpochs = 200;
constexpr double kFirstTolerance = 0.1;
constexpr Pruning kForNeighbours{0, 0.4f};

// Magnitudes order like their bits. These bins are an eighth of an octave wide.
constexpr int kBinShift = 20, kBins = 1 << (31 - kBinShift);

uint32_t bin_of(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return (bits & 0x7fffffff) >> kBinShift;
}

float start_of(uint32_t bin) {
  float value;
  std::memcpy(&value, &(bin <<= kBinShift), sizeof value);
  return value;
}

}  // namespace

PrunedTrainer::PrunedTrainer(const Rows& X, const Rows& columns, View<const float> typical,
                             Pruning pruning)
    : X_(X),
      columns_(columns),
      typical_(typical.shaped(X.n_features)),
      pruning_(pruning),
      roles_(X.size),
      scores_(round_up(columns.n_features, kLanes), -INFINITY),
      local_(X.n_features),
      positions_(scores_.size()) {
  require(X.is_sparse() && columns.is_sparse() && columns.size == X.n_features &&
              columns.n_features == X.size,
          "The columns do not match X.");
  start({nullptr, {0}});
}

void PrunedTrainer::start(View<const int64_t> positives) {
  for (int64_t row : origins_) roles_[row] = kOutside;
  for (int64_t row : waiting_positives_) roles_[row] = kOutside;
  for (int32_t feature : features_) local_[feature] = 0;
  features_ = {0};
  starts_ = {0};
  scorer_ = {0};
  for (auto* list : {&origins_, &rows_, &waiting_positives_}) list->clear();
  for (auto* list : {&values_, &signed_costs_, &alpha_}) list->clear();
  indices_.clear();
  progress_ = {};
  intercept_ = 0;
  is_refitted_ = false;
  outside_loss_ = 0;
  for (int64_t i = 0; i < positives.size(); ++i) {
    const int64_t row = positives.data[i];
    require(row >= 0 && row < X_.size, "A row is out of range.");
    waiting_positives_.push_back(row);
    roles_[row] = kPositive;
  }
}

int PrunedTrainer::solve(bool is_hinge, View<const float> all_costs, double tolerance,
                         int max_rounds) {
  require(!is_refitted_, "This problem is finished.");
  const float* costs = all_costs.shaped(X_.size);
  loss_ = is_hinge ? Loss::kHinge : Loss::kSquaredHinge;
  const auto joins = [&](int64_t row) {
    if (costs[row] > 0) admit(row, costs[row]), outside_loss_ = INFINITY;
    return costs[row] > 0;
  };
  auto& waiting = waiting_positives_;
  waiting.erase(std::remove_if(waiting.begin(), waiting.end(), joins), waiting.end());
  progress_.epochs ? admit_violators(costs) : admit_neighbours(costs);

  for (int round = 1; round <= max_rounds; ++round) {
    const double gap = 1 - progress_.dual / (progress_.primal + outside_loss_);
    if (gap <= tolerance || rows_.empty()) return round;
    // Solving further than the rows left out allow would be wasted.
    descend_to(std::max(tolerance / 2, std::min(gap / 5, kFirstTolerance)));
    drop_idle();
    score_all_rows(pruning_);
    admit_violators(costs);
  }
  return 0;
}

void PrunedTrainer::polish(View<const float> costs, double tolerance) {
  if (rows_.empty()) return;
  if (pruning_.share > 0) {
    drop_small_features(costs.shaped(X_.size));
    is_refitted_ = true;
  }
  if (outside_loss_ > 0 || is_refitted_) descend_to(tolerance);
}

// Rows that were idle come back, as they may not be so without those features.
void PrunedTrainer::drop_small_features(const float* costs) {
  std::vector<char> stays(scorer_.size());
  for (int32_t j : kept_by(pruning_)) stays[j] = true;
  int64_t kept = 0, at = 0;
  for (std::size_t row = 0; row < origins_.size(); ++row) {
    for (; at < starts_[row + 1]; ++at) {
      indices_[kept] = indices_[at], values_[kept] = values_[at];
      kept += stays[indices_[kept]];
    }
    starts_[row + 1] = kept;
    if (roles_[origins_[row]] != kOutside) continue;
    roles_[origins_[row]] = kInside;
    rows_.push_back(row), signed_costs_.push_back(-costs[origins_[row]]), alpha_.push_back(0);
  }
  indices_.resize(kept), values_.resize(kept);
}

int64_t PrunedTrainer::write(View<int32_t> features, View<float> weights) {
  int32_t* feature = features.shaped(X_.n_features + 1);
  float* weight = weights.shaped(X_.n_features + 1);
  int64_t n = 0;
  for (int32_t j : kept_by(is_refitted_ ? Pruning{} : pruning_)) {
    feature[n] = features_[j], weight[n++] = scorer_[j];
  }
  feature[n] = X_.n_features, weight[n] = intercept_;
  return n + 1;
}

void PrunedTrainer::admit(int64_t row, float signed_cost) {
  const auto [features, values, n] = X_.sparse(row);
  indices_.resize(indices_.size() + n);
  int32_t* indices = indices_.data() + indices_.size() - n;
  int32_t n_known = features_.size();
  features_.resize(n_known + n + 1);
  for (int64_t j = 0; j < n; ++j) {  // with no branch, as half of the features are new
    int32_t& index = local_[features[j]];
    const bool is_new = index == 0;
    features_[n_known] = features[j];
    indices[j] = index |= -int32_t(is_new) & n_known;
    n_known += is_new;
  }
  features_.resize(n_known);
  scorer_.resize(n_known);
  values_.insert(values_.end(), values, values + n);
  rows_.push_back(origins_.size());
  origins_.push_back(row);
  starts_.push_back(values_.size());
  signed_costs_.push_back(signed_cost);
  alpha_.push_back(0);
  if (signed_cost < 0) roles_[row] = kInside;
}

// The first rivals are the rows most like the positives' sum.
void PrunedTrainer::admit_neighbours(const float* costs) {
  for (std::size_t j = 0; j < indices_.size(); ++j) scorer_[indices_[j]] += values_[j];
  score_all_rows(kForNeighbours);
  std::fill(scorer_.begin(), scorer_.end(), 0.f);
  const std::size_t wanted = kFirstRivals + 2 * rows_.size();
  find_highest(costs, FLT_MIN, wanted);
  if (highest_.empty()) find_highest(costs, -FLT_MAX, wanted);
  for (const Candidate& rival : highest_) admit(rival.index, -costs[rival.index]);
  outside_loss_ = INFINITY;
}

void PrunedTrainer::admit_violators(const float* costs) {
  find_highest(costs, -1 - intercept_, kCheckedRows + rows_.size());
  for (std::size_t i = 0; i < highest_.size(); ++i) {
    if (i + 2 < highest_.size()) {
      const SparseRow next = X_.sparse(highest_[i + 2].index);
      prefetch(next.indices, 4 * next.size), prefetch(next.values, 4 * next.size);
    }
    const int32_t row = highest_[i].index;
    if (const double shortfall = 1 + exact_score(row); shortfall > 0) {
      outside_loss_ += costs[row] * (loss_ == Loss::kHinge ? shortfall : shortfall * shortfall);
      admit(row, -costs[row]);
    }
  }
}

void PrunedTrainer::descend_to(double tolerance) {
  const int64_t n_values = values_.size();
  const Rows copied({values_.data(), {n_values}}, {indices_.data(), {n_values}},
                    {starts_.data(), {int64_t(starts_.size())}}, features_.size());
  WorkingSet set(kernels_, copied, rows_.data(), rows_.size());
  scorer_.push_back(intercept_);
  progress_ = descend(set, loss_, signed_costs_.data(), alpha_.data(), scorer_.data(), tolerance,
                      kMaxEpochs);
  intercept_ = scorer_.back();
  scorer_.pop_back();
  outside_loss_ = 0;
}

void PrunedTrainer::drop_idle() {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (alpha_[i] == 0 && signed_costs_[i] < 0) {
      roles_[origins_[rows_[i]]] = kOutside;
      continue;
    }
    rows_[kept] = rows_[i], signed_costs_[kept] = signed_costs_[i], alpha_[kept] = alpha_[i];
    ++kept;
  }
  rows_.resize(kept), signed_costs_.resize(kept), alpha_.resize(kept);
}

const std::vector<int32_t>& PrunedTrainer::kept_by(Pruning pruning) {
  const std::size_t n = scorer_.size();
  effects_.resize(n);
  for (std::size_t j = 0; j < n; ++j) effects_[j] = std::abs(scorer_[j]) * typical_[features_[j]];
  uint32_t bin = 0;
  if (pruning.share > 0) {
    double squares[kBins] = {}, total = 0;
    for (std::size_t j = 0; j < n; ++j)
      squares[bin_of(effects_[j])] += double(scorer_[j]) * scorer_[j];
    for (double square : squares) total += square;
    for (double lost = squares[0]; lost <= pruning.share * total && bin + 1 < kBins;) {
      lost += squares[++bin];
    }
  }
  const float least_effect = start_of(bin), least = std::max(pruning.least, FLT_MIN);
  kept_.resize(n);
  std::size_t n_kept = 0;
  for (std::size_t j = 1; j < n; ++j) {
    kept_[n_kept] = j;
    n_kept += (effects_[j] >= least_effect) & (std::abs(scorer_[j]) >= least);
  }
  kept_.resize(n_kept);
  return kept_;
}

void PrunedTrainer::score_all_rows(Pruning pruning) {
  float* scores = scores_.data();
  std::fill_n(scores, X_.size, 0.f);
  const std::vector<int32_t>& kept = kept_by(pruning);
  for (std::size_t at = 0; at < kept.size(); ++at) {
    if (at + 4 < kept.size()) {
      const SparseRow next = columns_.sparse(features_[kept[at + 4]]);
      prefetch(next.indices, 128), prefetch(next.values, 128);
    }
    const float weight = scorer_[kept[at]];
    const auto [rows, values, n] = columns_.sparse(features_[kept[at]]);
    int64_t i = 0;
    for (; i + 4 <= n; i += 4) {  // a column has no row twice, so the four may be read at once
      float sums[4];
      for (int k = 0; k < 4; ++k) sums[k] = scores[rows[i + k]] + weight * values[i + k];
      for (int k = 0; k < 4; ++k) scores[rows[i + k]] = sums[k];
    }
    for (; i < n; ++i) scores[rows[i]] += weight * values[i];
  }
}

// Leaves in `highest_` the n rows outside the set that score most, of those that reach the floor.
void PrunedTrainer::find_highest(const float* costs, float floor, std::size_t n) {
  const int n_scores = scores_.size(), stride = 1 + n / 16;
  // A sample shows a higher floor that several times n rows reach.
  TopK sample;
  sample.reset(3 * (n + rows_.size()) / stride + 8);
  for (int row = 0; row < X_.size; row += stride) {
    if (scores_[row] > std::max(floor, sample.floor())) sample.offer({scores_[row], row});
  }
  const int count = kernels_.collect(scores_.data(), n_scores, std::max(floor, sample.floor()),
                                     positions_.data());
  highest_.clear();
  for (int i = 0; i < count; ++i) {
    const int32_t row = positions_[i];
    if (roles_[row] == kOutside && costs[row] > 0) highest_.push_back({scores_[row], row});
  }
  if (highest_.size() > n) {
    std::nth_element(highest_.begin(), highest_.begin() + n, highest_.end(), Better{});
    highest_.resize(n);
  }
  std::sort(highest_.begin(), highest_.end(),
            Better{});  // as nth_element differs between libraries
}

float PrunedTrainer::exact_score(int64_t row) const {
  const auto [features, values, n] = X_.sparse(row);
  float sums[2] = {intercept_};
  for (int64_t j = 0; j < n; ++j) sums[j & 1] += values[j] * scorer_[local_[features[j]]];
  return sums[0] + sums[1];
}

}  // namespace manyclass
