// The searches and their parts.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "../core/draws.h"
#include "../core/exhaustive.h"
#include "../core/lists.h"
#include "../core/probabilities.h"
#include "arrays.h"

namespace manyclass {
namespace {

using Vector = View<const float>;
using Matrix = View<const float, 2>;
using Indices = View<const int32_t>;
using Best = View<const int32_t, 2>;
using Output = View<float, 2>;

void make_link(CalibratedLink* link, bool sigmoids, float temperature,
               std::optional<Calibration> calibration) {
  new (link) CalibratedLink{{sigmoids, temperature}, calibration};
}

void widen(const Head& head, int first, Output out) { head.widen(first, out); }

void bind_stages(nb::module_& m) {
  const auto head =
      nb::class_<Head>(m, "Head").def(nb::init<int, int>()).def("widen", widen, WithoutGil());
  borrowing<Matrix, Vector>(head);
  borrowing<View<const uint16_t, 2>, Vector, bool>(head);
  borrowing<View<const int8_t, 2>, Vector, Vector, Vector, Vector>(head);
  borrowing<Head, View<const int8_t, 2>, Indices>(head);
  borrowing<PythonRows, Vector>(head);
  borrowing<Head, Matrix, Indices, Vector>(head);
  borrowing<View<const uint8_t, 4>, Vector, Vector, Vector, int, int>(
      nb::class_<InterleavedTable>(m, "InterleavedTable"));
  borrowing<View<const uint8_t, 2>, Vector, Vector, Vector>(
      nb::class_<GatheredTable>(m, "GatheredTable"));
  nb::class_<Encoder>(m, "Encoder");
  nb::class_<Projecting, Encoder>(m, "Projecting");
  borrowing<const Projecting*, int, Vector, float, float, Vector>(
      nb::class_<SignEncoder, Encoder>(m, "SignEncoder"));
  borrowing<Matrix, Vector, Vector>(nb::class_<Projector, Projecting>(m, "Projector"));
  borrowing<View<const int8_t, 2>, Matrix, Vector, int>(
      nb::class_<RoundedProjector, Encoder>(m, "RoundedProjector"));
  borrowing<Vector, Vector, float>(nb::class_<Balancer, Encoder>(m, "Balancer"));
  borrowing<Balancer, InterleavedTable, Vector, float>(
      nb::class_<TableProjector, Projecting>(m, "TableProjector"));
  borrowing<Vector, Vector, View<const int16_t, 4>, Vector, Vector, Vector>(
      nb::class_<FineProjector, Projecting>(m, "FineProjector"));
  borrowing<InterleavedTable, Vector, Indices, Indices, Best, float, int, Indices>(
      nb::class_<Sieve>(m, "Sieve"));
  nb::class_<ResidualSigns>(m, "ResidualSigns")
      .def(nb::init<View<const uint8_t, 2>, Vector, Vector, float, float>());
  borrowing<InterleavedTable, int, float, std::optional<float>>(nb::class_<Route>(m, "Route"));
  borrowing<const Encoder*, InterleavedTable, float, std::optional<int>, bool, int,
            std::optional<float>>(nb::class_<Scan>(m, "Scan"));
  borrowing<const Encoder*, GatheredTable, std::optional<Indices>, float>(
      nb::class_<Refine>(m, "Refine"));
  borrowing<InterleavedTable, Indices, const Encoder*>(
      borrowing<InterleavedTable, Indices>(nb::class_<ClassTable>(m, "ClassTable")));
  const auto screen = nb::class_<Screen>(m, "Screen");
  borrowing<Head, Vector, Indices, std::vector<Stage>, std::optional<ClassTable>>(screen);
  borrowing<Head, Vector, Indices, std::vector<Stage>, std::optional<ClassTable>, const Sieve*>(
      screen);
}

// A search as a call asks it: with any other margins than its own.
struct Asked {
  const Search& search;
  std::optional<Margins> margins = {};

