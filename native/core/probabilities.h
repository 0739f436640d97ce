// Probabilities of each row's best classes, which are given with their scores, best first.
#pragma once

#include "cascade.h"

namespace manyclass {

// Replaces the best `scores` by probabilities, given all classes' scores, which it overwrites.
// The answer says that no other class beats its last one, so none counts for more.
void normalise(const Kernels&, Link, View<const int32_t, 2> best, View<float, 2> scores,
               View<float, 2> all_scores);

// The same from a screen. A softmax over the best alone would be far too confident, so the
// likeliest classes are verified and the tail is estimated. Estimates leave out variance, and so
// run low in a sum of exponentials; `tail_margin` lifts them.
void normalise(const Cascade&, Link, float tail_margin, const Rows&, View<const int32_t, 2> best,
               View<float, 2> scores);

}  // namespace manyclass
