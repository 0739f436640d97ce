"""A small model of each kind. `python tests/stored.py` saves those not yet stored.

A stored file is never rewritten: every later release must open it.
"""

import json
from pathlib import Path

import numpy as np
from drawings import drawing
from problems import blobs, decaying, documents
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.classifiers import catalogue
from manyclass.persistence.file import FORMAT_VERSION
from manyclass.vision import BackboneEncoder, SiftLlcEncoder

FOLDER = Path(__file__).parent / "persistence"


def inputs_for(model):
    """Rows that depend on no random generator, whose streams may change."""
    if hasattr(model, "steps"):
        y, x = np.indices((48, 48))
        return [np.abs(x * slope - y + 9) < 2 for slope in (0.2, 0.7, 1.5)]
    n_features = getattr(model, "n_features", None) or model.n_features_in_
    return 3 * np.sin(np.arange(6 * n_features) ** 2).reshape(6, -1)


def answers(model):
    if isinstance(model, BackboneEncoder):
        return {"labels": [model.source_, model.revision_], "scores": []}
    X = inputs_for(model)
    labels, scores = (
        model[-1].top_k(model[0].transform(X), 2) if hasattr(model, "steps") else model.top_k(X, 2)
    )
    return {"labels": labels.tolist(), "scores": scores.tolist()}


def models():
    head, X = decaying(60, 24, 500)
    yield "head", head
    yield "shortlist", mc.compress(head, X, rank=8, shortlist=20)
    yield "unverified", mc.compress(head, X, rank=8, shortlist=0)
    yield "exact", mc.compress(*decaying(600, 32, 100), agreement=1.0)
    yield "routed", mc.compress(*decaying(2048, 24, 3000, decay=0.6), agreement=0.9)
    X, y = blobs(9, 6, 12)
    for method in catalogue.METHODS:
        yield method, catalogue.make(method, X).fit(X, np.char.add("class ", y.astype(str)))
    yield "code-verified", mc.OutputCodeClassifier(n_bits=6, shortlist=3).fit(X, y)
    yield "sparse", mc.OneVsAllClassifier().fit(*documents(5, 40, 6))
    images = [drawing(shape, seed) for shape in range(3) for seed in range(3)]
    pipeline = make_pipeline(SiftLlcEncoder(16), mc.ScoreDecompositionClassifier())
    yield "sift-llc", pipeline.fit(images, np.arange(9) // 3)
    backbone = BackboneEncoder()
    backbone.source_, backbone.revision_ = backbone.model, "main"
    yield "backbone", backbone


if __name__ == "__main__":
    (folder := FOLDER / f"format-{FORMAT_VERSION}").mkdir(exist_ok=True)
    for name, model in models():
        if not (path := folder / f"{name}.safetensors").exists():
            mc.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
