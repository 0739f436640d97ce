// A collector says what is wanted of a row's classes, and keeps the answer.
#pragma once

#include <cmath>
#include <optional>

#include "top_k.h"
#include "validation.h"

namespace manyclass {

// How the classes that are never scored count toward a total. Estimates leave out variance, and so
// run low in a sum of exponentials; `margin` lifts them. A smallest bucket that is not scanned
// counts as `bucket_weight` classes with its best one's estimate. Times a row's spread, `deviation`
// is about how far off its estimates are, where that is known.
struct Tail {
  float margin, bucket_weight;
  float deviation = 0;
};

class Collector {
 public:
  virtual ~Collector() = default;
  // No answer holds more classes than this.
  virtual int most() const = 0;
  // Once this many good classes are known, the floor is worth having.
  virtual int fewest() const { return most(); }
  // If not, a class that has no rival may be offered with any score.
  virtual bool needs_scores() const { return true; }
  // No score below this enters a row's answer, whatever the others are.
  virtual float least(int64_t /*row*/) const { return -INFINITY; }
  // Begins these rows, and forgets any earlier ones.
  virtual void open(int64_t first, int n) = 0;
  // Returns the row's floor: a score below it cannot enter the answer, and need not be offered.
  virtual float offer(int64_t row, Candidate) = 0;
  // If it ranks by something else than scores, `perturb` takes bounds on them, less `shift`, to
  // bounds on that. Floors are then in those terms.
  virtual bool perturbs() const { return false; }
  virtual void perturb(int64_t /*row*/, float /*shift*/, const int32_t* /*classes*/, int /*n*/,
                       float* /*bounds*/) const {}
  // With a tail, every class that is not offered is passed over, once, unless it is known to be
  // below the row's negligible score, which is never above its floor.
  virtual const Tail* tail() const { return nullptr; }
  virtual bool neglects() const { return false; }
  virtual void expect_error(int64_t /*row*/, float /*deviation*/) {}
  // Forgets a row's classes, which will be offered again, but not how high they scored.
  virtual void forget(int64_t /*row*/) {}
  virtual float negligible(int64_t /*row*/) const { return -FLT_MAX; }
  // Takes estimates, less `shift`, that each stand for `weight` classes. It overwrites them.
  virtual void pass_over(int64_t /*row*/, float /*shift*/, float /*weight*/, float* /*estimates*/,
                         int /*n*/) {}
  // Ends a row whose scores were all offered less `shift`. If they do not make an answer, it
  // forgets them and returns false.
  virtual bool close(int64_t row, float shift) = 0;
};

// The k best classes of each row, best first, with or without their scores.
class BestK : public Collector {
 public:
  explicit BestK(View<int32_t, 2> indices)
      : n_rows_(indices.shape[0]), k_(indices.side(1)), indices_(indices.data) {}
  BestK(View<int32_t, 2> indices, View<float, 2> scores) : BestK(indices) {
    scores_ = scores.shaped(n_rows_, k_);
  }

  int most() const override { return k_; }
  bool needs_scores() const override { return scores_; }

  void open(int64_t first, int n) override {
    require(first + n <= n_rows_, "The outputs have too few rows.");
    first_ = first;
    best_.resize(n);
    for (TopK& best : best_) best.reset(most());
  }

  float offer(int64_t row, Candidate candidate) override {
    TopK& best = best_[row - first_];
    best.offer(candidate);
    return best.floor();
  }

  bool close(int64_t row, float shift) override {
    TopK& best = best_[row - first_];
    const std::vector<Candidate>& sorted = best.sorted();
    const bool whole = best.full() && std::isfinite(sorted.front().score + shift);
    for (int i = 0; whole && i < k_; ++i) {
      indices_[row * k_ + i] = sorted[i].index;
      if (scores_) scores_[row * k_ + i] = sorted[i].score + shift;
    }
    best.reset(most());
    return whole;
  }

 protected:
  int64_t n_rows_, first_ = 0;
  int k_;
  int32_t* indices_;
  float* scores_ = nullptr;
  std::vector<TopK> best_;
};

// Those of the k best that reach any least score of their row. A place that none fills has class
// -1.
class BestAbove : public BestK {
 public:
  BestAbove(View<int32_t, 2> indices, View<float, 2> scores, std::optional<View<const float>> least)
      : BestK(indices, scores), least_(least ? least->shaped(n_rows_) : nullptr) {}

  float least(int64_t row) const override { return least_ ? least_[row] : -INFINITY; }

  bool close(int64_t row, float shift) override {
    TopK& best = best_[row - first_];
    const std::vector<Candidate>& sorted = best.sorted();
    for (std::size_t i = 0; i < std::size_t(k_); ++i) {
      const bool reaches = i < sorted.size() && sorted[i].score + shift >= least(row);
      indices_[row * k_ + i] = reaches ? sorted[i].index : -1;
      scores_[row * k_ + i] = reaches ? sorted[i].score + shift : -INFINITY;
    }
    best.reset(most());
    return scores_[row * k_] < INFINITY;
  }

 private:
  const float* least_;
};

// The k best, and of the next best those within each row's slack of them: for a caller whose own
// scores may differ from ours by that much.
class NearBest final : public BestAbove {
 public:
  NearBest(View<int32_t, 2> indices, View<float, 2> scores, View<const float> least,
           View<const float> slack, int k)
      : BestAbove(indices, scores, least), slack_(slack.shaped(n_rows_)), n_wanted_(k) {
    require(k > 0 && k <= k_, "The outputs have too few columns.");
  }

  int fewest() const override { return n_wanted_; }

  void open(int64_t first, int n) override {
    BestAbove::open(first, n);
    wanted_.resize(n);
    for (TopK& wanted : wanted_) wanted.reset(n_wanted_);
  }

  float offer(int64_t row, Candidate candidate) override {
    TopK& wanted = wanted_[row - first_];
    wanted.offer(candidate);
    return std::max(BestAbove::offer(row, candidate), wanted.floor() - slack_[row]);
  }

 private:
  const float* slack_;
  int n_wanted_;
  std::vector<TopK> wanted_;
};

}  // namespace manyclass
