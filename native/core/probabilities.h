// Probabilities of each row's best classes.
#pragma once

#include "cascade.h"

namespace manyclass {

// The best class's probability from the best two scores. The others share the rest by their odds.
// index/links.py has the twin.
struct Calibration {
  float intercept, of_best, of_gap, of_root;
  int n_classes;

  double logit(double best, double second) const {
    const double gap = best - second;
    return intercept + of_best * best + of_gap * gap + of_root * std::sqrt(gap);
  }
};

struct CalibratedLink : Link {
  std::optional<Calibration> calibration = {};
};

// Writes the best class's probability, which under a calibration needs only the best two scores.
void calibrate_best(CalibratedLink, View<const float, 2> best_two, View<float, 2> out);

// The k best classes with their probabilities, from one search under the margin rule.
//
// Classes so far below the best that all of them together would not move a probability by
// `tolerance` are only bounded. Of the others, the `depth` best are scored exactly, which for a
// peaked row is all of them. The rest count by their estimates, in a tail. A row gets NaN for its
// first probability if it has such a rest and no tail, or if the tail's expected error is past the
// tolerance. A place that no class fills has class -1.
class MostProbable final : public BestK {
 public:
  MostProbable(View<int32_t, 2> indices, View<float, 2> probabilities, CalibratedLink,
               std::optional<Tail>, int depth, float tolerance, int n_classes);

  int most() const override { return depth_; }
  int fewest() const override { return tail_ ? depth_ : k_; }
  const Tail* tail() const override { return tail_ ? &*tail_ : nullptr; }
  bool neglects() const override { return true; }
  void expect_error(int64_t row, float deviation) override { errors_[row - first_] = deviation; }
  void forget(int64_t row) override;
  float negligible(int64_t row) const override;
  void open(int64_t first, int n) override;
  float offer(int64_t row, Candidate) override;
  void pass_over(int64_t row, float shift, float weight, float* estimates, int n) override;
  bool close(int64_t row, float shift) override;

  bool may_fall_short = false;  // of k classes, as under a filter

 private:
  struct Total {
    float winner = -FLT_MAX;  // which a calibration leaves out of the two below
    float best = -FLT_MAX;
    double odds = 0;       // against the best
    double estimated = 0;  // the part of those that was passed over
  };

  float too_small_to_count(const Total&) const;

  const Kernels& kernels_ = choose_kernels();
  const CalibratedLink link_;
  const std::optional<Tail> tail_;
  const int depth_, n_classes_;
  const float tolerance_;
  const float reach_;  // in scores, from the best down to those that are only bounded
  std::vector<Total> totals_;
  std::vector<float> errors_;
  std::vector<TopK> wanted_;  // the k best, of the `depth`
};

// Replaces k scores, best first, by probabilities. `rest` is the other classes' odds against the
// first of them, or under a calibration against the second.
void share(const Kernels&, CalibratedLink, int k, float* scores, double rest);

// Replaces the best `scores` by probabilities, given all classes' scores, which it overwrites.
// The answer says that no other class beats its last one, so none counts for more.
void normalise(const Kernels&, CalibratedLink, View<const int32_t, 2> best, View<float, 2> scores,
               View<float, 2> all_scores);

// The same from a second pass over any screen: the likeliest classes are verified, and the others
// count with their estimates, lifted by `tail_margin`.
void normalise(const Cascade&, CalibratedLink, float tail_margin, const Rows&,
               View<const int32_t, 2> best, View<float, 2> scores);

}  // namespace manyclass
