// LLC's weights: with G = (B - x)(B - x)' over a descriptor's nearest words B, solve
// (G + 1e-4 trace(G) I) w = 1 and scale w to sum 1.
#include <vector>

#include "../core/kernels/kernels.h"
#include "../core/memory.h"
#include "vision.h"

namespace manyclass {
namespace {

constexpr int kWords = 5;
constexpr double kRidge = 1e-4;

// The ridge makes G positive definite, so elimination needs no pivoting.
void solve(const float (&gram)[kWords][kWords], float* weights) {
  double a[kWords][kWords], w[kWords], trace = 0, total = 0;
  for (int i = 0; i < kWords; ++i) trace += gram[i][i];
  for (int i = 0; i < kWords; ++i) {
    for (int j = 0; j <= i; ++j) a[i][j] = a[j][i] = gram[i][j];
    a[i][i] += trace > 1e-20 ? kRidge * trace : 1;
    w[i] = 1;
  }
  for (int i = 0; i < kWords; ++i) {
    a[i][i] = 1 / a[i][i];
    for (int row = i + 1; row < kWords; ++row) {
      const double factor = a[row][i] * a[i][i];
      for (int j = i + 1; j < kWords; ++j) a[row][j] -= factor * a[i][j];
      w[row] -= factor * w[i];
    }
  }
  for (int i = kWords - 1; i >= 0; --i) {
    for (int j = i + 1; j < kWords; ++j) w[i] -= a[i][j] * w[j];
    total += w[i] *= a[i][i];
  }
  for (int i = 0; i < kWords; ++i) weights[i] = float(w[i] / total);
}

}  // namespace

void llc_weights(View<const float, 2> descriptors, View<const float, 2> words,
                 View<const int32_t, 2> nearest, View<float, 2> weights) {
  const std::size_t n = descriptors.shape[0], width = descriptors.side(1);
  require(words.shape[1] == descriptors.shape[1] &&
              all_below(nearest.shaped(n, kWords), nearest.size(), words.side(0)),
          "The codes do not match the descriptors and the words.");
  float* const out = weights.shaped(n, kWords);
  const Kernels& kernels = choose_kernels();
  std::vector<float> offsets(kWords * width);
  for (std::size_t row = 0; row < n; ++row) {
    const float* descriptor = descriptors.data + row * width;
    const int32_t* neighbours = nearest.data + row * kWords;
    float gram[kWords][kWords];
    for (int i = 0; i < kWords; ++i) {
      if (row + 1 < n) prefetch(words.data + neighbours[kWords + i] * width, width * sizeof(float));
      float* offset = offsets.data() + i * width;
      std::copy_n(words.data + neighbours[i] * width, width, offset);
      kernels.add_scaled(descriptor, -1, int(width), offset);
      kernels.score(offset, offsets.data(), i + 1, int(width), gram[i]);
    }
    solve(gram, out + row * kWords);
  }
}

}  // namespace manyclass
