"""What a host needs: bytes, probabilities, exclusions, and a screen over its own weights."""

import gguf
import numpy as np
import pytest
import stored
from c_library import HEADS, Model
from ggufs import write
from problems import decaying
from safetensors.numpy import save_file
from scipy.special import softmax

import manyclass as mc
from manyclass.cli.main import main
from manyclass.heads.compressed import weights_of
from manyclass.index.questions import TOLERANCE
from manyclass.index.weights.dense import DroppedWeights

pytestmark = pytest.mark.xdist_group("library")

HEAD, ROWS = decaying(10_000, 512, 1500)
ROWS = ROWS.astype(np.float32)


def numbered(head):
    return head.rename_classes({old: at for at, old in enumerate(head.classes.tolist())})


def screen_only(source, output, *options):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["compress", str(source), "--screen-only", "-o", str(output), *map(str, options)])
    return output


def quantised(weights, kind):
    kind = gguf.GGMLQuantizationType[kind]
    return gguf.dequantize(gguf.quantize(weights, kind), kind)


@pytest.mark.parametrize("path", HEADS, ids=lambda path: path.stem)
def test_every_stored_head_gives_pythons_probabilities_and_exclusions(prefix, path):
    model, head = Model(prefix, path.read_bytes()), numbered(mc.load(path))
    X = stored.rows_for(head).astype(np.float32)
    winners = head.predict(X[:3]).tolist()
    filters = [None] if isinstance(weights_of(head), DroppedWeights) else [None, winners * 2]
    for excluded in filters:
        for k in {1, 2, min(5, head.n_classes)}:
            for probabilities in {False, head.link is not None}:
                indices, values = model.top_k(X, k, excluded, probabilities)
                expected = head.top_k(X, k, probabilities, exclude=excluded, unknown=-1)
                np.testing.assert_array_equal(indices, expected[0])
                # Under a filter, one side may score every class where the other bounds most.
                room = TOLERANCE if excluded and probabilities else 1e-5
                np.testing.assert_allclose(values, expected[1], rtol=2e-4, atol=room)


@pytest.mark.parametrize("options", [{}, {"proved": False}, {"agreement": 1.0}])
@pytest.mark.parametrize("sharpness", [0.2, 30])
def test_probabilities_are_a_softmax_of_what_is_left(prefix, tmp_path, options, sharpness):
    head = mc.LinearHead(
        HEAD.weights, HEAD.bias, temperature=HEAD.decision_function(ROWS[:9]).std() / sharpness
    )
    mc.save(mc.compress(head, ROWS[:1400], **options), tmp_path / "model")
    model, X = Model(prefix, tmp_path / "model"), ROWS[1400:]
    for excluded in [], head.predict(X[:50]):
        scores = X.astype(float) @ head.weights.T + head.bias
        scores[:, excluded] = -np.inf
        indices, found = model.top_k(X, 3, excluded, probabilities=True)
        expected = np.take_along_axis(softmax(scores / head.temperature, axis=1), indices, 1)
        assert np.mean(indices[:, 0] == scores.argmax(axis=1)) >= 0.97
        assert np.abs(found - expected).mean() < 0.005


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_places_that_no_class_fills(prefix, tmp_path, dtype):
    weights, bias = np.eye(4, dtype=dtype), np.array([0, 0, -np.inf, 0], dtype)
    mc.save(mc.LinearHead(weights, bias), tmp_path / "model")
    model, X = Model(prefix, tmp_path / "model"), np.float32([[4, 3, 2, 1]])
    assert [part.tolist() for part in model.top_k(X, 3, [2, 0])] == [
        [[1, 3, -1]],
        [[3, 1, -np.inf]],
    ]
    assert [part.tolist() for part in model.top_k(X, 2, [0, 1], True)] == [[[3, -1]], [[1, 0]]]
    assert model.top_k(X, 1, [3, 1, 0], True)[0].tolist() == [[-1]]
    with pytest.raises(ValueError, match="excluded class is out of range"):
        model.top_k(X, 1, [4])


def test_bytes_that_end_too_soon_or_a_head_with_no_link_are_refused(prefix, tmp_path):
    mc.save(mc.LinearHead(np.eye(2), link=None), tmp_path / "model")
    whole = (tmp_path / "model").read_bytes()
    for size in (0, 8, 9, 100, len(whole) - 1):
        with pytest.raises(ValueError, match="truncated"):
            Model(prefix, whole[:size])
    with pytest.raises(ValueError, match="no probabilities"):
        Model(prefix, whole).top_k(np.float32([[1, 0]]), 1, probabilities=True)


