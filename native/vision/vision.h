// The hot loops of SIFT-LLC features.
#pragma once

#include "../core/validation.h"

namespace manyclass {

// Shares each gradient's length between its two nearest directions. The maps, (height, width, 8),
// start at zero.
void direction_maps(View<const float, 2> image, View<float, 3> maps);

// Describes a centred grid of patches of one size. Returns how many were not flat.
int describe_patches(View<const float, 3> maps, View<const float, 2> cell_weights, int64_t step,
                     View<float, 2> descriptors, View<double, 2> centres);

// The weights of each descriptor's five nearest words.
void llc_weights(View<const float, 2> descriptors, View<const float, 2> words,
                 View<const int32_t, 2> nearest, View<float, 2> weights);

}  // namespace manyclass
