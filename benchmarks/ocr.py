"""Whole OCR models in ONNX Runtime, beside the same with our session."""

from importlib.metadata import distribution

import numpy as np
import onnxruntime
from PIL import ImageFont

from manyclass.integrations.onnx import accelerate

from .clock import print_header, print_row, race
from .features import FONTS, drifted_texts, wikitext
from .narrow import LINE_LENGTH, MODEL, printed

MODELS = {
    "PP-OCRv6": MODEL,
    "PP-OCRv4": ("rapidocr-onnxruntime", "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"),
}
N_LINES, N_TIMED = 60, 4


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
    print_header("Model", "Calibration", "run", "top_k", "Same text", "Error of a confidence")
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
            )
            timed = feeds[:: len(feeds) // N_TIMED]
            turns = [race([(each(way, timed), [np.empty(1)]) for way in ways], 0) for _ in range(3)]
            ratios = np.median([turn[0] / turn[1:] for turn in turns], axis=0)
            cells = *map("{:.2f}×".format, ratios), f"{same:.1%}", f"{error:.4f}"
            print_row(name, f"{len(given)} lines" if given else "None", *cells)


def read(session, feed):
    """As an OCR program does: each frame's best character, and its probability."""
    (probabilities,) = session.run(None, feed)
    return probabilities.argmax(axis=2), probabilities.max(axis=2)


def each(way, feeds):
    return lambda _: list(map(way, feeds))
