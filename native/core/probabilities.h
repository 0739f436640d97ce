// Probabilities of each row's best classes.
#pragma once

#include "cascade.h"

namespace manyclass {

// The best class's probability from the best two scores. The others share the rest by their odds.
// index/links.py has the twin.
struct Calibration {
  float intercept, of_best, of_gap, of_root;
  int n_classes;
};

struct CalibratedLink : Link {
  std::optional<Calibration> calibration = {};
};

// The k best classes with their probabilities, from one search under the margin rule. It looks for
// the `depth` best, since the likeliest classes make most of the total and must be scored exactly.
class MostProbable final : public BestK {
 public:
  MostProbable(View<int32_t, 2> indices, View<float, 2> probabilities, CalibratedLink, Tail,
               int depth);

  int most() const override { return depth_; }
  const Tail* tail() const override { return &tail_; }
  void open(int64_t first, int n) override;
  float offer(int64_t row, Candidate) override;
  void pass_over(int64_t row, float shift, float weight, float* estimates, int n) override;
  bool close(int64_t row, float shift) override;

 private:
  struct Total {
    float winner = -FLT_MAX;  // which a calibration leaves out of the two below
    float best = -FLT_MAX;
    double odds = 0;  // against the best
  };

  const Kernels& kernels_ = choose_kernels();
  const CalibratedLink link_;
  const Tail tail_;
  const int depth_;
  std::vector<Total> totals_;
};

// Replaces the best `scores` by probabilities, given all classes' scores, which it overwrites.
// The answer says that no other class beats its last one, so none counts for more.
void normalise(const Kernels&, CalibratedLink, View<const int32_t, 2> best, View<float, 2> scores,
               View<float, 2> all_scores);

// The same from a second pass over any screen: the likeliest classes are verified, and the others
// count with their estimates, lifted by `tail_margin`.
void normalise(const Cascade&, CalibratedLink, float tail_margin, const Rows&,
               View<const int32_t, 2> best, View<float, 2> scores);

}  // namespace manyclass
