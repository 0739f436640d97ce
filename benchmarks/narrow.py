"""The two workloads of few features: an OCR model's last layer, and a recommender's factors."""

import gzip
from importlib.metadata import distribution

import numpy as np
import scipy.sparse
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from .features import CALIBRATION_ROWS, DRIFTED_ROWS, FONTS, TEST_ROWS, drifted_texts, wikitext

MODEL = "rapidocr", "rapidocr/models/PP-OCRv6_rec_small.onnx"
LINE_HEIGHT, LINE_LENGTH = 48, 24
ALS = {"factors": 64, "regularization": 0.05, "alpha": 20, "iterations": 8, "random_state": 0}


def ocr(data):
    """PP-OCRv6's last layer, and its input at each frame of printed English and Chinese lines."""
    import onnx
    import onnxruntime

    model = onnx.load(distribution(MODEL[0]).locate_file(MODEL[1]))
    product = [node for node in model.graph.node if node.op_type == "MatMul"][-1]
    (addition,) = (node for node in model.graph.node if product.output[0] in node.input)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    weights, bias = (onnx.numpy_helper.to_array(tensors[n.input[1]]) for n in (product, addition))
    model.graph.output.append(onnx.ValueInfoProto(name=product.input[0]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    texts, rng = drifted_texts(data), np.random.default_rng(0)

    def frames(sources, n_rows, face="NotoSansCJK-Regular.ttc", blur=0):
        font, rows = ImageFont.truetype(next(FONTS.rglob(face)), 32), []
        while sum(map(len, rows)) < n_rows:
            start = rng.integers(len(text := sources[len(rows) % len(sources)]) - LINE_LENGTH)
            line = printed(" ".join(text[start : start + LINE_LENGTH].split()), font, blur)
            rows.append(session.run([product.input[0]], {"x": line})[0][0])
        return np.concatenate(rows)[:n_rows]

    chinese = texts["Chinese"][: (half := len(texts["Chinese"]) // 2)], texts["Chinese"][half:]
    unseen = [wikitext(data, "test"), chinese[1]]
    return {
        "weights": np.ascontiguousarray(weights.T),
        "bias": bias,
        "calibration": frames([wikitext(data, "valid"), chinese[0]], CALIBRATION_ROWS),
        "test": frames(unseen, TEST_ROWS),
        "drifted Russian": frames([texts["Russian"]], DRIFTED_ROWS),
        "drifted Python": frames([texts["Python"]], DRIFTED_ROWS),
        "drifted blurred brush script": frames(unseen, DRIFTED_ROWS, "ukai.ttc", blur=2),
    }


def printed(text, font, blur):
    image = Image.new("RGB", (int(font.getlength(text)) + LINE_HEIGHT, LINE_HEIGHT), "white")
    ImageDraw.Draw(image).text((8, LINE_HEIGHT // 2), text, "black", font, "lm")
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(blur)), np.float32)
    return pixels.transpose(2, 0, 1)[None] / 127.5 - 1


def books(data):
    """Factors of books and of readers, by alternating least squares, and what each has read."""
    from implicit.als import AlternatingLeastSquares

    with gzip.open(data / "amazon-book.txt.gz", "rt") as lines:
        shelves = [np.array(line.split()[1:], np.int32) for line in lines]
    starts = np.cumsum([0, *map(len, shelves)], dtype=np.int32)
    seen = scipy.sparse.csr_matrix((np.ones(starts[-1], np.float32), np.hstack(shelves), starts))
    model = AlternatingLeastSquares(**ALS, use_gpu=False)
    model.fit(seen, show_progress=False)
    readers = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(starts)))
    calibration, test = readers[:CALIBRATION_ROWS], readers[-TEST_ROWS:]
    return {
        "weights": model.item_factors,
        "calibration": model.user_factors[calibration],
        "test": model.user_factors[test],
        "seen": seen[test],
    }
