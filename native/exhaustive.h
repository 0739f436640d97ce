// The best classes by scoring every one, without writing a rows x classes matrix.
#pragma once

#include "rows.h"
#include "top_k.h"

namespace manyclass {

void exhaustive_top_k(const Kernels&, const Head&, const Rows& dense, Answers);

// `by_feature` is the head transposed, so that a non-zero reads its weights in one run.
void exhaustive_top_k(const Kernels&, const Projection& by_feature, const Rows& sparse, Answers);

// The same answer from rounded weights: only classes that rounding leaves in doubt are scored.
void exhaustive_top_k(const Kernels&, const Head&, const RoundedWeights&, const Rows& sparse,
                      Answers);

}  // namespace manyclass
