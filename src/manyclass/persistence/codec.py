"""Models to and from a JSON tree that refers to named tensors (docs/model-format.md)."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np

from ..decomposition.compressed import CompressedHead
from ..decomposition.search import Search
from ..head import LinearHead
from ..rows import Array

# Only these types are ever built from a file. Their names and fields are part of the format.
_MODULES = {
    "LinearHead": "manyclass.head",
    "CompressedHead": "manyclass.decomposition.compressed",
    "Search": "manyclass.decomposition.search",
    "Plan": "manyclass.decomposition.search",
    "Screen": "manyclass.decomposition.screen",
    "Projector": "manyclass.decomposition.screen",
    "Balancer": "manyclass.decomposition.screen",
    "Table": "manyclass.decomposition.table",
    "Report": "manyclass.decomposition.report",
    "ClassMisses": "manyclass.decomposition.report",
    "Statistics": "manyclass.solvers.data",
    "DiscriminantClassifier": "manyclass.classifiers.discriminant",
    "OneVsAllClassifier": "manyclass.classifiers.one_vs_all",
    "ScoreDecompositionClassifier": "manyclass.classifiers.score_decomposition",
    "OneVsOneClassifier": "manyclass.classifiers.one_vs_one",
    "LabelTreeClassifier": "manyclass.classifiers.trees.label_tree",
    "OutputCodeClassifier": "manyclass.classifiers.codes.output_code",
    "AttributeClassifier": "manyclass.classifiers.codes.attributes",
    "Scorers": "manyclass.solvers.scorers",
    "Tree": "manyclass.classifiers.trees.tree",
    "SiftLlcEncoder": "manyclass.vision.sift_llc",
    "Framing": "manyclass.vision.framing",
    "BackboneEncoder": "manyclass.vision.backbone",
    "Pipeline": "sklearn.pipeline",
}
_SCALARS = (bool, int, float, str, type(None))
_TENSOR_TYPES = ("<f4", "<f8", "<i4", "<i8", "|u1")


def is_storable(value: Any) -> bool:
    name = type(value).__name__
    return name in _MODULES and type(value) is getattr(import_module(_MODULES[name]), name)


class Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        self._seen: dict[int, tuple[Any, str]] = {}

    def encode(self, value: Any, path: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _SCALARS):
            return value
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, list):
            return [self.encode(item, f"{path}.{i}") for i, item in enumerate(value)]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value), path)}
        if isinstance(value, dict):
            return {"dict": self.encode([list(pair) for pair in value.items()], path)}
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][1]}
        self._seen[id(value)] = (value, path)  # holding the value keeps its id unique
        if isinstance(value, np.ndarray):
            return self._array(value, path)
        if getattr(value, "format", None) == "csr":
            return {
                "csr": self.encode([value.data, value.indices, value.indptr, value.shape], path)
            }
        if type(value).__name__.startswith("NonLinear"):
            raise ValueError(
                "A model with a non-linear estimator cannot be saved: only weights can."
            )
        if hasattr(value, "to_numpy"):  # a user's matrix, as a data frame
            return self._array(value.to_numpy(), path)
        if not is_storable(value):
            raise ValueError(f"{type(value).__name__} cannot be saved: only manyclass models can.")
        state = {name: self.encode(part, f"{path}.{name}") for name, part in _state(value).items()}
        return {"type": type(value).__name__, "state": state}

    def _array(self, array: Array, path: str) -> Any:
        if array.dtype.kind in "OUT":
            values = [item.item() if isinstance(item, np.generic) else item for item in array.flat]
            if array.ndim != 1 or not all(isinstance(item, _SCALARS) for item in values):
                raise ValueError("Labels can be saved only if they are text or numbers.")
            return {"values": values, "kind": array.dtype.kind}
        array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
        if array.dtype.str in _TENSOR_TYPES:
            self.tensors[path] = array
            return {"tensor": path}
        self.tensors[path] = array.view(np.uint8)
        return {"tensor": path, "view": array.dtype.str}


def _state(model: Any) -> dict[str, Any]:
    if is_dataclass(model):
        return {field.name: getattr(model, field.name) for field in fields(model)}
    if isinstance(model, LinearHead):
        return model.__getstate__()
    if isinstance(model, CompressedHead):
        return {"search": model._search, "report": model.report}
    if hasattr(model, "steps"):
        return {"steps": model.steps}

    from sklearn.utils.validation import check_is_fitted

    state = dict(vars(model))
    if not isinstance(state.get("random_state"), int | np.integer | None):
        state["random_state"] = None  # a generator has moved on since the fit
    if state.get("estimator") is not None and not is_storable(state["estimator"]):
        check_is_fitted(model)
        # Another library's linear model is kept as its weights.
        state["estimator"] = state["head_"] if "compressed_" in state else None
    return state


class Decoder:
    def __init__(self, tensors: dict[str, Array]) -> None:
        self._tensors = tensors
        self._built: dict[str, Any] = {}

    def decode(self, node: Any, path: str) -> Any:
        match node:
            case list():
                return [self.decode(item, f"{path}.{i}") for i, item in enumerate(node)]
            case {"tuple": list(items)}:
                return tuple(self.decode(items, path))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs, path))
            case {"same": str(other)}:
                return self._built[other]
            case dict():
                self._built[path] = self._build(node, path)
                return self._built[path]
        return node

    def decode_state(self, state: dict[str, Any], path: str) -> dict[str, Any]:
        return {name: self.decode(part, f"{path}.{name}") for name, part in state.items()}

    def _build(self, node: dict[str, Any], path: str) -> Any:
        match node:
            case {"tensor": name, "view": str(dtype)}:
                return self._tensors[name].view(dtype)
            case {"tensor": name}:
                return self._tensors[name]
            case {"csr": list(parts)}:
                import scipy.sparse

                *arrays, shape = self.decode(parts, path)
                matrix = scipy.sparse.csr_array(tuple(arrays), shape)
                matrix.check_format()
                return matrix
            case {"values": list(values), "kind": "O" | "U" | "T" as kind}:
                return np.array(values, dtype=kind)
        kind = getattr(import_module(_MODULES[node["type"]]), node["type"])
        state = self.decode_state(node["state"], path)
        return _restore(kind, state, fitted=not path.endswith(".estimator"))


def _restore(kind: Any, state: dict[str, Any], fitted: bool) -> Any:
    """A damaged model is to fail here, and not at its first prediction."""
    if kind is LinearHead:
        head = LinearHead.__new__(LinearHead)
        head.__setstate__(state)
        return head
    if kind is Search:
        return Search(**state).checked()
    if kind is CompressedHead:
        repr(state["report"])  # raises if a figure is of the wrong type
    if not hasattr(kind, "get_params"):
        return kind(**state)
    if kind.__name__ == "Pipeline":
        if not state["steps"] or not all(
            is_storable(step) and str(name) == name for name, step in state["steps"]
        ):
            raise ValueError("A step of the pipeline is no model.")
        return kind(state["steps"])
    estimator = kind()  # so that a parameter newer than the file has its default
    vars(estimator).update(state)
    if fitted:
        estimator._verify()
    return estimator
