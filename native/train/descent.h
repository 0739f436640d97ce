// Dual coordinate descent on a working set. Both solvers continue from `alpha` and the scorers.
#pragma once

#include "working_set.h"

namespace manyclass {

enum class Loss { kHinge, kSquaredHinge, kLogistic, kSquared };

struct Progress {
  double primal, dual;  // the objectives, over the working set
  int epochs;
};

// Stops when the duality gap is `tolerance` of the dual. A cost's sign is its row's label.
Progress descend(WorkingSet&, Loss, const float* signed_costs, float* alpha, float* scorer,
                 double tolerance, int max_epochs);

// The classes whose scorers a row may move: its own first, then its rivals.
struct Rivals {
  const int64_t* starts;
  const int32_t* classes;
  int n_classes;
};

// Stops when the duality gap among the rivals is below `gap`. Returns the dual objective.
double descend(WorkingSet&, const Rivals&, const float* costs, float* alpha, float* scorers,
               double gap, int max_epochs);

}  // namespace manyclass
