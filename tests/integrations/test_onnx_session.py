"""An accelerated session beside ONNX Runtime's own."""

from concurrent.futures import ThreadPoolExecutor

import graphs
import numpy as np
import onnx
import pytest
from graphs import HEAD, ROWS
from onnx.helper import make_node
from onnxruntime import InferenceSession

import manyclass as mc
from manyclass.integrations.onnx import accelerate


def assert_best_entries_match(found, expected, top, rest, tolerance=5e-3):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    best = np.argsort(-expected, axis=-1)[..., :top]
    own, theirs = (np.sort(values, axis=-1)[..., -top:] for values in (found, expected))
    np.testing.assert_allclose(own, theirs, tolerance, tolerance)
    assert ((found != rest).sum(axis=-1) <= top).all()
    if found.dtype == np.float32 and expected.max() != 1:  # where no values tie
        np.testing.assert_array_equal(found.argmax(axis=-1), best[..., 0])


@pytest.mark.parametrize("activation", [None, "Softmax", "LogSoftmax", "Sigmoid"])
@pytest.mark.parametrize("form", graphs.FORMS)
def test_run_gives_the_models_best_entries(form, activation, tmp_path):
    path, feed = graphs.write(tmp_path / "m.onnx", form, activation, opset=12 + 5 * len(form) % 2)
    head = mc.load_head(path)
    np.testing.assert_allclose(head.weights, HEAD.weights, 1e-6)
    np.testing.assert_allclose(head.bias, HEAD.bias, 1e-6)
    assert head.link == ("sigmoid" if activation == "Sigmoid" else "softmax")
    (expected,), (found,) = (s.run(None, feed) for s in (InferenceSession(path), accelerate(path)))
    rest = 0 if activation in ("Softmax", "Sigmoid") else -np.inf
    assert_best_entries_match(found, expected, 5, rest)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_external_data_and_half_precision(dtype, tmp_path):
    saving = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    path, feed = graphs.write(tmp_path / "m.onnx", "tied", dtype=dtype, **saving)
    (expected,), session = InferenceSession(path).run(None, feed), accelerate(path, [feed], top=3)
    assert_best_entries_match(session.run(["y"], feed)[0], expected, 3, -np.inf, 2e-2)
    assert session.report.head_bytes == HEAD.weights.astype(dtype).nbytes


@pytest.mark.parametrize("mask", [-np.inf, -1e9])
def test_a_bias_may_bar_classes(mask, tmp_path):
    bias = np.where(np.arange(HEAD.n_classes) % 3, HEAD.bias, mask)
    path, feed = graphs.write(tmp_path / "m.onnx", activation="Softmax", bias=bias)
    (expected,), (found,) = (s.run(None, feed) for s in (InferenceSession(path), accelerate(path)))
    assert_best_entries_match(found, expected, 5, 0)


def test_it_stands_in_for_a_session(tmp_path):
    more = [make_node("Relu", ["h"], ["embedding"]), make_node("Identity", ["z"], ["logits"])]
    path, feed = graphs.write(tmp_path / "m.onnx", activation="Softmax", more=more)
    plain, session = InferenceSession(path), accelerate(path, [feed], top=2, agreement=1.0)
    assert isinstance(session, InferenceSession) and session.report.proved
    for describe in ("get_inputs", "get_outputs"):
        ours, theirs = (
            [(v.name, v.type) for v in getattr(s, describe)()] for s in (session, plain)
        )
        assert ours == theirs
    assert session.get_outputs()[0].shape == plain.get_outputs()[0].shape == ["n", "t", 2048]
    assert session.get_modelmeta().custom_metadata_map == {"character": "a\nb"}

    (y, embedding, logits), found = plain.run(None, feed), session.run(None, feed)
    assert_best_entries_match(found[0], y, 2, 0, 2e-2)
    assert_best_entries_match(found[2], logits, 2, -np.inf)
    np.testing.assert_array_equal([found[1], *session.run(["embedding"], feed)], [embedding] * 2)
    indices, probabilities = session.top_k(feed, 1, probabilities=True)
    np.testing.assert_array_equal(indices[..., 0], y.argmax(axis=-1))
    assert np.abs(probabilities[..., 0] - y.max(axis=-1)).mean() < 0.005
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: session.run(None, feed), range(16)):
            np.testing.assert_equal(again, found)
    with pytest.raises(NotImplementedError, match="run and top_k"):
        session.io_binding()


def test_odd_inputs_get_what_the_layer_would_give(tmp_path):
    path, feed = graphs.write(tmp_path / "m.onnx", activation="Softmax")
    session, feed["x"][0, 0, 0] = accelerate(path), np.nan
    is_nan = np.isnan(session.run(None, feed)[0])
    np.testing.assert_array_equal(is_nan, np.isnan(InferenceSession(path).run(None, feed)[0]))
    empty = {"x": feed["x"][:0]}
    assert session.run(None, empty)[0].shape == (0, 5, 2048)
    assert session.top_k(empty, 3)[0].shape == (0, 5, 3)


def test_a_saved_head_is_taken_back_only_by_its_own_model(tmp_path):
    path, feed = graphs.write(tmp_path / "m.onnx")
    mc.save((first := accelerate(path, [feed])).compressed, saved := tmp_path / "head")
    np.testing.assert_equal(accelerate(path, head=saved).run(None, feed), first.run(None, feed))
    other = mc.compress(mc.LinearHead(HEAD.weights, HEAD.bias + (np.arange(2048) == 7)), ROWS)
    with pytest.raises(ValueError, match="other weights"):
        accelerate(path, head=other)


def test_what_cannot_be_matched_is_refused_by_name(tmp_path):
    def refusal(read=mc.load_head, change=lambda graph: None, **options):
        model = onnx.load(path := graphs.write(tmp_path / "m.onnx", **options)[0])
        change(model.graph)
        onnx.save(model, path)
        with pytest.raises(ValueError) as caught:
            read(path)
        return str(caught.value)

    second = [make_node("MatMul", ["h", "eye"], ["other"])]
    assert "several heads. Its heads' outputs are 'y', 'other'" in refusal(more=second)
    assert mc.load_head(tmp_path / "m.onnx", tensor="other").n_classes == 64
    assert "'y' comes from Tanh" in refusal(activation="Tanh")
    assert "to ReduceMax" in refusal(accelerate, more=[make_node("ReduceMax", ["z"], ["best"])])

    def over_time(graph):
        graph.node[-1].attribute[0].i = 1

    assert "over axis 1" in refusal(change=over_time, activation="Softmax")

    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(graphs.write(tmp_path / "m.onnx")[0], tmp_path / "q.onnx")
    with pytest.raises(ValueError, match="quantised graph"):
        mc.load_head(tmp_path / "q.onnx")
    (tmp_path / "m.onnx").write_bytes(b"no model at all")
    with pytest.raises(ValueError, match="not an ONNX model"):
        mc.load_head(tmp_path / "m.onnx")
