// The Python face of the search. Shapes and indices are checked here, so that no input or
// damaged model file can make a kernel read out of bounds.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdlib>

#include "exhaustive.h"
#include "search.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace manyclass {
namespace {

template <class T, int N>
using Array = nb::ndarray<T, nb::ndim<N>, nb::c_contig, nb::device::cpu>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

const Kernels* choose_kernels() {
  const char* wanted = std::getenv("MANYCLASS_KERNELS");
  std::string names;
  for (auto kernels = supported_kernels(); *kernels; ++kernels) {
    if (!wanted || !*wanted || std::string(wanted) == (*kernels)->name) return *kernels;
    names += std::string(" ") + (*kernels)->name;
  }
  throw std::invalid_argument("MANYCLASS_KERNELS must be one that this processor runs:" + names);
}

// Keeps the arrays that native structs point into alive.
class Borrower {
 public:
  template <class A>
  A borrow(nb::handle object) {
    A array;
    require(nb::try_cast(object, array, false), "An array has the wrong type, rank or layout.");
    held_.push_back(nb::borrow(object));
    return array;
  }

  template <class T = float>
  const T* vector(nb::handle object, std::size_t size) {
    const auto array = borrow<Array<const T, 1>>(object);
    require(array.size() == size, "The model's arrays differ in length.");
    return array.data();
  }

  Head head(nb::handle weights, nb::handle bias) {
    const auto matrix = borrow<Array<const float, 2>>(weights);
    require(matrix.shape(0) < 1 << 30 && matrix.shape(1) < 1 << 30, "The head is too large.");
    return {matrix.data(), vector(bias, matrix.shape(0)), int(matrix.shape(0)),
            int(matrix.shape(1))};
  }

  Projection projection(nb::handle panels, nb::handle bias) {
    const auto p = borrow<nb::ndarray<const float, nb::shape<-1, -1, kLanes>>>(panels);
    require(p.size() && p.stride(2) == 1, "A projection's panels must be contiguous.");
    return {p.data(),        vector(bias, p.shape(0) * kLanes),
            p.stride(0),     p.stride(1),
            int(p.shape(1)), int(p.shape(0))};
  }

  Table table(nb::handle table, std::size_t size, std::size_t width) {
    const auto codes = borrow<nb::ndarray<const uint8_t, nb::c_contig>>(table.attr("codes"));
    require(codes.size() == size * width, "A table does not match its head.");
    return {codes.data(),
            vector(table.attr("scale"), size),
            vector(table.attr("offset"), size),
            vector(table.attr("spread"), size),
            int(size),
            int(width)};
  }

  // X is a float32 matrix, or a CSR matrix's (data, indices, indptr).
  Rows rows(nb::handle X, int n_features) {
    if (!nb::isinstance<nb::tuple>(X)) {
      const auto dense = borrow<Array<const float, 2>>(X);
      require(dense.shape(1) == std::size_t(n_features), "X has the wrong number of features.");
      return {dense.data(), nullptr, nullptr, int64_t(dense.shape(0)), n_features};
    }
    const auto values = borrow<Array<const float, 1>>(X[0]);
    const int32_t* indices = vector<int32_t>(X[1], values.size());
    const auto indptr = borrow<Array<const int64_t, 1>>(X[2]);
    const int64_t *starts = indptr.data(), n = int64_t(indptr.size()) - 1;
    require(n >= 0 && starts[0] >= 0 && std::is_sorted(starts, starts + n + 1) &&
                starts[n] <= int64_t(values.size()) &&
                all_below(indices + starts[0], starts[n] - starts[0], n_features),
            "The sparse matrix has indices out of range.");
    return {values.data(), indices, starts, n, n_features};
  }

  Answers answers(nb::handle indices, nb::handle scores, int64_t n_rows, int n_classes) {
    const auto classes = borrow<Array<int32_t, 2>>(indices);
    const auto values = borrow<Array<float, 2>>(scores);
    const int64_t k = classes.shape(1);
    require(int64_t(classes.shape(0)) == n_rows && values.size() == classes.size() && n_rows &&
                k >= 1 && k <= n_classes,
            "The outputs have the wrong shape.");
    return {classes.data(), values.data(), int(k)};
  }

  static bool all_below(const int32_t* indices, int64_t n, int limit) {
    uint32_t top = 0;
    for (int64_t i = 0; i < n; ++i) top = std::max(top, uint32_t(indices[i]));
    return top < uint32_t(limit);
  }

 private:
  std::vector<nb::object> held_;
};

int round_up(int n, int step) { return (n + step - 1) / step * step; }

class NativeHead {
 public:
  NativeHead(nb::handle weights, nb::handle bias) : head_(arrays_.head(weights, bias)) {}

  void top_k(nb::handle X, nb::handle indices, nb::handle scores) const {
    Borrower call;
    const Rows rows = call.rows(X, head_.n_features);
    require(!rows.is_sparse(), "Sparse rows need a SparseHead.");
    const Answers answers = call.answers(indices, scores, rows.size, head_.n_classes);
    nb::gil_scoped_release released;
    exhaustive_top_k(*kernels_, head_, rows, answers);
  }

 private:
  const Kernels* kernels_ = choose_kernels();
  Borrower arrays_;
  Head head_;
};

class SparseHead {
 public:
  SparseHead(nb::handle panels, nb::handle bias) : by_feature_(arrays_.projection(panels, bias)) {}

  void top_k(nb::handle X, nb::handle indices, nb::handle scores) const {
    Borrower call;
    const Rows rows = call.rows(X, by_feature_.n_features);
    require(rows.is_sparse(), "Dense rows need a Head.");
    const Answers answers = call.answers(indices, scores, rows.size, by_feature_.n_panels * kLanes);
    nb::gil_scoped_release released;
    exhaustive_top_k(*kernels_, by_feature_, rows, answers);
  }

