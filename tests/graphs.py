"""Small ONNX models: one hidden layer, and then a head in one of the forms that exporters write."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from problems import clustered

HEAD, ROWS = clustered(2048, 64, 600)
FORMS = ("matmul", "gemm", "tied", "constants", "scaled")


def write(
    path,
    form="matmul",
    activation=None,
    dtype=np.float32,
    opset=17,
    more=(),
    bias=HEAD.bias,
    **saving,
):
    """The hidden layer is the identity, so the head's input is the model's. `more` has nodes, each
    of whose outputs the model gives too."""
    node, weights = helper.make_node, HEAD.weights
    stored = {"eye": np.eye(64), "b": bias}
    nodes = [node("MatMul", ["x", "eye"], ["h"])]
    if form == "gemm":
        stored |= {"W": weights * 2, "b": bias / 4}
        nodes += [node("Gemm", ["h", "W", "b"], ["z"], transB=1, alpha=0.5, beta=4.0)]
    elif form == "tied":
        stored |= {"E": weights}
        nodes += [node("Transpose", ["E"], ["W"], perm=[1, 0]), node("MatMul", ["h", "W"], ["p"])]
        nodes += [node("Add", ["b", "p"], ["z"])]
    elif form == "scaled":
        stored |= {"W": weights.T * 4, "b": bias * 4, "four": np.array(4)}
        nodes += [node("MatMul", ["h", "W"], ["p"]), node("Add", ["p", "b"], ["q"])]
        nodes += [node("Div", ["q", "four"], ["z"])]
    else:
        stored |= {"W": weights.T}
        nodes += [node("MatMul", ["h", "W"], ["p"]), node("Add", ["p", "b"], ["z"])]
    rank = 2 if form == "gemm" else 3
    axis = {"axis": rank - 1} if activation in ("Softmax", "LogSoftmax") else {}
    nodes += [node(activation or "Identity", ["z"], ["y"], **axis), *more]
    tensors = [numpy_helper.from_array(value.astype(dtype), name) for name, value in stored.items()]
    if form == "constants":
        nodes, tensors = [node("Constant", [], [t.name], value=t) for t in tensors] + nodes, []
    kind, leading = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["n", "t"][: rank - 1]
    x, y = (
        helper.make_tensor_value_info(name, kind, [*leading, size])
        for name, size in (("x", 64), ("y", 2048))
    )
    others = [onnx.ValueInfoProto(name=one.output[0]) for one in more]
    for value in others:
        value.type.tensor_type.elem_type = kind
    graph = helper.make_graph(nodes, "model", [x], [y, *others], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    helper.set_model_props(model, {"character": "a\nb"})
    onnx.save(model, path, **saving)
    return path, {"x": ROWS[:60].astype(dtype).reshape([-1, 5, 64] if rank == 3 else [-1, 64])}
