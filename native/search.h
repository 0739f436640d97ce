// The cascade: route, scan in int8, refine at full width, verify in float32.
#pragma once

#include "screen.h"
#include "top_k.h"

namespace manyclass {

constexpr int kByMargin = -1;

struct Rule {
  // Verify this many best estimates. 0 returns estimates; kByMargin verifies every class whose
  // bound reaches the k-th best exact score.
  int shortlist;
  float margin, route_margin;
};

// What a search did, for the tuner's cost model.
struct Work {
  int64_t visits = 0, scanned = 0, collected = 0, refined = 0, verified = 0;
};

Work search(const Screen&, const Rule&, const Rows&, Answers);

// Writes every class's bound at `margin`, in class order: (rows, classes).
void estimate(const Screen&, float margin, const Rows&, float* out);

}  // namespace manyclass