 private:
  const Kernels* kernels_ = choose_kernels();
  Borrower arrays_;
  Projection by_feature_;
};

class NativeScreen {
 public:
  // `screen` is a manyclass.decomposition.screen.Screen.
  NativeScreen(nb::handle weights, nb::handle bias, nb::handle screen) {
    Screen& s = screen_;
    s.kernels = choose_kernels();
    s.head = arrays_.head(weights, bias);
    const int n_classes = s.head.n_classes, n_features = s.head.n_features;
    s.mean_class = arrays_.vector(screen.attr("mean_class"), n_features);
    s.order = arrays_.vector<int32_t>(screen.attr("order"), n_classes);
    require(Borrower::all_below(s.order, n_classes, n_classes), "A class is out of range.");
    s.reach = nb::cast<float>(screen.attr("reach"));

    int width = round_up(n_features, kLanes);
    if (nb::object projector = screen.attr("projector"); !projector.is_none()) {
      const Projection p = arrays_.projection(projector.attr("panels"), projector.attr("bias"));
      require(p.n_features == n_features, "The projection does not match its head.");
      width = p.n_panels * kLanes;
      s.projector = {p, arrays_.vector(projector.attr("spread_weights"), width)};
    }
    if (nb::object balancer = screen.attr("balancer"); !balancer.is_none()) {
      s.balancer = {arrays_.vector(balancer.attr("mean"), n_features),
                    arrays_.vector(balancer.attr("gain"), n_features),
                    nb::cast<float>(balancer.attr("error_weight"))};
    }
    s.table = table(screen.attr("table"), n_classes, width);
    if (nb::object router = screen.attr("router"); !router.is_none()) {
      s.group_size = nb::cast<int>(screen.attr("group_size"));
      require(s.group_size > 0 && s.group_size <= s.table.size && s.group_size % kLanes == 0,
              "A group's size is out of range.");
      s.router = table(router, (n_classes + s.group_size - 1) / s.group_size, width);
    }
    if (nb::object refinement = screen.attr("refinement"); !refinement.is_none()) {
      s.refinement = arrays_.table(refinement, n_classes, round_up(n_features, 64));
    }
    require(s.balancer || (s.projector && !s.refinement), "The screen lacks its balancer.");
  }

  nb::tuple top_k(int shortlist, float margin, float route_margin, nb::handle X, nb::handle indices,
                  nb::handle scores) const {
    Borrower call;
    const Rows rows = screened_rows(call, X);
    const Answers answers = call.answers(indices, scores, rows.size, screen_.head.n_classes);
    Work work;
    {
      nb::gil_scoped_release released;
      work = search(screen_, {std::max(shortlist, kByMargin), margin, route_margin}, rows, answers);
    }
    return nb::make_tuple(work.visits, work.scanned, work.collected, work.refined, work.verified);
  }

  void estimate(float margin, nb::handle X, Array<float, 2> out) const {
    Borrower call;
    const Rows rows = screened_rows(call, X);
    require(int64_t(out.size()) == rows.size * screen_.head.n_classes, "The output is misshapen.");
    nb::gil_scoped_release released;
    manyclass::estimate(screen_, margin, rows, out.data());
  }

  void encode(nb::handle X, Array<int8_t, 2> codes, Array<float, 2> scales_and_spreads) const {
    Borrower call;
    const Rows rows = screened_rows(call, X);
    const int width = screen_.table.width;
    require(int64_t(codes.size()) == rows.size * width &&
                int64_t(scales_and_spreads.size()) == rows.size * 2,
            "The outputs have the wrong shape.");
    Queries queries(screen_, rows.size, width);
    queries.encode(rows, 0, rows.size);
    for (int64_t row = 0; row < rows.size; ++row) {
      std::copy_n(queries[row].codes, width, &codes(row, 0));
      scales_and_spreads(row, 0) = queries[row].scale;
      scales_and_spreads(row, 1) = queries[row].spread;
    }
  }

 private:
  Table table(nb::handle object, int size, int width) {
    const Table table = arrays_.table(object, round_up(size, kLanes), width);
    require(std::all_of(table.offset + size, table.offset + table.size,
                        [](float offset) { return offset == -INFINITY; }),
            "A table's padding could be selected.");
    return table;
  }

  Rows screened_rows(Borrower& call, nb::handle X) const {
    const Rows rows = call.rows(X, screen_.head.n_features);
    require(!rows.is_sparse() || screen_.projector, "Sparse rows need a projection.");
    return rows;
  }

  Borrower arrays_;
  Screen screen_{};
};

}  // namespace
}  // namespace manyclass

NB_MODULE(_native, module) {
  using namespace manyclass;
  nb::set_leak_warnings(false);  // models that live until exit are no leak
  module.def("kernels", [] { return choose_kernels()->name; });
  module.def("supported_kernels", [] {
    std::vector<std::string> names;
    for (auto kernels = supported_kernels(); *kernels; ++kernels) names.push_back((*kernels)->name);
    return names;
  });
  nb::class_<NativeHead>(module, "Head")
      .def(nb::init<nb::handle, nb::handle>())
      .def("top_k", &NativeHead::top_k);
  nb::class_<SparseHead>(module, "SparseHead")
      .def(nb::init<nb::handle, nb::handle>())
      .def("top_k", &SparseHead::top_k);
  nb::class_<NativeScreen>(module, "Screen")
      .def(nb::init<nb::handle, nb::handle, nb::handle>())
      .def("top_k", &NativeScreen::top_k)
      .def("estimate", &NativeScreen::estimate)
      .def("encode", &NativeScreen::encode);
}
