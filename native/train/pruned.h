// One class against all others, on sparse rows, where only the larger weights are wanted.
//
// The working set's rows are copied with their features renumbered, so no step costs as much as
// the matrix is wide. The rows that it lacks are found through X's columns, by the weights that
// pruning keeps; only the likeliest of those are then checked with all weights.
#pragma once

#include "../core/top_k.h"
#include "descent.h"

namespace manyclass {

// A weight goes if it is under `least`, or among the weakest that hold `share` of the squares. Its
// strength is its effect: its size times its feature's usual value.
struct Pruning {
  float least, share;
};

class PrunedTrainer {
 public:
  PrunedTrainer(const Rows& X, const Rows& columns, View<const float> typical, Pruning);

  // Forgets the last problem.
  void start(View<const int64_t> positives);
  // Goes on until the gap, on the rows that were checked, is `tolerance` of the objective.
  // Returns the rounds that it took, or 0 if `max_rounds` were too few.
  int solve(bool is_hinge, View<const float> costs, double tolerance, int max_rounds);
  // Takes in the rows that the last check found. Pruning by a share then settles which features
  // stay, and their weights are fitted again, to make up for the others.
  void polish(View<const float> costs, double tolerance);
  // Writes the kept weights, with the intercept as feature n_features. Returns their number.
  int64_t write(View<int32_t> features, View<float> weights);

 private:
  enum Role : uint8_t { kOutside, kInside, kPositive };

  void admit(int64_t row, float signed_cost);
  void admit_neighbours(const float* costs);
  void admit_violators(const float* costs);
  void descend_to(double tolerance);
  void drop_idle();
  void drop_small_features(const float* costs);
  // Returns the local features whose weights stay.
  const std::vector<int32_t>& kept_by(Pruning);
  void score_all_rows(Pruning);
  void find_highest(const float* costs, float floor, std::size_t n);
  float exact_score(int64_t row) const;

  const Kernels& kernels_ = choose_kernels();
  const Rows X_, columns_;
  const float* typical_;
  const Pruning pruning_;
  Loss loss_ = Loss::kSquaredHinge;

  // For each of X's rows and features. Local feature 0 stands for all that the set lacks.
  std::vector<Role> roles_;
  std::vector<float> scores_;
  std::vector<int32_t> local_, positions_;

  // The rows that were ever admitted, and their features.
  std::vector<int32_t> features_, indices_, kept_;
  std::vector<float> values_, scorer_, effects_;
  std::vector<int64_t> starts_, origins_;

  // The working set, among those.
  std::vector<int64_t> rows_, waiting_positives_;
  std::vector<float> signed_costs_, alpha_;
  std::vector<Candidate> highest_;
  Progress progress_{};
  double outside_loss_ = 0;  // of the rows admitted since the last descent
  float intercept_ = 0;
  bool is_refitted_ = false;
};

}  // namespace manyclass
