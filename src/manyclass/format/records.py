"""Models to and from records, through the table of forms. Only those types are ever built."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np

from .errors import NewerFileError
from .forms.form import Fields, Form, Stored

# Searched in this order, so that a head is read and written without importing scikit-learn.
_FORM_MODULES = ("heads", "texts", "images", "estimators")


def forms() -> Iterator[Form]:
    for name in _FORM_MODULES:
        yield from import_module(f".forms.{name}", __package__).FORMS


def form_of(model: Any) -> Form:
    if form := next((form for form in forms() if type(model) is form.kind), None):
        return form
    if type(model).__name__.startswith("NonLinear"):
        raise ValueError("A model with a non-linear estimator cannot be saved: only weights can.")
    raise ValueError(f"{type(model).__name__} cannot be saved: only manyclass models can.")


def to_record(value: Any) -> Any:
    match value:
        case np.generic():
            return to_record(value.item())
        case None | bool() | int() | float() | str() | np.ndarray():
            return value
        case PurePath():
            return str(value)
        case list():
            return list(map(to_record, value))
        case tuple():
            return {"type": "tuple", "items": to_record(list(value))}
        case Fields():
            return {name: to_record(part) for name, part in value.items()}
        case dict():
            return {"type": "dict", "items": to_record(list(map(list, value.items())))}
    if getattr(value, "format", None) == "csr":
        arrays = {"values": value.data, "indices": value.indices, "starts": value.indptr}
        return {"type": "csr", **arrays, "shape": to_record(list(value.shape))}
    if hasattr(value, "to_numpy"):  # a user's matrix, as a data frame
        return value.to_numpy()
    form = form_of(value)
    return {"type": form.tag} | to_record(form.write(value))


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


class _Built(Mapping[str, Any]):
    """A field is built when a form asks for it, so one from a later release is passed over."""

    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record

    def __getitem__(self, name: str) -> Any:
        return build(self._record[name])

    def __contains__(self, name: object) -> bool:
        return name in self._record

    def __iter__(self) -> Iterator[str]:
        return iter(self._record)

    def __len__(self) -> int:
        return len(self._record)


def _csr(fields: Stored) -> Any:
    import scipy.sparse

    arrays = fields["values"], fields["indices"], fields["starts"]
    matrix = scipy.sparse.csr_array(arrays, tuple(fields["shape"]))
    matrix.check_format()
    return matrix
