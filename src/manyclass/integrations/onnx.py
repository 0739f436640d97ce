"""A whole ONNX model with a faster last layer, in a session that stands in for ONNX Runtime's."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import onnx

from ..format.file import load
from ..format.foreign.onnx_graphs import Graph, GraphHead
from ..heads.base import scored_probabilities
from ..heads.compressed import CompressedHead, compressed_part
from ..heads.linear import LinearHead
from ..heads.promise import Request
from ..heads.report import Report
from ..index.links import sigmoid
from ..runtime.rows import Array, check_count
from ..tuning.compress import calibrate, checked
from ..tuning.context import ProbabilityContext, TuningContext

try:
    import onnxruntime
except ImportError as error:
    raise ImportError("This needs ONNX Runtime: pip install onnxruntime.") from error

Feed = Mapping[str, Any]


class Output(NamedTuple):
    """Describes an output, as ONNX Runtime's `NodeArg` does."""

    name: str
    type: str
    shape: list[Any]


def accelerate(
    path: str | os.PathLike[str],
    calibration: Iterable[Feed] | None = None,
    top: int = 5,
    sess_options: Any = None,
    *,
    providers: Any = None,
    head: Any = None,
    **request: Any,
) -> "Session":
    """Return a session of this model that searches for the best classes of its last layer.

    Parameters
    ----------
    path : an .onnx file
    calibration : inputs as `run` takes them, optional
        They make the search faster. The agreement is proved without them too.
    top : int
        How many entries of each row `run` fills in. The others are 0 after a softmax or a sigmoid,
        and otherwise −∞.
    sess_options, providers
        As for ``onnxruntime.InferenceSession``. The search uses as many threads as the options do.
    head : a compressed head, or the path of one, optional
        A `session.compressed` from before, which spares compressing again.
    **request
        As for :func:`manyclass.compress`, such as `agreement` and `proved`.
    """
    if head is not None and (calibration is not None or request):
        raise ValueError(
            "A saved head has its plan already, so it takes no calibration or request."
        )
    session = Session(Path(path), check_count(top, "top"), sess_options, providers)
    if head is None:
        rows = None if calibration is None else session._rows_of(calibration)
        has_softmax = not {"Softmax", "LogSoftmax"}.isdisjoint(session._activations.values())
        context = ProbabilityContext if has_softmax else TuningContext
        session.compressed = _compressed(session._exact, rows, context, **request)
    else:
        session.compressed = _of_same_weights(head, session._exact, path)
    del session._exact
    return session


