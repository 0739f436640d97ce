#include "trainer.h"

#include <functional>

namespace manyclass {
namespace {

Loss loss_named(const std::string& name) {
  if (name == "hinge") return Loss::kHinge;
  if (name == "squared_hinge") return Loss::kSquaredHinge;
  if (name == "logistic") return Loss::kLogistic;
  require(name == "squared", "The loss is unknown.");
  return Loss::kSquared;
}

}  // namespace

Progress Trainer::binary(const std::string& loss, View<const int64_t> rows,
                         View<const float> signed_costs, View<float> alpha, View<float> scorer,
                         double tolerance, int max_epochs) const {
  WorkingSet set = working_set(rows);
  return descend(set, loss_named(loss), signed_costs.shaped(set.size), alpha.shaped(set.size),
                 scorer.shaped(set.width), tolerance, max_epochs);
}

double Trainer::crammer_singer(View<const int64_t> rows, View<const float> costs,
                               View<const int64_t> starts, View<const int32_t> classes,
                               View<float> alpha, View<float, 2> scorers, double gap,
                               int max_epochs) const {
  WorkingSet set = working_set(rows);
  const Rivals rivals{starts.shaped(set.size + 1), classes.data, scorers.side(0)};
  const int64_t* end = rivals.starts + starts.size();
  require(rivals.starts[0] == 0 && end[-1] == classes.size() &&
              std::adjacent_find(rivals.starts, end, std::greater_equal<>()) == end &&
              all_below(rivals.classes, classes.size(), rivals.n_classes),
          "The rivals are out of range.");
  return descend(set, rivals, costs.shaped(set.size), alpha.shaped(classes.size()),
                 scorers.shaped(rivals.n_classes, set.width), gap, max_epochs);
}

WorkingSet Trainer::working_set(View<const int64_t> rows) const {
  const auto in_range = [&](int64_t row) { return row >= 0 && row < X_.size; };
  require(rows.size() && std::all_of(rows.data, rows.data + rows.size(), in_range),
          "The working set does not match X.");
  return WorkingSet(kernels_, X_, rows.data, rows.size());
}

}  // namespace manyclass
