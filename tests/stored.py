"""A small model of each kind, and the answers that it gave in the release that first stored it.

`python tests/stored.py` saves what the newest format lacks. Once released, a stored file is never
rewritten: every later release must open it.
"""

import json
from pathlib import Path
from unittest import mock

import indexes
import numpy as np
import scipy.sparse
from ml_dtypes import bfloat16
from problems import bags, decaying
from texts import topics

import manyclass as mc
from manyclass.format.file import FORMAT_VERSION
from manyclass.heads.compressed import index_of, weights_of, without_head
from manyclass.heads.linear import with_link
from manyclass.index.links import Calibration, Link
from manyclass.index.screen.stages import Margin
from manyclass.index.two_blocks import TwoBlockWeights
from manyclass.text import EmbeddingEncoder, NgramEncoder, TextClassifier
from manyclass.text.defaults import rounded
from manyclass.text.embeddings import Embedder
from manyclass.vision import BackboneEncoder

FOLDER = Path(__file__).parent / "format" / "stored"
DECODING_HEAD = FOLDER / "format-2" / "decoding.head"
TEXTS = ["Stra\u00dfe 12, 12 and 12", "\u6771\u4eac c++", "a"]
FILES = sorted(FOLDER.glob("format-*/*.safetensors"))


def new_models():
    """Yield a name and a model for each kind that no earlier format could hold."""
    head, X, y = bags(24, 64, 900)
    ranking = {"screen": "ranking", "rank": 6, "y": y}
    with mock.patch("manyclass.screens.ranking.tables._MAX_FLOAT_VALUES", 0):
        yield "ranking", mc.compress(head, X, max_accuracy_loss=0.1, **ranking)
    yield "headless", without_head(mc.compress(head, X, shortlist=0, **ranking))

    head, X = decaying(64, 48, 400, decay=0.97)
    yield "exact-4-bits", indexes.compressed(head, indexes.exact(head, X, bits=4), X)
    wide, rows = decaying(130, 64, 400, decay=0.97)
    index = indexes.in_signs(wide, rows)
    yield "signs", indexes.compressed(wide, index, rows).add_classes(rows[:2] / 4)
    sieved = indexes.compressed(wide, indexes.in_signs(wide, rows), rows).remove_classes([4])
    yield "sieved", sieved.add_classes(rows[:2] / 4)
    for dtype in (np.float16, bfloat16):
        yield dtype.__name__, mc.LinearHead(head.weights.astype(dtype), head.bias)
    head, X = decaying(400, 48, 2000)
    yield "int8", (small := mc.compress(head, X, agreement=0.95, rank=16, precision="int8"))
    yield "fine-int8", small
    yield "edited-int8", small.remove_classes([3]).add_classes(X[:2], [0, -np.inf])
    index = indexes.projected(head, X, 16, Margin(3.0), refined=True)
    fast = indexes.compressed(head, index, X).remove_classes(range(0, 400, 7))
    yield "edited", fast.add_classes(X[:3] / 4, None, [1, 400, 401], replace=True)
    yield "edited-rigorously", fast.add_classes(X[:3] / 4)
    yield "request", mc.compress(mc.LinearHead(head.weights[:9]), batch_size=1)
    yield "background", mc.OneVsAllClassifier().fit(X[:20], np.arange(20) % 9)
    yield "metric", mc.DiscriminantClassifier("lda").fit(X[:20, :6], np.arange(20) % 4)
    yield "remainders", mc.CentroidClassifier("euclidean").fit(X[:9] + np.float64(99), range(9))
    yield "centroid", mc.CentroidClassifier("euclidean").fit(X[:40], np.arange(40) % 9)

    texts, labels = topics(6, 60, n_labels=2)
    sparse = scipy.sparse.csr_array(head.weights[:40] * (np.abs(head.weights[:40]) > 0.4))
    yield "sparse-weights", mc.LinearHead(sparse, head.bias[:40], link="sigmoid")
    yield "sparse-screened", mc.compress(mc.LinearHead(sparse), X, rank=16, shortlist=8)
    yield "multi-label", mc.OneVsAllClassifier(prune=0.01).fit(X[:60], labels)
    text = TextClassifier(estimator=mc.OneVsAllClassifier(prune="auto")).fit(
        [*texts, *TEXTS], [*labels, *labels[:3]]
    )
    text.model_ = rounded(text.model_)
    yield "text-whole-words", text
    codes = {f"topic {c}": text for c, text in enumerate(texts[:6])}
    yield "joined", TextClassifier([NgramEncoder(char_ngrams=None)]).fit([], [], descriptions=codes)
    dense = index_of(mc.LinearHead(head.weights[:40]))
    yield "two-blocks", mc.LinearHead(TwoBlockWeights(weights_of(mc.LinearHead(sparse)), dense))
    small = with_link(
        mc.LinearHead(head.weights[:40]), Link("softmax", 2, Calibration(-1, 0.1, 1, 1))
    )
    yield "calibrated", small
    y = small.predict(X + np.roll(X, 1, axis=0) / 2)
    yield (
        "selective",
        mc.SelectiveClassifier(small, 0.8, {c: 100 + c % 3 for c in range(40)}).fit(X, y),
    )
    titles, codes = topics(4, 12)
    titles, codes = (
        [*titles * 9, *TEXTS[:1] * 9],
        [*np.ravel(codes * 9), *["topic 0", "topic 1"] * 4, "topic 0"],
    )
    yield "known-texts", mc.SelectiveClassifier(TextClassifier(), 0.8).fit(titles, codes)
    X = np.tile(rows_for(small)[:20], (6, 1))
    yield "known-rows", mc.SelectiveClassifier(small, 0.8).fit(X, small.predict(X))
    (sentences := EmbeddingEncoder()).coder_ = Embedder("a/model", "0" * 40, 64, None)
    yield "sentence-transformer", sentences


