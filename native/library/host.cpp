// The weights of a screen that was saved without them. index/weights/hosted.py makes the checksums.
#include <cmath>

#include "parts.h"

namespace manyclass {
namespace {

// Of a class's norm. Two programs may round a weight's last bit differently as they widen it, but
// even the finest quantisation moves a checksum a hundred times as far.
constexpr float kTolerance = 2e-5f;

void check(const Head& head, const float* checksums) {
  const Kernels& kernels = choose_kernels();
  std::vector<float> pattern(head.n_features);
  for (int j = 0; j < head.n_features; ++j) pattern[j] = float(std::sin(double(j + 1) * (j + 1)));
  for (int index = 0; index < head.n_classes; ++index) {
    const float* weights = head.rows(kernels, index, 1);
    float sum, squares;
    kernels.score(pattern.data(), weights, 1, head.n_features, &sum);
    kernels.score(weights, weights, 1, head.n_features, &squares);
    if (std::abs(sum - checksums[index]) <= kTolerance * std::sqrt(squares + FLT_MIN)) continue;
    throw std::invalid_argument("The screen was made for other weights: class " +
                                std::to_string(index) + " differs. Compress these ones.");
  }
}

}  // namespace

Head Parts::hosted_head(const Record& record) const {
  require(host_, "The file is only a screen: give its weights to manyclass_open_screen.");
  const HostWeights weights{host_->read, host_->prefetch, host_->context,
                            number(record.at("scale"))};
  const Head head(integer(record.at("n_features")), weights, floats(record, "bias"));
  if (host_->n_classes != head.n_classes || host_->n_features != head.n_features) {
    throw std::invalid_argument(
        "The screen was made for other weights: " + std::to_string(head.n_classes) +
        " classes of " + std::to_string(head.n_features) + " features.");
  }
  check(head, floats(record, "checksums").shaped(head.n_classes));
  return head;
}

}  // namespace manyclass
