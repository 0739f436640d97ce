"""Models to and from records, through the table of forms. Only those types are ever built."""

from collections import UserDict
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np

from .errors import NewerFileError
from .forms.form import Fields, Form, Found

# Searched in this order, so that a head is read and written without importing scikit-learn.
_SAVED = ("heads", "indexes", "texts", "images", "estimators")


def forms(*more: str) -> Iterator[Form]:
    for name in (*_SAVED, *more):
        yield from import_module(f".forms.{name}", __package__).FORMS


def form_of(model: Any) -> Form:
    if form := next((f for f in forms() if type(model) is f.kind and f.suits(model)), None):
        return form
    if type(model).__name__.startswith("NonLinear"):
        raise ValueError("A model with a non-linear estimator cannot be saved: only weights can.")
    raise ValueError(f"{type(model).__name__} cannot be saved: only manyclass models can.")


def to_record(value: Any, is_left: Callable[[Any], bool] = lambda _: False) -> Any:
    """A part that `is_left` stays as it is."""
    convert = partial(to_record, is_left=is_left)
    match value:
        case _ if is_left(value):
            return value
        case np.generic():
            return to_record(value.item())
        case None | bool() | int() | float() | str() | np.ndarray():
            return value
        case PurePath():
            return str(value)
        case list():
            return list(map(convert, value))
        case tuple():
            return {"type": "tuple", "items": convert(list(value))}
        case Fields():
            return {name: convert(part) for name, part in value.items()}
        case dict():
            return {"type": "dict", "items": convert(list(map(list, value.items())))}
    if getattr(value, "format", None) == "csr":
        arrays = {"values": value.data, "indices": value.indices, "starts": value.indptr}
        return {"type": "csr", **arrays, "shape": to_record(list(value.shape))}
    if hasattr(value, "to_numpy"):  # a user's matrix, as a data frame
        return value.to_numpy()
    form = form_of(value)
    return {"type": form.tag} | convert(form.write(value))


def build(record: Any) -> Any:
    if isinstance(record, list):
        return list(map(build, record))
    if not isinstance(record, dict):
        return record
    fields = _Built(record)
    match record.get("type"):
        case None:
            return fields
        case "tuple":
            return tuple(fields["items"])
        case "dict":
            return dict(fields["items"])
        case "csr":
            return _csr(fields)
        case tag:
            if form := next((form for form in forms() if form.tag == tag), None):
                return form.read(fields)
            raise NewerFileError(f"a part of type {str(tag)[:40]!r}")


class _Built(UserDict[str, Any]):
    """A field is built when a form asks for it, so one from a later release is passed over."""

    def __getitem__(self, name: str) -> Any:
        return build(self.data[name])


def _csr(fields: Found) -> Any:
    import scipy.sparse

    arrays = fields["values"], fields["indices"], fields["starts"]
    matrix = scipy.sparse.csr_array(arrays, tuple(fields["shape"]))
    matrix.check_format()
    return matrix
