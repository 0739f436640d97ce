// The search through a screen: route, scan, refine, and verify in float32.
#pragma once

#include "search.h"
#include "stages.h"

namespace manyclass {

class Cascade final : public Search {
 public:
  explicit Cascade(Screen screen)
      : Search(screen.head.n_classes, screen.head.n_features), screen(std::move(screen)) {}

  // Writes every class's bound at `margin`, in the head's order: (rows, classes). Classes that
  // joined later get their exact scores.
  void estimate(const Rows&, float margin, View<float, 2> out) const;
  // Writes the rows as the scan sees them, (rows, width), and their spreads.
  void encode(const Rows&, View<float, 2> rounded, View<float> spreads) const;

  const Screen screen;

 private:
  bool takes(const Rows& rows) const override {
    return !rows.is_sparse() || screen.scan.encoder->takes_sparse_rows();
  }
  Work run(const Rows&, const Question&) const override;
};

}  // namespace manyclass
