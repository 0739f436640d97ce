// The extension module: the kernels' names, banks of scorers, training, text and images.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "../core/scorers.h"
#include "../text/ngrams.h"
#include "../train/pruned.h"
#include "../train/trainer.h"
#include "../vision/vision.h"
#include "arrays.h"

namespace manyclass {
namespace {

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (auto kernels = supported_kernels(); *kernels; ++kernels) names.push_back((*kernels)->name);
  return names;
}

void spans(const Scorers& scorers, PythonRows X, View<const int32_t, 2> starts,
           View<const int32_t, 2> counts, View<float, 3> out) {
  scorers.spans(X, starts, counts, out);
}

void eliminate(const Scorers& scorers, PythonRows X, View<float, 2> rounds) {
  scorers.eliminate(X, rounds);
}

}  // namespace
}  // namespace manyclass

NB_MODULE(_native, m) {
  using namespace manyclass;
  nb::set_leak_warnings(false);  // models that live until exit are no leak
  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError, "This job needs more memory than is available.");
    }
  });
  m.def("kernels", [] { return choose_kernels().name; });
  m.def("supported_kernels", kernel_names);
  bind_search(m);

  borrowing<View<const float, 2>, View<const float>, bool>(nb::class_<Scorers>(m, "Scorers"))
      .def("spans", spans, WithoutGil())
      .def("eliminate", eliminate, WithoutGil());

  nb::class_<Progress>(m, "Progress")
      .def_ro("primal", &Progress::primal)
      .def_ro("dual", &Progress::dual)
      .def_ro("epochs", &Progress::epochs);
  borrowing<PythonRows>(nb::class_<Trainer>(m, "Trainer"))
      .def("binary", &Trainer::binary, WithoutGil())
      .def("crammer_singer", &Trainer::crammer_singer, WithoutGil());

  nb::class_<Pruning>(m, "Pruning").def(nb::init<float, float>());
  borrowing<PythonRows, PythonRows, View<const float>, Pruning>(
      nb::class_<PrunedTrainer>(m, "PrunedTrainer"))
      .def("start", &PrunedTrainer::start, WithoutGil())
      .def("solve", &PrunedTrainer::solve, WithoutGil())
      .def("polish", &PrunedTrainer::polish, WithoutGil())
      .def("write", &PrunedTrainer::write, WithoutGil());

  nb::class_<Ngrams>(m, "Ngrams")
      .def(nb::init<int, int, int>())
      .def("distinct", &Ngrams::distinct, WithoutGil());
  nb::class_<Vocabulary>(m, "Vocabulary")
      .def(nb::init<Ngrams, View<const uint64_t>, View<const float>>())
      .def("encode", &Vocabulary::encode, WithoutGil());

  m.def("direction_maps", direction_maps, WithoutGil());
  m.def("describe_patches", describe_patches, WithoutGil());
  m.def("llc_weights", llc_weights, WithoutGil());
}
