"""Export a head to ONNX."""

import json
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..classifiers.base import bare
from ..format.container import ALIGNMENT, as_bytes
from ..heads.base import calibration_of, names_of
from ..heads.certificate import plain
from ..heads.compressed import CompressedHead, linear_part, weights_of
from ..heads.linear import LinearHead
from ..heads.report import Report
from ..runtime.files import replacing
from ..runtime.labels import as_text
from ..runtime.memory import require_memory
from ..runtime.names import by_name
from ..runtime.rows import check_count, check_rows, require_finite, to_dense
from ..tuning.rows.sample import Sample
from .onnx_graph import OPSET, Graph, exact_graph, screened_graph
from .plan import fixed_plan

MAX_INLINE_BYTES = 2 * 10**9  # Protocol Buffers stop at 2 GiB
_IR_VERSION = 8
_MIN_EXTERNAL_BYTES = 1024
_MOST_VALUES = 2**28  # of the calibration rows, which are made dense


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    calibration: Any = None,
    k: int = 1,
    *,
    groups: Any = None,
) -> Report:
    """Write a linear model as ONNX, in stock operators. Return the exported plan's report.

    The input "X" is float32, (n, n_features). The outputs are each row's k best "indices" and their
    exact "scores", (n, k) each. A row that is not finite gets indices of −1. The metadata has the
    "labels" as JSON. Past 2 GB, the weights go in a second file, whose name ends in ".data". It
    needs the `[onnx]` extra.

    Parameters
    ----------
    model : a head, a compressed head, or an estimator that ends in one
    calibration : array of shape (n, n_features), optional
        Rows like those to come. On them, a screen of fixed shapes is chosen and certified, for the
        model's own promise of agreement or else 99%. Without them every class is scored.
    k : int
        The promise is about each row's set of this many classes.
    groups : array of shape (n,), optional
        As for :func:`manyclass.compress`.
    """
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise ImportError("Exporting needs onnx: install manyclass's [onnx] extra.") from error
    head = _head_of(model)
    weights = weights_of(head).in_float32
    k = min(check_count(k, "k"), weights.n_competing)
    if weights_of(head).is_far_from_centred:
        raise ValueError("This head's scores need float64: centre its features first.")
    require_memory(12 * weights.n_classes * weights.n_features, "Exporting dense weights")
    rows = None
    if calibration is not None:
        X = check_rows(by_name(calibration, names_of(head)), head.n_features, "calibration")
        require_finite(X, "calibration")
        rows = Sample.of(X, None, groups, head.classes)
        drawn = np.random.default_rng(0).permutation(len(rows))[: _MOST_VALUES // head.n_features]
        rows = rows[np.sort(drawn)]
        rows = replace(rows, X=to_dense(rows.X))
    screen, report = fixed_plan(head, rows, k)
    graph = screened_graph(weights, screen, k) if screen else exact_graph(weights, k)
    _write(graph, Path(path), head, k, report)
    return report


def _head_of(model: Any) -> LinearHead | CompressedHead:
    if (head := linear_part(bare(model))) is None:
        raise ValueError(
            f"{type(model).__name__} cannot be exported: only a fitted linear model can."
        )
    return head


def _write(
    graph: Graph, path: Path, head: LinearHead | CompressedHead, k: int, report: Report
) -> None:
    from onnx import TensorProto, helper, numpy_helper

    is_large = sum(array.nbytes for array in graph.constants.values()) > MAX_INLINE_BYTES
    with replacing(path) as file, ExitStack() as stack:
        beside = path.with_name(f"{path.name}.data")
        data, tensors = stack.enter_context(replacing(beside)) if is_large else None, []
        for name, array in graph.constants.items():
            if data is None or array.nbytes < _MIN_EXTERNAL_BYTES:
                tensors.append(numpy_helper.from_array(array, name))
                continue
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensors.append(
                TensorProto(
                    name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL
                )
            )
            data.write(bytes(-data.tell() % ALIGNMENT))
            for key, value in {
                "location": beside.name,
                "offset": data.tell(),
                "length": array.nbytes,
            }.items():
                tensors[-1].external_data.add(key=key, value=str(value))
            data.write(as_bytes(np.ascontiguousarray(array)))

        ends = [
            helper.make_tensor_value_info(name, kind, ["rows", width])
            for name, kind, width in (
                ("X", TensorProto.FLOAT, head.n_features),
                ("indices", TensorProto.INT64, k),
                ("scores", TensorProto.FLOAT, k),
            )
        ]
        nodes = [
            helper.make_node(kind, reads, writes, **how) for kind, reads, writes, how in graph.nodes
        ]
        model = helper.make_model(
            helper.make_graph(nodes, "manyclass", ends[:1], ends[1:], tensors),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="manyclass",
            producer_version=__version__,
        )
        helper.set_model_props(model, _metadata(head, report))
        file.write(model.SerializeToString())


def _metadata(head: LinearHead | CompressedHead, report: Report) -> dict[str, str]:
    labels = [as_text(c) if isinstance(c, bytes) else plain(c) for c in head.classes.tolist()]
    facts: dict[str, Any] = {"labels": labels, "link": head.link, "temperature": head.temperature}
    if calibration := calibration_of(head):
        facts["calibration"] = vars(calibration)
    facts |= {"feature_names": names_of(head), "report": report.to_dict()}
    return {name: json.dumps(value) for name, value in facts.items()}