class Session(onnxruntime.InferenceSession):
    """What :func:`accelerate` returns. Threads may share one.

    Attributes
    ----------
    compressed : the last layer, which :func:`manyclass.save` takes
    report : its plan, agreement and speed
    """

    compressed: CompressedHead

    def __init__(self, path: Path, top: int, options: Any, providers: Any) -> None:
        found = (graph := Graph(path)).head()
        self._exact, self._features, self._top = found.head, found.features, top
        if found.head.link == "ovr":  # which is how a single row is read
            raise ValueError(f"{path} gives one score, so there is nothing to search.")
        values = {value.name: value.type.tensor_type for value in graph.model.graph.output}
        self._activations = {branch.output: branch.activation for branch in found.branches}
        self._types = {
            name: onnx.helper.tensor_dtype_to_np_dtype(values[name].elem_type)
            for name in self._activations
        }
        options = options or onnxruntime.SessionOptions()
        self._n_jobs = options.intra_op_num_threads or -1
        _cut(graph, found)
        if any(map(onnx.external_data_helper.uses_external_data, graph.model.graph.initializer)):
            folder = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder, str(path.absolute().parent))
        super().__init__(graph.model.SerializeToString(), options, providers)
        kept = {output.name: output for output in super().get_outputs()}
        self._described = [kept.get(name) or _described(name, v) for name, v in values.items()]

    @property
    def report(self) -> Report:
        return self.compressed.report

    def get_outputs(self) -> list[Any]:
        return list(self._described)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: Any = None
    ) -> list[Any]:
        """As ``InferenceSession.run``. Of each row of the last layer, the best `top` are filled."""
        names = output_names or [output.name for output in self._described]
        others = [name for name in names if name not in self._activations]
        if len(others) == len(names):
            return super().run(others, input_feed, run_options)
        features, *values = super().run([self._features, *others], input_feed, run_options)
        found = dict(zip(others, values, strict=True))
        return [found[name] if name in found else self._dense(name, features) for name in names]

    def top_k(
        self, input_feed: Feed, k: int = 1, probabilities: bool = False, run_options: Any = None
    ) -> tuple[Array, Array]:
        """Return the k best classes and their scores or probabilities, with no dense output.

        Both have the output's shape, but for a last dimension of k.
        """
        (features,) = super().run([self._features], input_feed, run_options)
        k, rows = min(check_count(k, "k"), self.compressed.n_classes), _as_rows(features)
        best = np.empty((0, k), int), np.empty((0, k), np.float32)
        if len(rows):
            best = self.compressed.top_k(rows, k, probabilities, self._n_jobs)
        shape = (*features.shape[:-1], best[0].shape[1])
        return best[0].reshape(shape), best[1].reshape(shape)

    def _not_supported(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("An accelerated session answers only through run and top_k.")

    io_binding = run_async = run_with_iobinding = run_with_ort_values = _not_supported
    run_with_ortvaluevector = _not_supported

    def _rows_of(self, feeds: Iterable[Feed]) -> Array:
        if isinstance(feeds, Mapping):
            raise ValueError("calibration is a list of inputs. For one, pass [inputs].")
        run = super().run
        if not (parts := [_as_rows(run([self._features], feed)[0]) for feed in feeds]):
            raise ValueError("calibration has no inputs. To do without, leave it out.")
        return np.concatenate(parts)

    def _dense(self, name: str, features: Array) -> Array:
        activation, rows = self._activations[name], _as_rows(features)
        shape = len(rows), self.compressed.n_classes
        if activation in ("Softmax", "Sigmoid"):
            dense = np.zeros(shape, self._types[name])
        else:
            dense = np.full(shape, -np.inf, self._types[name])
        is_finite = np.isfinite(rows).all(axis=1)
        dense[~is_finite] = np.nan  # as the layer itself would give
        if len(at := np.flatnonzero(is_finite)):
            indices, values = self._best(rows[at], activation)
            dense[at[:, None], indices] = values
        return dense.reshape(*features.shape[:-1], shape[1])

    def _best(self, rows: Array, activation: str | None) -> tuple[Array, Array]:
        fast, asked = self.compressed, (self._top, self._n_jobs)
        if activation == "LogSoftmax":  # from scores, since small probabilities round to zero
            indices, scores, probabilities = scored_probabilities(fast, rows, *asked)
            return indices, scores - scores[:, :1] + np.log(probabilities[:, :1])
        indices, values = fast.top_k(rows, self._top, activation == "Softmax", self._n_jobs)
        return indices, sigmoid(values) if activation == "Sigmoid" else values


def _compressed(
    head: LinearHead,
    X: Array | None,
    context: type[TuningContext],
    y: Any = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **request: Any,
) -> CompressedHead:
    """As :func:`manyclass.compress`, but with plans priced by this kind of context."""
    head, rows = checked(head, X, y, groups)
    return calibrate(head, Request(**request), rows, None, random_state, n_jobs, context)


def _as_rows(features: Array) -> Array:
    return features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)


def _described(name: str, tensor: Any) -> Output:
    kind = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
    sizes = [getattr(d, d.WhichOneof("value") or "dim_param") or None for d in tensor.shape.dim]
    return Output(name, f"tensor({kind})", sizes)


def _of_same_weights(given: Any, exact: LinearHead, path: Any) -> CompressedHead:
    fast = compressed_part(load(given) if isinstance(given, str | os.PathLike) else given)
    if fast is None:
        raise ValueError("head must be a compressed head, such as a session's `compressed`.")
    parts = "weights", "bias", "classes", "link", "temperature"
    if not all(np.array_equal(getattr(fast.head, part), getattr(exact, part)) for part in parts):
        raise ValueError(f"This head was made from other weights than the last layer of {path}.")
    return fast


def _cut(graph: Graph, found: GraphHead) -> None:
    """Make the head's input an output in place of its own, and drop all that only it needed."""
    body, replaced = graph.model.graph, {branch.output for branch in found.branches}
    outputs = [value for value in body.output if value.name not in replaced]
    if all(value.name != found.features for value in outputs):
        outputs.append(onnx.helper.make_tensor_value_info(found.features, found.feature_type, None))
    needed, nodes = {value.name for value in outputs}, []
    for node in reversed(body.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_names_read(node))
    if (product := found.branches[0].product.output[0]) in needed:
        ends = {name for branch in found.branches for node in branch.nodes for name in node.output}
        reader = next(n for n in nodes if ends & set(n.input) and not ends & set(n.output))
        raise ValueError(
            f"{graph.path} gives every score of {product!r} to {reader.op_type}, so none can be "
            "skipped. Export the model without that step."
        )
    unused = {tensor.name for tensor in body.initializer} - needed
    inputs = [value for value in body.input if value.name not in unused]
    stored = [tensor for tensor in body.initializer if tensor.name in needed]
    parts = {"output": outputs, "node": nodes[::-1], "input": inputs, "initializer": stored}
    for name, kept in parts.items():
        body.ClearField(name)
        getattr(body, name).extend(kept)


def _names_read(node: Any) -> Iterator[str]:
    """A branch or a loop also reads what its own nodes name."""
    yield from node.input
    for attribute in node.attribute:
        for inner in (attribute.g, *attribute.graphs):
            yield from (value.name for value in inner.output)
            for own in inner.node:
                yield from _names_read(own)
