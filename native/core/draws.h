// Drawing a class from the softmax of a row's scores.
#pragma once

#include <array>

#include "collectors.h"

namespace manyclass {

// The best class once each score has had Gumbel noise added, which is a draw from their softmax.
// Only classes that reach their row's least score take part.
class Draw final : public BestK {
 public:
  Draw(View<int32_t, 2> indices, float temperature, View<const uint64_t> seeds,
       View<const float> least);

  bool perturbs() const override { return true; }
  void perturb(int64_t row, float shift, const int32_t* classes, int n,
               float* bounds) const override;
  bool needs_scores() const override { return true; }
  float offer(int64_t row, Candidate) override;

 private:
  const Kernels& kernels_ = choose_kernels();
  const float temperature_;
  const uint64_t* seeds_;
  const float* least_;
};

// The k best classes, and the least score among the fewest classes that hold `share` of the
// probability. Past the k best, that is read from a histogram of scores and estimates.
class Nucleus final : public BestK {
 public:
  Nucleus(View<int32_t, 2> indices, View<float, 2> scores, View<float> least, float temperature,
          double share, Tail);

  const Tail* tail() const override { return &tail_; }
  void open(int64_t first, int n) override;
  float offer(int64_t row, Candidate) override;
  void pass_over(int64_t row, float shift, float weight, float* estimates, int n) override;
  bool close(int64_t row, float shift) override;

 private:
  static constexpr int kBinsANat = 16, kBins = 24 * kBinsANat;

  struct Histogram {
    float top =
        -FLT_MAX;  // bins go down from here, and the last takes all that is too low to count
    std::array<float, kBins> counts{};
  };

  float least_of(const Histogram&, const float* best) const;

  float* least_;
  const float bins_a_unit_;
  const double share_;
  const Tail tail_;
  std::vector<Histogram> histograms_;
};

}  // namespace manyclass
