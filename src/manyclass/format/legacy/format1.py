"""Format 1, read as the records of format 2. This is frozen: it builds no class of today's.

Format 1 held each object's fields under the names that they had in release 0.1.0.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

State = dict[str, Any]


class Reader:
    """Turns a format 1 file's description into records."""

    def __init__(self, description: State, tensors: State) -> None:
        self._description, self._tensors = description, tensors
        self._earlier: State = {}

    def verify(self) -> None:
        """Format 1 has no checksums."""

    def record(self) -> Any:
        return self._value(self._description["model"], "model")

    def _value(self, node: Any, path: str) -> Any:
        match node:
            case list():
                return [self._value(item, f"{path}.{at}") for at, item in enumerate(node)]
            case {"tuple": list(items)}:
                return {"type": "tuple", "items": self._value(items, path)}
            case {"dict": list(pairs)}:
                return {"type": "dict", "items": self._value(pairs, path)}
            case {"same": str(other)}:
                return self._earlier[other]
            case dict():
                self._earlier[path] = self._object(node, path)
                return self._earlier[path]
        return node

    def _object(self, node: State, path: str) -> Any:
        match node:
            case {"tensor": name, "view": str(dtype)}:
                return self._tensors[name].view(dtype)
            case {"tensor": name}:
                return self._tensors[name]
            case {"csr": list(parts)}:
                values, indices, starts, shape = self._value(parts, path)
                arrays = {"values": values, "indices": indices, "starts": starts}
                return {"type": "csr", **arrays, "shape": shape["items"]}
            case {"values": list(values), "kind": "O" | "U" | "T" as kind}:
                return np.array(values, dtype=kind)
        state = {name: self._value(part, f"{path}.{name}") for name, part in node["state"].items()}
        return RECORDS[node["type"]](state)


def _tagged(tag: str, state: State) -> State:
    return state | {"type": tag}


def _search(state: State) -> State:
    """The plan's margins go to the stages that they govern."""
    plan, screen = state["plan"], state["screen"]
    parts = {"head": state["head"], "tail_margin": state["tail_margin"]}
    if screen is None:
        return parts | {"screen": None}
    stages = []
    if screen["router"] and plan["shortlist"] is None:
        route = {"table": screen["router"], "bucket_size": screen["group_size"]}
        stages.append(_tagged("route", route | {"margin": plan["route_margin"] or 0.0}))
    encoder = screen["projector"] | {"rank": plan["rank"]} if screen["projector"] else None
    scan = {"encoder": encoder or screen["balancer"], "table": screen["table"]}
    rule = {"margin": plan["margin"] or 0.0, "shortlist": plan["shortlist"]}
    stages.append(_tagged("scan", scan | rule))
    if screen["refinement"]:
        refine = {"encoder": screen["balancer"], "table": screen["refinement"]}
        stages.append(_tagged("refine", refine))
    order = {"mean_class": screen["mean_class"], "order": screen["order"]}
    return parts | {"screen": _tagged("screen", order | {"stages": stages})}


def _compressed_head(state: State) -> State:
    return _tagged("compressed_head", state["search"] | {"report": state["report"]})


def _report(state: State) -> State:
    return _tagged("report", state | {"worst_classes": state["worst_classes"]["items"]})


def _framing(state: State) -> State:
    return _tagged("framing", state | {"patch_sizes": state["patch_sizes"]["items"]})


def _pipeline(state: State) -> State:
    steps = (step["items"] if isinstance(step, dict) else step for step in _items(state["steps"]))
    return {"type": "pipeline", "steps": [{"name": name, "model": model} for name, model in steps]}


def _items(sequence: Any) -> list[Any]:
    return sequence["items"] if isinstance(sequence, dict) else sequence


def _estimator(tag: str, state: State) -> State:
    fitted = {name[:-1]: part for name, part in state.items() if name.endswith("_")}
    parameters = {name: part for name, part in state.items() if not name.endswith("_")}
    if "codebook" in fitted:
        coder = fitted | {"pyramid": fitted["pyramid"]["items"]}
        fitted = {"coder": _tagged("sift_llc_coder", coder)}
    is_fitted = fitted.keys() & {"head", "scorers", "coder", "source"}
    return {"type": tag, "parameters": parameters, "fitted": fitted if is_fitted else None}


RECORDS: dict[str, Callable[[State], State]] = {
    "LinearHead": partial(_tagged, "linear_head"),
    "CompressedHead": _compressed_head,
    "Search": _search,
    "Screen": dict,
    "Plan": partial(_tagged, "plan"),
    "Projector": partial(_tagged, "projector"),
    "Balancer": partial(_tagged, "balancer"),
    "Table": partial(_tagged, "int8_table"),
    "Report": _report,
    "ClassMisses": partial(_tagged, "class_misses"),
    "Statistics": partial(_tagged, "statistics"),
    "Scorers": partial(_tagged, "scorers"),
    "Tree": partial(_tagged, "tree"),
    "Framing": _framing,
    "Pipeline": _pipeline,
    "DiscriminantClassifier": partial(_estimator, "discriminant"),
    "OneVsAllClassifier": partial(_estimator, "one_vs_all"),
    "ScoreDecompositionClassifier": partial(_estimator, "score_decomposition"),
    "OneVsOneClassifier": partial(_estimator, "one_vs_one"),
    "LabelTreeClassifier": partial(_estimator, "label_tree"),
    "OutputCodeClassifier": partial(_estimator, "output_code"),
    "AttributeClassifier": partial(_estimator, "attribute_classifier"),
    "SiftLlcEncoder": partial(_estimator, "sift_llc_encoder"),
    "BackboneEncoder": partial(_estimator, "backbone_encoder"),
}
