"""Input rows: their checks, and their conversion a block at a time."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Any  # a 2-D array or a CSR matrix; naming SciPy's type would import it
NativeRows: TypeAlias = Array | tuple[Array, Array, Array, int]

FLOAT32 = np.dtype(np.float32)
_INT32 = np.dtype(np.int32)
_ALL = slice(None)
LANES = 16  # the kernels take outputs and classes 16 at a time


@dataclass(frozen=True, eq=False)
class PlainCsr:
    """What a native search reads of a CSR matrix. SciPy takes longer to import, or to make one of
    a row, than that search does."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    format, dtype, ndim = "csr", FLOAT32, 2

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        data, indices = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("data", "indices")
        )
        starts = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum()
        return cls(data, indices, starts, (len(starts) - 1, parts[0].shape[1]))

    @property
    def nnz(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> Rows:
        if not isinstance(rows, slice) or rows.step:
            return self.to_scipy()[rows]
        data, indices, starts, width = to_native(self, rows)
        return PlainCsr(data, indices, starts, (len(starts) - 1, int(width)))

    def tocsr(self) -> Self:
        return self

    def to_scipy(self) -> Rows:
        import scipy.sparse

        starts = self.indptr.astype(np.int32) if self.nnz < 2**31 else self.indptr
        return scipy.sparse.csr_array((self.data, self.indices, starts), self.shape)


def is_sparse(X: Rows) -> bool:
    return not isinstance(X, np.ndarray) and X.format != "dense"


def values_a_row(X: Rows) -> float:
    """What one dot product with the mean row takes, in multiply-adds."""
    return X.nnz / X.shape[0] if is_sparse(X) else X.shape[1]


def check_rows(X: Any, n_features: int | None = None, name: str = "X") -> Rows:
    """Return X as a 2-D numeric array or a CSR matrix, copying only if it is neither."""
    if type(X) is np.ndarray:
        if X.dtype is FLOAT32 and X.shape[1:] == (n_features,) and len(X):
            return X  # at once, since a fast prediction takes only microseconds
    else:
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
    if X.dtype.kind == "O":
        X = X.astype(np.float64)
    if X.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {X.dtype}.")
    if X.ndim != 2:
        hint = f" For one row, pass {name}[None]." if X.ndim == 1 else ""
        raise ValueError(f"{name} must be 2-D, but its shape is {X.shape}.{hint}")
    if 0 in X.shape:
        raise ValueError(f"{name} has no {'rows' if X.shape[0] == 0 else 'features'}.")
    if n_features is not None and X.shape[1] != n_features:
        raise ValueError(f"{name} has {X.shape[1]} features, but the model expects {n_features}.")
    return X


def require_finite(X: Rows, name: str = "X") -> None:
    """Refuse values that are not finite in float32, without allocating."""
    values = X.data if is_sparse(X) else X
    limit = float(np.finfo(np.float32).max)
    if values.size and not -limit <= float(values.min()) <= float(values.max()) <= limit:
        raise ValueError(f"{name} contains NaN, infinity or a value too large for float32.")


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def to_dense(X: Rows, dtype: DTypeLike = np.float32) -> Array:
    return np.asarray(X.toarray() if is_sparse(X) else X, dtype=dtype)


def stack_rows(parts: list[Rows]) -> Rows:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    import scipy.sparse

    return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts], format="csr")


def read_only(array: Array) -> Array:
    """For what a model hands out: a screen would not hear of a change made in place."""
    array.flags.writeable = False
    return array


def frozen(array: Array) -> Array:
    """Make an array that no one else holds read-only, with the memory that it views."""
    view: Any = array
    while isinstance(view, np.ndarray):
        view.flags.writeable, view = False, view.base
    return array


def is_frozen(array: Any) -> bool:
    """A read-only view of a writable array is not: it can still change."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return not isinstance(array, np.ndarray)


def owned(array: Array, dtype: DTypeLike, given: Any) -> Array:
    """Return what was made of a caller's `given` array as one that never changes.

    It is aligned, as the kernels assume. NumPy would otherwise copy it for every product.
    """
    array = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
    is_new = isinstance(given, np.ndarray) and not np.may_share_memory(array, given)
    return frozen(array if is_new or is_frozen(array) else array.copy())


def to_float32(values: Array) -> Array:
    """Return contiguous float32. What overflows becomes infinity, which the kernels refuse."""
    if values.dtype is FLOAT32:
        return np.ascontiguousarray(values)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, dtype=FLOAT32)


def to_native(X: Rows, rows: slice = _ALL) -> NativeRows:
    """Return these rows as the kernels read them."""
    if not is_sparse(X):
        return to_float32(X[rows])
    if rows is _ALL and X.indices.dtype is _INT32 and X.indptr[-1] == len(X.indices):
        return to_float32(X.data), X.indices, X.indptr.astype(np.int64), X.shape[1]
    # Slicing the arrays is a hundred times cheaper than slicing the matrix.
    start, stop, _ = rows.indices(X.shape[0])
    indptr = X.indptr[start : stop + 1].astype(np.int64)
    stored = slice(indptr[0], indptr[-1])
    indices = np.ascontiguousarray(X.indices[stored], dtype=np.int32)
    return to_float32(X.data[stored]), indices, indptr - indptr[0] if start else indptr, X.shape[1]


def pad(array: Array, multiple: int, axis: int = -1, fill: float = 0) -> Array:
    """Return a C-ordered copy whose length along `axis` is a multiple of `multiple`."""
    shape = list(array.shape)
    shape[axis] += -shape[axis] % multiple
    padded = np.full(shape, fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
