// NumPy's arrays as the core's views. Nothing is copied or checked here: the core does the
// checking.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <utility>

#include "../core/rows.h"

namespace nb = nanobind;

namespace manyclass {

// A float32 matrix, or a CSR matrix's (data, indices, indptr, n_features).
struct PythonRows {
  View<const float, 2> dense;
  View<const float> values;
  View<const int32_t> indices;
  View<const int64_t> starts;
  int n_features;
  bool is_sparse;

  operator Rows() const {
    return is_sparse ? Rows(values, indices, starts, n_features) : Rows(dense);
  }
};

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class... Arguments, class Class, std::size_t... At>
Class borrowing(Class type, std::index_sequence<At...>) {
  return type.def(nb::init<Arguments...>(), nb::keep_alive<1, At + 2>()...);
}

// Adds a constructor. The object points into its arguments, so it keeps them alive.
template <class... Arguments, class Class>
Class borrowing(Class type) {
  return borrowing<Arguments...>(type, std::index_sequence_for<Arguments...>{});
}

void bind_search(nb::module_&);

}  // namespace manyclass

namespace nanobind::detail {

template <class T, int N>
struct type_caster<manyclass::View<T, N>> {
  using View = manyclass::View<T, N>;
  using Array = ndarray<T, ndim<N>, c_contig, device::cpu>;
  NB_TYPE_CASTER(View, make_caster<Array>::Name)

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    Array array;
    if (!try_cast(source, array, false)) return false;
    value.data = array.data();
    for (int axis = 0; axis < N; ++axis) value.shape[axis] = array.shape(axis);
    return true;
  }
};

template <>
struct type_caster<manyclass::PythonRows> {
  NB_TYPE_CASTER(manyclass::PythonRows, const_name("NativeRows"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    value.is_sparse = PyTuple_Check(source.ptr());
    if (!value.is_sparse) return try_cast(source, value.dense);
    const auto parts = borrow<nanobind::tuple>(source);
    return parts.size() == 4 && try_cast(parts[0], value.values) &&
           try_cast(parts[1], value.indices) && try_cast(parts[2], value.starts) &&
           try_cast(parts[3], value.n_features);
  }
};

}  // namespace nanobind::detail
