"""Format 2: records to and from JSON and checksummed tensors (docs/model-format.md).

A record is a dict with a tag under "type". It holds scalars, lists, arrays and other dicts.
"""

import json
import math
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32  # ten times as fast as the standard library's

from .. import __version__
from ..runtime.rows import Array
from .container import DTYPE_NAMES, as_bytes, describe

VERSION = 2
_LABEL_KINDS = {"U": "text", "T": "variable_text", "O": "mixed"}
_SCALARS = (bool, int, float, str, type(None))


class Writer:
    """Gathers a record's arrays as tensors. One that is met twice is stored once."""

    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        self._seen: dict[int, tuple[Array, Any]] = {}

    def metadata(self, record: Any, inputs: dict[str, Any]) -> dict[str, str]:
        description = {
            "format": VERSION,
            "written_by": __version__,
            "model": self.node(record, "model"),
            "inputs": inputs,
            "tensors": {
                name: describe(tensor) | {"crc32": crc32(as_bytes(tensor))}
                for name, tensor in self.tensors.items()
            },
        }
        text = json.dumps(description, allow_nan=False, separators=(",", ":"))
        return {"manyclass": text, "manyclass.crc32": str(crc32(text.encode()))}

    def node(self, value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {name: self.node(part, f"{path}.{name}") for name, part in value.items()}
        if isinstance(value, list):
            return [self.node(item, f"{path}.{at}") for at, item in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return _scalar(value)
        if id(value) not in self._seen:  # holding the array keeps its id unique
            self._seen[id(value)] = value, self._array(value, path)
        return self._seen[id(value)][1]

    def _array(self, array: Array, path: str) -> Any:
        if kind := _LABEL_KINDS.get(array.dtype.kind):
            labels = array.tolist()
            if kind == "mixed":
                labels = [item.item() if isinstance(item, np.generic) else item for item in labels]
            if array.ndim != 1 or not all(isinstance(label, _SCALARS) for label in labels):
                raise ValueError("Labels can be saved only if they are text or numbers.")
            text = json.dumps(list(map(_scalar, labels)), separators=(",", ":"))
            self.tensors[path] = np.frombuffer(text.encode(), np.uint8)
            return {"type": "labels", "name": path, "kind": kind}
        array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
        if array.dtype in DTYPE_NAMES:
            self.tensors[path] = array
            return {"type": "tensor", "name": path}
        self.tensors[path] = array.view(np.uint8)
        return {"type": "raw_array", "name": path, "dtype": array.dtype.str}


def _scalar(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers
        return {"type": "number", "value": str(value)}
    return value


def check_description(metadata: dict[str, str]) -> None:
    if str(crc32(metadata["manyclass"].encode())) != metadata["manyclass.crc32"]:
        raise ValueError("its description fails its checksum")


class Reader:
    """Puts a file's description and tensors back together as a record."""

    def __init__(self, description: dict[str, Any], tensors: dict[str, Array]) -> None:
        self._description, self._tensors = description, tensors
        self._labels: dict[str, Array] = {}
        for name, listed in description["tensors"].items():
            if not describe(tensors[name]).items() <= listed.items():
                raise ValueError(f"{name} has another type or shape than was saved")

    def verify(self) -> None:
        for name in self._description["tensors"]:
            self._verified(name)

    def record(self) -> Any:
        return self._value(self._description["model"])

    def _value(self, node: Any) -> Any:
        match node:
            case {"type": "tensor"}:
                return self._tensors[node["name"]]
            case {"type": "raw_array"}:
                return self._verified(node["name"]).view(node["dtype"])
            case {"type": "labels"}:
                return self._read_labels(node["name"], node["kind"])
            case {"type": "number"}:
                return float(node["value"])
            case dict():
                return {name: self._value(part) for name, part in node.items()}
            case list():
                return list(map(self._value, node))
        return node

    def _read_labels(self, name: str, kind: str) -> Array:
        if name not in self._labels:
            labels = json.loads(self._verified(name).tobytes())
            code = {name: code for code, name in _LABEL_KINDS.items()}[kind]
            self._labels[name] = np.array(self._value(labels) if code == "O" else labels, code)
        return self._labels[name]

    def _verified(self, name: str) -> Array:
        if crc32(as_bytes(self._tensors[name])) != self._description["tensors"][name]["crc32"]:
            raise ValueError(f"the tensor {name} fails its checksum")
        return self._tensors[name]
