// min ½ |w|² + Σ cost_i loss(y_i w·x_i), through its dual, max Σ gain(α_i) − ½ |Σ α_i y_i x_i|²
// (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008; for the logistic loss Yu, Huang and Lin,
// 2011).
#include "descent.h"

namespace manyclass {
namespace {

// step() returns the best α for one row, given its margin and the dual's curvature q.
struct Hinge {
  static double loss(double margin) { return std::max(0.0, 1 - margin); }
  static double gain(double alpha, double) { return alpha; }
  static double step(double alpha, double margin, double q, double cost) {
    return std::clamp(alpha + (1 - margin) / q, 0.0, cost);
  }
};

struct Squared {
  static double loss(double margin) { return (1 - margin) * (1 - margin); }
  static double gain(double alpha, double cost) { return alpha - alpha * alpha / (4 * cost); }
  static double step(double alpha, double margin, double q, double cost) {
    return (1 - margin + q * alpha) / (q + 0.5 / cost);
  }
};

struct SquaredHinge : Squared {
  static double loss(double margin) { return Squared::loss(std::min(margin, 1.0)); }
  static double step(double alpha, double margin, double q, double cost) {
    return std::max(0.0, Squared::step(alpha, margin, q, cost));
  }
};

struct Logistic {
  static double loss(double margin) {
    return std::max(0.0, -margin) + std::log1p(std::exp(-std::abs(margin)));
  }
  static double gain(double alpha, double cost) {
    const double p = alpha / cost;
    return p > 0 && p < 1 ? -cost * (p * std::log(p) + (1 - p) * std::log1p(-p)) : 0;
  }
  // Solves z + margin + q (cost σ(z) − α) = 0 by Newton's method, within a bracket.
  static double step(double alpha, double margin, double q, double cost) {
    double low = -margin - q * (cost - alpha), high = -margin + q * alpha, z = -margin, p = 0;
    for (int i = 0; i < 60; ++i) {
      p = 1 / (1 + std::exp(-z));
      const double excess = z + margin + q * (cost * p - alpha);
      if (std::abs(excess) <= 0.01 * std::abs(z + margin) + 1e-9) break;
      (excess > 0 ? high : low) = z;
      z -= excess / (1 + q * cost * p * (1 - p));
      if (!(z > low && z < high)) z = (low + high) / 2;
    }
    return cost * p;
  }
};

template <class Kind>
class Solver {
 public:
  Solver(WorkingSet& set, const float* signed_costs, float* alpha, float* scorer)
      : set_(set),
        signed_costs_(signed_costs),
        alpha_(alpha),
        sum_(scorer),
        part_{set.product(scorer, set.mean.data()), 0} {
    std::fill_n(sum_, set.width, 0.f);
    for (int64_t i = 0; i < set.size; ++i) {
      if (alpha[i] != 0) move(i, alpha[i]);
      active_.push_back(i);
    }
    // The anchor that gives back the scorer that came in.
    if (set.pull < 0.5) part_.anchor = part_.sum + (part_.anchor - part_.sum) / (1 - set.pull);
  }

  Progress run(double tolerance, int max_epochs) {
    Progress progress{};
    double scale = 0;
    for (int epoch = 1;; ++epoch) {
      const double gap = sweep();
      if (epoch % 4 == 1) scale = dual();
      if (gap <= tolerance * scale || active_.empty() || epoch >= max_epochs) {
        progress = {0, scale = dual(), epoch};
        progress.primal = progress.dual + review();
        if (progress.primal - progress.dual <= tolerance * scale || epoch >= max_epochs) break;
      }
      part_.catch_up(set_.pull);
    }
    set_.add_mean(part_.lag(set_.pull), sum_);
    return progress;
  }

 private:
  double cost(int64_t i) const { return std::abs(signed_costs_[i]); }
  double label(int64_t i) const { return signed_costs_[i] > 0 ? 1 : -1; }
  double margin(int64_t i) const {
    return label(i) * (set_.dot(i, sum_) + part_.lag(set_.pull) * set_.along[i]);
  }

  void move(int64_t i, double change) {
    set_.add(i, change * label(i), sum_);
    part_.sum += change * label(i) * set_.along[i];
  }

  // The duality gap is the sum of these, none of them negative, and of the lag's.
  double row_gap(int64_t i, double margin) const {
    return cost(i) * Kind::loss(margin) - Kind::gain(alpha_[i], cost(i)) + alpha_[i] * margin;
  }
  double lag_gap() const { return std::pow(part_.lag(set_.pull), 2) / 2; }

  // One epoch. A row that stays at a bound, far from the margin, is set aside until the review.
  double sweep() {
    set_.shuffle(active_);
    double gap = 0, largest_move = 0;
    std::size_t kept = 0;
    for (std::size_t at = 0; at < active_.size(); ++at) {
      if (at + 1 < active_.size()) set_.fetch(active_[at + 1]);
      const int64_t i = active_[at];
      const double m = margin(i);
      const float next = Kind::step(alpha_[i], m, set_.curvature[i], cost(i));
      if (next != alpha_[i]) {
        gap += row_gap(i, m);
        largest_move = std::max(largest_move, std::abs(next - alpha_[i]) * set_.curvature[i]);
        move(i, double(next) - alpha_[i]);
        alpha_[i] = next;
      } else if (std::abs(1 - m) > far_) {
        continue;
      }
      active_[kept++] = i;
    }
    active_.resize(kept);
    far_ = largest_move;
    return gap + lag_gap();
  }

  // Returns the true gap, and takes back the rows that would move.
  double review() {
    double gap = lag_gap();
    active_.clear();
    for (int64_t i = 0; i < set_.size; ++i) {
      const double m = margin(i), own_gap = row_gap(i, m);
      gap += own_gap;
      if (own_gap > 0 || std::abs(1 - m) <= far_) active_.push_back(i);
    }
    return gap;
  }

  double dual() const {
    double total = -set_.product(sum_, sum_) / 2;
    for (int64_t i = 0; i < set_.size; ++i) total += Kind::gain(alpha_[i], cost(i));
    return total;
  }

  WorkingSet& set_;
  const float* signed_costs_;
  float *alpha_, *sum_;
  MeanPart part_;
  std::vector<int64_t> active_;
  double far_ = INFINITY;
};

}  // namespace

Progress descend(WorkingSet& set, Loss loss, const float* signed_costs, float* alpha, float* scorer,
                 double tolerance, int max_epochs) {
  const auto run = [&](auto kind) {
    return Solver<decltype(kind)>(set, signed_costs, alpha, scorer).run(tolerance, max_epochs);
  };
  if (loss == Loss::kHinge) return run(Hinge{});
  if (loss == Loss::kSquaredHinge) return run(SquaredHinge{});
  return loss == Loss::kLogistic ? run(Logistic{}) : run(Squared{});
}

}  // namespace manyclass
