"""A second reader, written from docs/model-format.md alone. It shares no code with the first."""

import json
import zlib

import numpy as np
import pytest
import stored
from safetensors import safe_open

import manyclass as mc

HEADS = [
    "head",
    "exact",
    "margin",
    "routed",
    "float64",
    "routed-refined",
    "routed-added",
    "sigmoids",
    "unverified",
    "4-bits",
    "2-bits",
    "exact-4-bits",
    "float16",
    "bfloat16",
    "int8",
    "signs",
    "fine-int8",
]


def read(path):
    with safe_open(path, "np") as file:
        text = file.metadata()["manyclass"]
        assert zlib.crc32(text.encode()) == int(file.metadata()["manyclass.crc32"])
        listed = json.loads(text)["tensors"]
        tensors = {name: file.get_tensor(name) for name in listed}
    for name, tensor in tensors.items():
        assert zlib.crc32(tensor.tobytes()) == listed[name]["crc32"]

    def value(record):
        if record.get("type") == "labels":
            return np.array(json.loads(tensors[record["name"]].tobytes()))
        return tensors[record["name"]] if record.get("type") == "tensor" else record

    return json.loads(text, object_hook=value)["model"]


def widened(head):
    stored = head["weights"]
    if not isinstance(stored, dict):
        return head
    if "codes" in stored:
        codes = stored["codes"].astype("f4")
        codes[:, stored.get("fine_features", [])] += stored.get("fractions", 0) / 256
        weights = stored["centre"] + stored["gain"] * (stored["scale"][:, None] * codes)
    elif stored["kind"] == "float16":
        weights = stored["bits"].view("f2").astype("f4")
    else:
        weights = (stored["bits"].astype("u4") << 16).view("f4")
    return head | {"weights": weights, "bias": stored["bias"]}


def entries_of(table):
    """Return each entry's weights, with its scale."""
    if table["type"] != "sign_table":
        return table["scale"][:, None] * codes_of(table)
    blocks, n = table["codes"].reshape(len(table["codes"]), -1).astype(int), table["packed"]
    e, j = np.indices((len(table["scale"]), n))
    signs = (blocks[e // 16, j // 8 * 16 + e % 16] >> j % 8) % 2 - 0.5
    e, j = np.indices((len(table["scale"]), 32))
    whole = blocks[e // 16, 2 * n + j // 4 * 64 + e % 16 * 4 + j % 4] - 128
    return np.hstack([table["scale"][:, None] * signs, whole])


def codes_of(table):
    codes = table["codes"].astype(int)
    if codes.ndim == 4:
        e, b = np.indices((len(table["scale"]), codes.shape[1] * 4))
        codes = codes[e // 16, b // 4, e % 16, b % 4]
    bits = table.get("bits", 8)
    j = np.arange(table.get("packed", 0))
    t = j // 4 * bits
    packed = (codes[:, t // 8 * 4 + j % 4] >> t % 8) % 2**bits - (2**bits - 1) / 2
    return np.hstack([packed, codes[:, len(j) * bits // 8 :] - 128])


def step_of(v):
    j = np.arange(len(v))
    longest_half = np.sqrt(np.bincount(j // 128 * 2 + (j % 4 < 2), v**2).max())
    return max(abs(v).max() / 64, longest_half / 177)


def sign_query(encoder, x):
    projector, n = encoder["projector"], encoder["n_signs"]
    v, j = x @ projector["weights"] + projector["bias"], np.arange(n)
    groups = np.bincount(j // 128 * 4 + j % 32 // 8, abs(v[:n]))
    t, u = max(groups.max() / 223, abs(v[:n]).max() / 126), step_of(v[n:])
    steps = np.repeat([t, u], [n, 32])
    spreads = [v * projector["spread_weights"], x * encoder["size_weights"]]
    spreads.append([encoder["sign_step_weight"] * t, encoder["step_weight"] * u])
    return np.rint(v / steps + encoder["dither"]) * steps, np.linalg.norm(np.concatenate(spreads))


def query(encoder, x, width):
    inner = 0
    if encoder["type"] == "sign_encoder":
        return sign_query(encoder, x)
    if encoder["type"] == "projector":
        v = x @ encoder["weights"] + encoder["bias"]
    elif encoder["type"] == "table_projector":
        table, codes = encoder["table"], codes_of(encoder["table"])
        q, s = query(encoder["balancer"], x, codes.shape[1])
        v, inner = table["offset"] + table["scale"] * (codes @ q), encoder["balanced_weight"] * s
    else:
        v = np.pad((x - encoder["mean"]) * encoder["gain"], (0, width - len(x)))
    step = step_of(v)
    q = np.rint(v / step) * step
    if encoder["type"] != "balancer":
        return q, np.hypot(np.linalg.norm(v * encoder["spread_weights"]), inner)
    return q, np.hypot(np.linalg.norm(v), encoder["error_weight"] * np.linalg.norm(v - q))


def bounds(screen, stage, encoder, x, margin):
    table, codes = stage["table"], entries_of(stage["table"])
    q, s = query(encoder, x, codes.shape[1])
    estimates = x @ screen["mean_class"] + table["offset"] + codes @ q
    return estimates + margin * table["spread"] * s


@pytest.mark.parametrize("name", HEADS)
def test_the_page_is_enough_to_answer_from(name):
    model, recorded = (
        read(stored.FOLDER / "format-2" / f"{name}.safetensors"),
        stored.recorded_answers(name),
    )
    head, screen = widened(model.get("head", model)), model.get("screen")
    X = stored.rows_for(mc.LinearHead(head["weights"]))
    n_sure = 0
    for x, labels in zip(X, recorded["labels"], strict=True):
        scores = head["weights"] @ x + head["bias"]
        lowest = np.full(len(scores), np.inf)  # of each class's bounds under the margin rule
        for stage in screen["stages"] if screen else []:
            scan, order = next(s for s in screen["stages"] if s["type"] == "scan"), screen["order"]
            own = bounds(
                screen, stage, stage.get("encoder", scan["encoder"]), x, stage.get("margin", 1)
            )
            if stage["type"] == "refine":
                assert np.all(own >= scores[: len(own)])
            elif stage.get("shortlist") is None:
                own = own[np.arange(len(order)) // stage.get("bucket_size", 1)]
                lowest[order] = np.minimum(lowest[order], own)
            else:
                ranked = np.argsort(-own)[: len(order)]
                scores[order[ranked[max(stage["shortlist"], 2) :]]] = -np.inf
                if stage["shortlist"] == 0:
                    scores[order] = own[: len(order)]
        *best, rival = np.argsort(-scores, kind="stable")[:3]
        if np.all(lowest[best] > scores[rival]):  # so no order of meeting them can lose one
            assert head["classes"][best].astype(str).tolist() == labels
            n_sure += 1
    assert n_sure  # some of these screens were stored with margins that miss on purpose


@pytest.mark.parametrize(
    "path", sorted(stored.FOLDER.glob("format-2/*.safetensors")), ids=lambda p: p.stem
)
def test_every_tensor_starts_on_a_cache_line(path, tmp_path):
    mc.save(mc.load(path), tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    for name, entry in json.loads(content[8:start]).items():
        if not name.startswith(("__metadata__", "padding.")):
            assert (start + entry["data_offsets"][0]) % 64 == 0
    assert read(tmp_path / "model")["type"] == read(path)["type"]
