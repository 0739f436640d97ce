"""The last linear layer of an ONNX graph, found by walking back from its outputs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...heads.linear import LinearHead, head_of_layer
from ...runtime.rows import Array, frozen

try:
    import onnx
except ImportError as error:
    raise ImportError(
        "Reading ONNX needs the onnx extra: pip install 'manyclass[onnx]'."
    ) from error

ACTIVATIONS = ("Softmax", "LogSoftmax", "Sigmoid")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_PROBE_SIZES = (0.1, 1, 1, 30)


class _NoHeadError(ValueError):
    """Says what an output comes from, where that is no head."""


@dataclass
class Branch:
    """The nodes from a head's input to one of the graph's outputs, last first."""

    output: str
    nodes: list[Any] = field(default_factory=list)
    activation: str | None = None
    scale: Any = 1.0
    bias: Any = 0.0

    @property
    def product(self) -> Any:
        return self.nodes[-1]

    @property
    def features(self) -> str:
        return self.product.input[0]


@dataclass(frozen=True)
class GraphHead:
    """A head, the value that it reads, and the graph's outputs that it gives."""

    head: LinearHead
    features: str
    feature_type: int
    branches: list[Branch]


class Graph:
    """An ONNX file. Of any external data, only the head's is read."""

    def __init__(self, path: Path) -> None:
        from google.protobuf.message import DecodeError

        self.path = path
        try:
            self.model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise ValueError(f"{path} is not an ONNX model, or is cut short.") from error
        graph = self.model.graph
        self._makers = {name: node for node in graph.node for name in node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._outputs = {value.name: value for value in graph.output}
        self._opsets = {opset.domain: opset.version for opset in self.model.opset_import}

    def head(self, name: str | None = None) -> GraphHead:
        """`name` is that of an output or of the weights, where there are several heads."""
        found, reasons = [], []
        for output in self._outputs:
            try:
                found.append(self._branch(output))
            except _NoHeadError as reason:
                reasons.append(f"{output!r} {reason}")
        if not found:
            raise ValueError(
                f"{self.path} does not end in a linear layer, a MatMul or Gemm with stored "
                f"weights: {'; '.join(reasons[:5]) or 'it has no outputs'}."
            )
        chosen = [one for one in found if name in (None, one.output, one.product.input[1])]
        if len({one.product.output[0] for one in chosen}) != 1:
            outputs = ", ".join(repr(one.output) for one in found)
            fault = "has several heads" if name is None else f"has no one head called {name!r}"
            raise ValueError(f"{self.path} {fault}. Its heads' outputs are {outputs}: name one.")
        return self._checked([one for one in found if one.product is chosen[0].product])

    def _branch(self, output: str) -> Branch:
        branch, name, is_plain = Branch(output), output, True
        while (node := self._makers.get(name)) is not None:
            branch.nodes.append(node)
            kind, name = node.op_type, node.input[0] if node.input else ""
            if node.domain not in ("", "ai.onnx"):
                raise _NoHeadError(f"comes from {node.domain}'s {kind}")
            if kind in ("MatMul", "Gemm"):
                return branch
            if kind in ACTIVATIONS and is_plain:
                self._require_last_axis(node, output)
                branch.activation, is_plain = kind, False
            elif kind in ("Add", "Mul", "Div"):
                name, is_plain = self._fold(branch, node), False
            elif kind != "Identity" and not (kind == "Cast" and _option(node, "to") in _FLOATS):
                is_quantised = "Quantize" in kind or "Integer" in kind or kind == "Cast"
                raise _NoHeadError(
                    f"comes from {kind}" + ", as in a quantised graph" * is_quantised
                )
        raise _NoHeadError("is one of its inputs")

    def _require_last_axis(self, node: Any, output: str) -> None:
        rank, opset = self._rank(output), self._opsets.get("", self._opsets.get("ai.onnx", 0))
        axis = _option(node, "axis", -1 if opset >= 13 else 1)
        if node.op_type != "Sigmoid" and axis not in (-1, rank - 1):
            raise _NoHeadError(f"comes from a {node.op_type} over axis {axis}, and not the last")

    def _rank(self, output: str) -> int:
        return len(self._outputs[output].type.tensor_type.shape.dim)

    def _fold(self, branch: Branch, node: Any) -> str:
        """Take a stored bias or scale into the branch. Return the node's other input."""
        left, right = node.input
        if node.op_type != "Div" and self._constant(right) is None:
            left, right = right, left
        if (value := self._constant(right)) is None or value.size != (value.shape or (1,))[-1]:
            integers = {"MatMulInteger", "DynamicQuantizeLinear"}
            is_quantised = any(maker.op_type in integers for maker in self._makers.values())
            hint = ", as in a quantised graph" * is_quantised
            raise _NoHeadError(f"comes from {node.op_type} with no stored bias or scale{hint}")
        value = value.astype(float).ravel()
        if node.op_type == "Add":
            branch.bias = branch.bias + branch.scale * value
        else:
            branch.scale = branch.scale * (value if node.op_type == "Mul" else 1 / value)
        return left

    def _constant(self, name: str) -> Array | None:
        """A stored value, perhaps cast or transposed, as tied weights are."""
        tensor, node = self._stored.get(name), self._makers.get(name)
        if node is not None and node.op_type == "Constant":
            tensor = _option(node, "value")
        if tensor is not None:
            return onnx.numpy_helper.to_array(_copy_if_external(tensor), str(self.path.parent))
        if node is None or node.op_type not in ("Identity", "Transpose", "Cast"):
            return None
        if (value := self._constant(node.input[0])) is None or node.op_type == "Identity":
            return value
        if node.op_type == "Cast":
            return value.astype(onnx.helper.tensor_dtype_to_np_dtype(_option(node, "to")))
        return value.transpose(_option(node, "perm"))

    def _checked(self, branches: list[Branch]) -> GraphHead:
        product, first = branches[0].product, branches[0]
        weights = self._constant(product.input[1])
        if weights is None or weights.ndim != 2 or _option(product, "transA"):
            maker = self._makers.get(product.input[1])
            origin = f"come from {maker.op_type}" if maker else "are no stored matrix"
            raise ValueError(f"{self.path}: the weights of its last {product.op_type} {origin}.")
        if weights.dtype not in (np.float32, np.float16):
            raise ValueError(f"{self.path}: its last weights are {weights.dtype}, and not floats.")
        feature_type = onnx.helper.np_dtype_to_tensor_dtype(weights.dtype)
        weights = np.ascontiguousarray(weights if _option(product, "transB") else weights.T)
        bias = np.zeros(len(weights)) + first.bias
        if any(product.input[2:]):
            if (own := self._constant(product.input[2])) is None:
                raise ValueError(f"{self.path}: the bias of its last Gemm is not stored.")
            bias += first.scale * _option(product, "beta", 1.0) * own.astype(float).ravel()
        if np.any((scale := first.scale * _option(product, "alpha", 1.0)) != 1):
            weights = (weights * np.reshape(scale, (-1, 1))).astype(np.float32)
        for branch in branches:
            self._probe(branch, weights, bias, feature_type)
        link = "sigmoid" if any(one.activation == "Sigmoid" for one in branches) else "softmax"
        head = head_of_layer(frozen(weights), bias, None, link)
        return GraphHead(head, first.features, feature_type, branches)

    def _probe(self, branch: Branch, weights: Array, bias: Array, feature_type: int) -> None:
        """Run the graph's own nodes on a few rows, and refuse them if they do anything else."""
        from onnx.reference import ReferenceEvaluator

        X = np.random.default_rng(0).normal(size=(len(_PROBE_SIZES), weights.shape[1]))
        X *= np.reshape(_PROBE_SIZES, (-1, 1)) / weights.shape[1] ** 0.5
        X = X.astype(onnx.helper.tensor_dtype_to_np_dtype(feature_type))
        # The activation was read from its attributes. What comes before it is run.
        kinds = [node.op_type for node in branch.nodes]
        nodes = branch.nodes[kinds.index(branch.activation) + 1 if branch.activation else 0 :][::-1]
        made = {node.output[0] for node in nodes}
        needed = {name for node in nodes for name in node.input if name} - made
        given = {name: self._constant(name) for name in needed} | {branch.features: X}
        inputs, outputs = (
            [onnx.ValueInfoProto(name=name) for name in names]
            for names in (given, nodes[-1].output)
        )
        graph = onnx.helper.make_graph(nodes, "head", inputs, outputs)
        with np.errstate(all="ignore"):
            found: Any = ReferenceEvaluator(graph, opsets=self._opsets).run(None, given)
        expected = X.astype(np.float32) @ weights.T.astype(np.float32) + bias
        room = 1e-2 * expected[np.isfinite(expected)].std()  # a bias of −∞ bars a class
        if not np.allclose(found[0].reshape(expected.shape), expected, 1e-2, room):
            raise ValueError(f"{self.path}: {branch.output!r} is not x @ weights + one bias.")


def _option(node: Any, name: str, default: Any = None) -> Any:
    found = (onnx.helper.get_attribute_value(one) for one in node.attribute if one.name == name)
    return next(found, default)


def _copy_if_external(tensor: Any) -> Any:
    """Reading external data would otherwise put it in the model."""
    if not onnx.external_data_helper.uses_external_data(tensor):
        return tensor
    (copy := onnx.TensorProto()).CopyFrom(tensor)
    return copy
