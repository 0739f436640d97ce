// The Python face of coordinate descent.
#include <nanobind/stl/string.h>

#include "../borrower.h"
#include "descent.h"

namespace manyclass {
namespace {

Loss loss_named(const std::string& name) {
  if (name == "hinge") return Loss::kHinge;
  if (name == "squared_hinge") return Loss::kSquaredHinge;
  if (name == "logistic") return Loss::kLogistic;
  require(name == "squared", "The loss is unknown.");
  return Loss::kSquared;
}

class Descent {
 public:
  Descent(nb::handle X, int n_features) : X_(arrays_.rows(X, n_features)) {}

  nb::tuple binary(const std::string& loss, Array<const int64_t, 1> rows,
                   Array<const float, 1> signed_costs, Array<float, 1> alpha,
                   Array<float, 1> scorer, double tolerance, int max_epochs) const {
    check(rows, signed_costs.size(), scorer.size());
    require(alpha.size() == rows.size(), "alpha has the wrong length.");
    Progress progress;
    {
      nb::gil_scoped_release released;
      WorkingSet set(*kernels_, X_, rows.data(), rows.size());
      progress = descend(set, loss_named(loss), signed_costs.data(), alpha.data(), scorer.data(),
                         tolerance, max_epochs);
    }
    return nb::make_tuple(progress.primal, progress.dual, progress.epochs);
  }

  double crammer_singer(Array<const int64_t, 1> rows, Array<const float, 1> costs,
                        Array<const int64_t, 1> starts, Array<const int32_t, 1> classes,
                        Array<float, 1> alpha, Array<float, 2> scorers, double gap,
                        int max_epochs) const {
    check(rows, costs.size(), scorers.shape(1));
    const Rivals rivals{starts.data(), classes.data(), int(scorers.shape(0))};
    const int64_t* end = rivals.starts + starts.size();
    require(starts.size() == rows.size() + 1 && starts(0) == 0 &&
                std::adjacent_find(rivals.starts, end, std::greater_equal<>()) == end &&
                end[-1] == int64_t(classes.size()) && alpha.size() == classes.size() &&
                Borrower::all_below(rivals.classes, classes.size(), rivals.n_classes),
            "The rivals are out of range.");
    nb::gil_scoped_release released;
    WorkingSet set(*kernels_, X_, rows.data(), rows.size());
    return descend(set, rivals, costs.data(), alpha.data(), scorers.data(), gap, max_epochs);
  }

 private:
  void check(const Array<const int64_t, 1>& rows, std::size_t n_costs, std::size_t width) const {
    const auto in_range = [&](int64_t row) { return row >= 0 && row < X_.size; };
    require(n_costs && n_costs == rows.size() && width == std::size_t(X_.n_features) + 1 &&
                std::all_of(rows.data(), rows.data() + rows.size(), in_range),
            "The working set does not match X.");
  }

  const Kernels* kernels_ = choose_kernels();
  Borrower arrays_;
  Rows X_;
};

}  // namespace

void bind_descent(nb::module_& module) {
  nb::class_<Descent>(module, "Descent")
      .def(nb::init<nb::handle, int>())
      .def("binary", &Descent::binary)
      .def("crammer_singer", &Descent::crammer_singer);
}

}  // namespace manyclass
