"""Whole OCR models in ONNX Runtime, beside the same with our session."""

from functools import partial
from importlib.metadata import distribution

import numpy as np
import onnxruntime
from PIL import ImageFont
from threadpoolctl import threadpool_limits

from manyclass.integrations.onnx import accelerate

from .clock import print_header, print_row, timed
from .features import FONTS, drifted_texts, wikitext
from .narrow import LINE_LENGTH, MODEL, printed

MODELS = {
    "PP-OCRv6": MODEL,
    "PP-OCRv4": ("rapidocr-onnxruntime", "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"),
}
N_LINES, N_ROUNDS = 60, 1


def run(store, names):
    rng, chinese = np.random.default_rng(0), drifted_texts(store.data)["Chinese"]
    font = ImageFont.truetype(next(FONTS.rglob("NotoSansCJK-Regular.ttc")), 32)

    def lines(text, n_lines, blur=0):
        pieces = (text[at : at + LINE_LENGTH] for at in rng.integers(len(text) - 99, size=n_lines))
        return [{"x": printed(" ".join(piece.split()), font, blur)} for piece in pieces]

    english = wikitext(store.data, "test")
    calibration = lines(chinese, 20) + lines(wikitext(store.data, "valid"), 10)
    sets = [lines(chinese, N_LINES), lines(chinese, N_LINES, 2), lines(english, N_LINES)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    print_header(
        "Model", "Calibration", "run", "top_k", "A free head", "Same text", "Confidence's error"
    )
    for name in names or MODELS:
        path = distribution(MODELS[name][0]).locate_file(MODELS[name][1])
        plain = onnxruntime.InferenceSession(path, options)
        feeds = [feed for kind in sets for feed in kind]
        expected = [read(plain, feed) for feed in feeds]
        for given in (None, calibration):
            session = accelerate(path, given, sess_options=options)
            pairs = list(zip(expected, (read(session, feed) for feed in feeds), strict=True))
            same = np.mean([np.array_equal(ours[0], theirs[0]) for ours, theirs in pairs])
            error = np.mean([np.abs(ours[1] - theirs[1]).mean() for ours, theirs in pairs])
            ways = (
                lambda feed, plain=plain: read(plain, feed),
                lambda feed, session=session: read(session, feed),
                lambda feed, session=session: session.top_k(feed, 1, probabilities=True),
                lambda feed, session=session: body_alone(session, feed),
            )
            ratios = speedups(ways, feeds)
            cells = *map("{:.2f}×".format, ratios), f"{same:.1%}", f"{error:.4f}"
            print_row(name, f"{len(given)} lines" if given else "None", *cells)


def read(session, feed):
    """As an OCR program does: each frame's best character, and its probability."""
    (probabilities,) = session.run(None, feed)
    return probabilities.argmax(axis=2), probabilities.max(axis=2)


def body_alone(session, feed):
    return onnxruntime.InferenceSession.run(session, [session._features], feed)


def speedups(ways, feeds):
    """Over the first way. They take turns on each line, since the machine's speed drifts."""
    rng, seconds = np.random.default_rng(0), np.empty((N_ROUNDS, len(feeds), len(ways)))
    with threadpool_limits(1):
        for turn, line in np.ndindex(seconds.shape[:2]):
            for at in rng.permutation(len(ways)):
                seconds[turn, line, at] = timed(partial(ways[at], feeds[line]))[1]
    return np.median(seconds[..., :1] / seconds[..., 1:], axis=(0, 1))
