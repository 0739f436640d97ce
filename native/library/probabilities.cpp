// A model's probabilities. index/index.py and index/filtered.py choose among the same ways.
#include <utility>

#include "model.h"

namespace manyclass {
namespace {

constexpr float kTolerance = 0.005f;  // these two are index/questions.py's
constexpr int kPeakedDepth = 64;

// Every competing class's score, for one row.
class AllScores final : public Collector {
 public:
  explicit AllScores(int n_classes) : scores(n_classes) {}
  int most() const override { return scores.size(); }
  void open(int64_t, int) override { std::fill(scores.begin(), scores.end(), -INFINITY); }
  float offer(int64_t, Candidate found) override {
    scores[found.index] = found.score;
    return -FLT_MAX;
  }
  bool close(int64_t, float shift) override {
    for (float& score : scores) score += shift;
    return std::isfinite(*std::max_element(scores.begin(), scores.end()));
  }

  std::vector<float> scores;
};

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

// With several labels a row, each has its own sigmoid, as far as that stays behind the best's.
void to_sigmoids(const CalibratedLink& link, int k, float* scores) {
  const double own = sigmoid(scores[0] / link.temperature);
  const bool is_calibrated = link.calibration && k > 1;
  const double best = is_calibrated ? sigmoid(link.calibration->logit(scores[0], scores[1])) : own;
  const double share = std::min(1.0, best / std::max(own, 1e-30));
  for (int i = 1; i < k; ++i) scores[i] = float(share * sigmoid(scores[i] / link.temperature));
  scores[0] = float(best);
}

// Gives one row's classes their probabilities among all these scores, which it overwrites. A screen
// may have passed over a better class, so the true best two are taken along.
void among_all(CalibratedLink link, int k, const int32_t* classes, float* out,
               std::vector<float>& scores) {
  for (int i = 0; i < k; ++i) scores[classes[i]] = out[i];
  TopK leaders;
  leaders.reset(2);
  for (int index = 0; index < int(scores.size()); ++index) leaders.offer({scores[index], index});
  std::vector<Candidate> wanted = leaders.sorted();
  for (int i = 0; i < k; ++i) {
    if (classes[i] != wanted[0].index && classes[i] != wanted[1].index)
      wanted.push_back({out[i], classes[i]});
  }
  const Kernels& kernels = choose_kernels();
  const int n = wanted.size();
  std::vector<float> found(n);
  for (int i = 0; i < n; ++i) found[i] = std::exchange(scores[wanted[i].index], -INFINITY);
  const float top = found[link.calibration.has_value()];
  share(kernels, link, n, found.data(),
        kernels.to_odds(link, top, top, scores.size(), scores.data()));
  for (int i = 0; i < n; ++i) scores[wanted[i].index] = found[i];
  for (int i = 0; i < k; ++i) out[i] = scores[classes[i]];
}

}  // namespace

void Model::read_link(const Record& head) {
  if (!has(head, "link")) return;
  const Record& link = head.at("link");
  const std::string name = link.is_string() ? link : link.at("name");
  require(name == "softmax" || name == "ovr" || name == "sigmoid", "The link is unknown.");
  link_ = {{name == "ovr", number((link.is_string() ? head : link).at("temperature"))}};
  require(link_->temperature > 0, "The temperature must be positive.");
  is_shared_ = name != "sigmoid";
  // An unverified ranking's level means nothing, and a calibration would read it.
  const bool only_ranks =
      cascade_ && cascade_->screen.scan.ranks && cascade_->screen.scan.shortlist == 0;
  if (link.is_string() || !has(link, "calibration") || only_ranks) return;
  const auto of = [&](const char* field) { return number(link.at("calibration").at(field)); };
  link_->calibration = {of("intercept"), of("of_best"), of("of_gap"), of("of_root"), 0};
}

void Model::probabilities(const Call& call) const {
  require(link_.has_value(), "This head has no probabilities.");
  by_block(call, 0, [&](const Block& block) {
    return most_probable(block, std::min(call.k, block.n_competing));
  });
}

Model::Best Model::most_probable(const Block& block, int k) const {
  CalibratedLink link = *link_;
  if (link.calibration) link.calibration->n_classes = block.n_competing;
  const bool is_screened = &search_for(block) == cascade_;
  const Scan* scan = is_screened ? &cascade_->screen.scan : nullptr;
  const bool has_true_second = !scan || !scan->ranks;
  if (!is_shared_ || block.n_competing == 1 || (link.calibration && k == 1 && has_true_second)) {
    Best found = best(block, link.calibration ? std::max(k, 2) : k);
    for (float* row = found.values.data(); row < &found.values.back() + 1; row += found.k) {
      if (!is_shared_) {
        to_sigmoids(link, found.k, row);
      } else if (found.k == 1) {
        *row = 1;
      } else {
        calibrate_best(link, {row, {1, 2}}, {row, {1, 1}});
      }
    }
    return found;
  }
  const bool bounds_every_class = scan && !scan->shortlist && !scan->ranks;
  const bool may_stop = tail_ || tolerance_ || block.selector.filters();
  return bounds_every_class && may_stop ? in_one_search(block, k, link)
                                        : in_two_passes(block, k, link);
}

Model::Best Model::in_one_search(const Block& block, int k, CalibratedLink link) const {
  const std::optional<Tail> tail = block.selector.filters() ? std::nullopt : tail_;
  const int depth = std::min(tail ? tail_depth_ : k + kPeakedDepth, block.n_competing);
  Best found(block.rows.size, k);
  MostProbable collector(found.index_view(), found.value_view(), link, tail, depth,
                         tail ? tolerance_ : kTolerance, cascade_->n_classes);
  cascade_->answer(block.rows, {collector, margins_for(block, k), block.selector});
  for (int64_t row = 0; row < block.rows.size; ++row) {
    if (!std::isnan(found.values[row * k])) continue;  // or else it has too many likely classes
    const Best flat = in_two_passes(block.row(row), k, link);
    std::copy_n(flat.indices.data(), k, &found.indices[row * k]);
    std::copy_n(flat.values.data(), k, &found.values[row * k]);
  }
  return found;
}

Model::Best Model::in_two_passes(const Block& block, int k, CalibratedLink link) const {
  Best found = best(block, k);
  const Scan* scan = cascade_ ? &cascade_->screen.scan : nullptr;
  const bool has_estimates = scan && (!scan->ranks || scan->shortlist == 0);
  if (tail_margin_ && has_estimates && !block.selector.filters()) {
    link.sigmoids &= !scan->ranks;  // only a ranking's differences mean anything
    normalise(*cascade_, link, *tail_margin_, block.rows, {found.indices.data(), {found.n_rows, k}},
              found.value_view());
    return found;
  }
  require(exact_, "These probabilities need the head's weights, which this file lacks.");
  AllScores all(exact_->n_classes);
  for (int64_t row = 0; row < block.rows.size; ++row) {
    const Block one = block.row(row);
    exact_->answer(one.rows, {all, {}, one.selector});
    among_all(link, k, &found.indices[row * k], &found.values[row * k], all.scores);
  }
  return found;
}

}  // namespace manyclass