  Work answer(const Rows& rows, Collector& collector, const Selector* selector = nullptr) const {
    return search.answer(rows, {collector, margins, selector ? *selector : Selector{}});
  }
};

void top_k(const Asked& asked, PythonRows X, View<int32_t, 2> indices,
           std::optional<Output> scores) {
  BestK collector = scores ? BestK(indices, *scores) : BestK(indices);
  asked.answer(X, collector);
}

auto work(const Asked& asked, PythonRows X, View<int32_t, 2> indices,
          std::optional<Output> scores) {
  BestK collector = scores ? BestK(indices, *scores) : BestK(indices);
  const Work done = asked.answer(X, collector);
  return std::tuple(done.visits, done.scanned, done.collected, done.refined, done.verified,
                    done.planes, done.records);
}

void top_k_near(const Asked& asked, int k, PythonRows X, View<int32_t, 2> indices, Output scores,
                Vector least, Vector slack) {
  NearBest collector(indices, scores, least, slack, k);
  asked.answer(X, collector);
}

void most_probable(const Asked& asked, CalibratedLink link, std::optional<Tail> tail, int depth,
                   float tolerance, PythonRows X, View<int32_t, 2> indices, Output probabilities,
                   const Selector* selector) {
  MostProbable collector(indices, probabilities, link, tail, depth, tolerance,
                         asked.search.n_classes);
  collector.may_fall_short = selector;
  asked.answer(X, collector, selector);
}

void draw(const Asked& asked, float temperature, PythonRows X, View<int32_t, 2> indices,
          View<const uint64_t> seeds, Vector least) {
  Draw collector(indices, temperature, seeds, least);
  asked.answer(X, collector);
}

void nucleus(const Asked& asked, float temperature, double share, Tail tail, PythonRows X,
             View<int32_t, 2> indices, Output scores, View<float> least) {
  Nucleus collector(indices, scores, least, temperature, share, tail);
  asked.answer(X, collector);
}

void search_top_k(const Search& search, PythonRows X, View<int32_t, 2> indices,
                  std::optional<Output> scores) {
  top_k({search}, X, indices, scores);
}

void top_k_selected(const Search& search, PythonRows X, View<int32_t, 2> indices, Output scores,
                    std::optional<Vector> least, const Selector& selector) {
  BestAbove collector(indices, scores, least);
  search.answer(X, {collector, {}, selector});
}

void top_k_of_part(const Search& search, int part, int n_parts, PythonRows X,
                   View<int32_t, 2> indices, Output scores) {
  BestK collector(indices, scores);
  search.answer(X, {collector, {}, {}, part, n_parts});
}

Asked asked(const Cascade& cascade, std::optional<Margins> margins) { return {cascade, margins}; }

void add_noise(View<const uint64_t> seeds, Best classes, Output scores) {
  const int64_t n_rows = seeds.size(), n = classes.side(1);
  const int32_t* listed = classes.shaped(n_rows, n);
  float* out = scores.shaped(n_rows, n);
  const Kernels& kernels = choose_kernels();
  for (int64_t row = 0; row < n_rows; ++row) {
    kernels.add_noise(seeds.data[row], 1, listed + row * n, n, out + row * n);
  }
}

void score(const FeatureLists& lists, PythonRows X, Output out) { lists.score(X, out); }

void estimate(const Cascade& cascade, PythonRows X, float margin, Output out) {
  cascade.estimate(X, margin, out);
}

void encode(const Cascade& cascade, PythonRows X, Output rounded, View<float> spreads) {
  cascade.encode(X, rounded, spreads);
}

void normalise_screened(const Cascade& cascade, CalibratedLink link, float tail_margin,
                        PythonRows X, Best best, Output scores) {
  normalise(cascade, link, tail_margin, X, best, scores);
}

void normalise_scored(CalibratedLink link, Best best, Output scores, Output all_scores) {
  normalise(choose_kernels(), link, best, scores, all_scores);
}

}  // namespace

void bind_search(nb::module_& m) {
  bind_stages(m);
  nb::class_<Calibration>(m, "Calibration").def(nb::init<float, float, float, float, int>());
  nb::class_<CalibratedLink>(m, "Link").def("__init__", make_link, nb::arg(), nb::arg(),
                                            nb::arg().none());
  nb::class_<Tail>(m, "Tail").def(nb::init<float, float, float>());
  m.def("normalise", normalise_scored, WithoutGil());
  m.def("calibrate_best", calibrate_best, WithoutGil());
  m.def("add_noise", add_noise, WithoutGil());

  borrowing<Indices, View<const int64_t, 2>>(nb::class_<Lists>(m, "Lists"));
  borrowing<std::optional<View<const bool>>, std::optional<Lists>, std::optional<Lists>>(
      nb::class_<Selector>(m, "Selector"));
  nb::class_<Margins>(m, "Margins")
      .def(nb::init<float, std::optional<float>>(), nb::arg(), nb::arg().none());
  nb::class_<Asked>(m, "Asked")
      .def("top_k", top_k, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("work", work, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("top_k_near", top_k_near, WithoutGil())
      .def("most_probable", most_probable, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("draw", draw, WithoutGil())
      .def("nucleus", nucleus, WithoutGil());

  nb::class_<Search>(m, "Search")
      .def_ro("n_classes", &Search::n_classes)
      .def("top_k", search_top_k, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("top_k_selected", top_k_selected, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), WithoutGil())
      .def("top_k_of_part", top_k_of_part, WithoutGil());
  borrowing<Head>(nb::class_<DenseSearch, Search>(m, "DenseSearch"));
  borrowing<Head>(nb::class_<ListSearch, Search>(m, "ListSearch"));
  borrowing<Matrix, Vector>(nb::class_<SparseSearch, Search>(m, "SparseSearch"));
  borrowing<Head, View<const int8_t, 2>, Matrix>(
      nb::class_<RoundedSearch, Search>(m, "RoundedSearch"));
  borrowing<View<const int64_t>, FeatureLists::Classes, FeatureLists::Values, std::optional<Vector>,
            Vector>(nb::class_<FeatureLists, Search>(m, "FeatureLists"))
      .def("score", score, WithoutGil());
  borrowing<Screen>(nb::class_<Cascade, Search>(m, "Cascade"))
      .def("asked", asked, nb::arg().none(), nb::keep_alive<0, 1>())
      .def("estimate", estimate, WithoutGil())
      .def("encode", encode, WithoutGil())
      .def("normalise", normalise_screened, WithoutGil());
}

}  // namespace manyclass