@pytest.mark.parametrize("options", [[], ["--calibrate"], ["--no-proved", "--calibrate"]])
def test_a_screen_alone_is_small_and_reads_few_of_the_hosts_weights(prefix, tmp_path, options):
    tensors = {"output.weight": HEAD.weights, "output.bias": HEAD.bias}
    source = write(tmp_path / "m.gguf", tensors, "granite", "Q8_0", logit_scale=3.0)
    np.save(rows := tmp_path / "rows.npy", ROWS[:1400])
    screen = screen_only(source, tmp_path / "screen", *options, *[rows] * bool(options))
    assert screen.stat().st_size < 0.45 * HEAD.weights.size * 34 / 32
    model, X = Model(prefix, screen, quantised(HEAD.weights, "Q8_0")), ROWS[1400:]
    model.host.n_read, head = 0, mc.load_head(source)
    (indices, scores), expected = model.top_k(X, 3), head.top_k(X, 3)
    assert model.host.n_read < len(X) * head.n_classes / 20
    is_same = indices == expected[0]
    assert is_same.mean() >= 0.97
    np.testing.assert_array_equal(scores[is_same], expected[1][is_same])
    indices, found = model.top_k(X[:3], 1, [expected[0][0, 0]], probabilities=True)
    expected = head.top_k(X[:3], 1, True, exclude=[expected[0][0, 0]])
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_allclose(found, expected[1], atol=0.005)


def test_a_narrow_head_does_without_residual_signs_to_stay_small(tmp_path, capsys):
    np.savez(tmp_path / "head.npz", weights=(weights := HEAD.weights[:, :256]))
    screen = screen_only(tmp_path / "head.npz", tmp_path / "screen")
    assert screen.stat().st_size < 0.45 * weights.size * 34 / 32
    assert "refined" not in capsys.readouterr().out


def test_a_checkpoints_screen_takes_its_weights_as_stored(prefix, tmp_path):
    """The model scales its logits, and weight decay has all but erased some classes."""
    weights = HEAD.weights[:1000, :64].astype(np.float32)
    weights[:200] *= np.float32(10) ** np.linspace(-15, -40, 200, dtype=np.float32)[:, None]
    save_file({"lm_head.weight": weights}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text('{"logit_scale": 0.3}')
    model, X = Model(prefix, screen_only(tmp_path, tmp_path / "screen"), weights), ROWS[:20, :64]
    expected = 0.3 * (X @ weights.T).max(axis=1)
    np.testing.assert_allclose(model.top_k(X.copy(), 1)[1][:, 0], expected, rtol=1e-4)


def test_other_weights_are_refused_but_not_their_last_bit(prefix, tmp_path):
    weights = HEAD.weights[:1000, :64].copy()
    np.savez(tmp_path / "head.npz", weights=weights)
    screen = screen_only(tmp_path / "head.npz", tmp_path / "screen")
    Model(prefix, screen.read_bytes(), np.nextafter(weights, np.float32(np.inf)))
    one_changed = weights.copy()
    one_changed[777, 5] += 0.01 * np.linalg.norm(weights[777])
    for others, message in (
        (one_changed, "other weights: class 777"),
        (quantised(weights, "Q8_0"), "other weights: class"),
        (weights * np.nan, "other weights: class 0"),
        (weights[:999], "other weights: 1000 classes of 64 features"),
        (None, "only a screen: give its weights"),
    ):
        with pytest.raises(ValueError, match=message):
            Model(prefix, screen, others)
    with pytest.raises(ValueError, match="has weights of its own"):
        Model(prefix, HEADS[0], weights)
    for load in (mc.load, mc.Model.load, mc.load_head):
        with pytest.raises(ValueError, match="Only the C library"):
            load(screen)


def test_a_stored_screen_still_opens(prefix):
    head = mc.load(stored.FOLDER / "format-2" / "sieved.safetensors").head
    model = Model(prefix, stored.FOLDER / "format-2" / "hosted.screen", np.asarray(head.weights))
    X = stored.rows_for(head).astype(np.float32)
    assert model.top_k(X, 1)[0].ravel().tolist() == numbered(head).predict(X).tolist()
