// The Python face of the searches.
#include "borrower.h"
#include "exhaustive.h"
#include "search.h"

namespace manyclass {
namespace {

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

class RoundedHead {
 public:
  RoundedHead(nb::handle weights, nb::handle bias, nb::handle codes, nb::handle grids)
      : head_(arrays_.head(weights, bias)) {
    const auto bytes = arrays_.borrow<Array<const int8_t, 2>>(codes);
    const auto pairs = arrays_.borrow<Array<const float, 2>>(grids);
    const std::size_t n_features = head_.n_features, width = round_up(head_.n_classes, kLanes);
    require(bytes.size() == n_features * width && pairs.size() == n_features * 2,
            "The rounded weights do not match their head.");
    rounded_ = {bytes.data(), reinterpret_cast<const RoundedWeights::Grid*>(pairs.data()),
                std::ptrdiff_t(width)};
  }

  void top_k(nb::handle X, nb::handle indices, nb::handle scores) const {
    Borrower call;
    const Rows rows = call.rows(X, head_.n_features);
    require(rows.is_sparse(), "Dense rows need a Head.");
    const Answers answers = call.answers(indices, scores, rows.size, head_.n_classes);
    nb::gil_scoped_release released;
    exhaustive_top_k(*kernels_, head_, rounded_, rows, answers);
  }

 private:
  const Kernels* kernels_ = choose_kernels();
  Borrower arrays_;
  Head head_;
  RoundedWeights rounded_;
};

class NativeScreen {
 public:
  // `screen` is a manyclass.decomposition.screen.Screen.
  NativeScreen(nb::handle weights, nb::handle bias, nb::handle screen) {
    Screen& s = screen_;
    s.kernels = choose_kernels();
    s.head = arrays_.head(weights, bias);
    const int n_features = s.head.n_features;
    const int n_classes = s.n_screened = nb::cast<int>(screen.attr("order").attr("size"));
    require(n_classes > 0 && n_classes <= s.head.n_classes, "The screen does not match its head.");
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

void bind_search(nb::module_& module) {
  nb::class_<NativeHead>(module, "Head")
      .def(nb::init<nb::handle, nb::handle>())
      .def("top_k", &NativeHead::top_k);
  nb::class_<SparseHead>(module, "SparseHead")
      .def(nb::init<nb::handle, nb::handle>())
      .def("top_k", &SparseHead::top_k);
  nb::class_<RoundedHead>(module, "RoundedHead")
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle>())
      .def("top_k", &RoundedHead::top_k);
  nb::class_<NativeScreen>(module, "Screen")
      .def(nb::init<nb::handle, nb::handle, nb::handle>())
      .def("top_k", &NativeScreen::top_k)
      .def("estimate", &NativeScreen::estimate)
      .def("encode", &NativeScreen::encode);
}

}  // namespace manyclass