def language_model():
    """Its head has the same bits everywhere."""
    import language_models
    import torch

    model = language_models.causal()
    values = np.arange(model.lm_head.weight.numel()) ** 2 * 7919 % 100_003 - 50_001
    model.lm_head.weight.data = torch.tensor(values / 2**16).float().view_as(model.lm_head.weight)
    return model


def store_decoding_head():
    from language_models import TEXTS, tokenizer

    from manyclass.integrations.transformers import accelerate, save_head

    accelerate(model := language_model(), tokenizer, TEXTS, top_k=50, rank=32, shortlist=300)
    save_head(model, DECODING_HEAD)


def rows_for(model):
    """Rows that are the same bits everywhere: random streams and sines may change."""
    n_features = getattr(model, "n_features", None) or model.n_features_in_
    return (np.arange(24 * n_features) ** 2 * 7919 % 1009 - 504).reshape(24, -1) / 256


def answers(model):
    if isinstance(model, BackboneEncoder):
        return {"source": [model.source_, model.revision_]}
    if isinstance(model, EmbeddingEncoder):
        return {"source": [model.coder_.source, model.coder_.revision]}
    if isinstance(model, mc.SelectiveClassifier):
        is_text = isinstance(model.estimator_, TextClassifier)
        X = [*TEXTS, *topics(4, 12)[0]] if is_text else rows_for(model.estimator_)
        return {
            "answers": model.predict(X, unknown="?" if is_text else -1).tolist(),
            "chances": model.top_k(X, 1, True)[1].round(4).tolist(),
        }
    if isinstance(model, TextClassifier):
        model, X = model.model_, model.encoder_.transform(TEXTS)
    elif hasattr(model, "steps"):
        y, x = np.indices((48, 48))
        lines = [np.abs(x * slope - y + 9) < 2 for slope in (0.2, 0.7, 1.5)]
        model, X = model[-1], model[0].transform(lines)
    else:
        X = rows_for(model)
    labels, scores = model.top_k(X, 2)
    found = {"labels": labels.astype(str).tolist(), "scores": scores.tolist()}
    found["dot_products"] = model.dot_products(X)
    if getattr(model, "link", hasattr(model, "predict_proba")):
        found["probabilities"] = model.top_k(X, 2, True)[1].tolist()
    if isinstance(model, mc.CompressedHead):
        found["sparse_scores"] = model.top_k(scipy.sparse.csr_array(X), 2)[1].tolist()
        found["estimates"] = model.estimate_scores(X[:2])[:, -8:].tolist()
        found["report"] = json.loads(json.dumps(model.report.to_dict()))
    return found


def recorded_answers(name):
    return json.loads((FOLDER / "answers" / f"{name}.json").read_text())


def store(name, model):
    if not (path := FOLDER / f"format-{FORMAT_VERSION}" / f"{name}.safetensors").exists():
        path.parent.mkdir(exist_ok=True)
        mc.save(model, path)
    if not (record := FOLDER / "answers" / f"{name}.json").exists():
        record.write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    for name, model in [*((path.stem, mc.load(path)) for path in FILES), *new_models()]:
        store(name, model)
    if not DECODING_HEAD.exists():
        store_decoding_head()
