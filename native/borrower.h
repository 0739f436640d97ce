// Python's arrays as native structs. Shapes and indices are checked here, so that no input or
// damaged model file can make a kernel read out of bounds.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdlib>
#include <string>

#include "rows.h"
#include "top_k.h"

namespace nb = nanobind;

namespace manyclass {

template <class T, int N>
using Array = nb::ndarray<T, nb::ndim<N>, nb::c_contig, nb::device::cpu>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline const Kernels* choose_kernels() {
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

void bind_search(nb::module_&);
void bind_scorers(nb::module_&);
void bind_descent(nb::module_&);
void bind_llc(nb::module_&);
void bind_sift(nb::module_&);

}  // namespace manyclass
