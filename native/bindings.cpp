#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "borrower.h"

NB_MODULE(_native, module) {
  using namespace manyclass;
  nb::set_leak_warnings(false);  // models that live until exit are no leak
  module.def("kernels", [] { return choose_kernels()->name; });
  module.def("supported_kernels", [] {
    std::vector<std::string> names;
    for (auto kernels = supported_kernels(); *kernels; ++kernels) names.push_back((*kernels)->name);
    return names;
  });
  bind_search(module);
  bind_scorers(module);
  bind_descent(module);
  bind_llc(module);
  bind_sift(module);
}
