"""A newly made value of every public type, as each release saves and pickles it.

`python tests/released.py COMMIT` adds that release's folder. A folder is never rewritten.
"""

import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import stored
from problems import bags, blobs, clustered, decaying
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from texts import topics

import manyclass as mc
from manyclass.classifiers import catalogue
from manyclass.text import TextClassifier

FOLDERS = sorted((stored.FOLDER / "releases").glob("*"))


def saved_models():
    """Yield a name and a model for each kind that `mc.save` takes."""
    head, X = clustered(1024, 32, 3000, noise=0.3)
    yield "compressed", (fast := mc.compress(head, X, rank=16))
    yield "edited", fast.remove_classes([5, 70]).add_classes(X[:3], None, [1, -1, -2], replace=True)
    head, X = decaying(200, 64, 1500)
    yield "head", head
    yield "exact", mc.compress(head.add_classes(X[:1], [-np.inf]), X, agreement=1.0)
    yield "int8", mc.compress(head, X, agreement=0.9, rank=16, precision="int8")
    yield "shortlist", mc.compress(head, X, rank=16, shortlist=10, batch_size=1)
    head, X, y = bags(24, 64, 900)
    yield "ranking", mc.compress(head, X, screen="ranking", rank=6, y=y, max_accuracy_loss=0.1)

    X, y = blobs(9, 6, 12)
    for method in catalogue.METHODS:
        yield method, catalogue.make(method, X).fit(X, y)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    yield "named", mc.ScoreDecompositionClassifier().fit(frame, y.astype(str)).remove_classes(["3"])
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    yield "frozen", mc.ScoreDecompositionClassifier(frozen).fit(X)
    for metric in ("cosine", "euclidean"):
        gallery = mc.CentroidClassifier(metric).fit(X[y < 8], y[y < 8]).remove_classes([2])
        yield metric, gallery.partial_fit(X[y == 8], y[y == 8])
    texts, labels = topics(4, 16, n_labels=2)
    yield "text", TextClassifier().fit(texts, [first for first, *_ in labels])
    yield "text-sets", TextClassifier().fit(texts, labels)


def other_values(models):
    """Return what only a pickle can hold."""
    X, y = blobs(9, 6, 12)
    guard = mc.Guard(models["compressed"], audit=1)
    guard.predict(stored.rows_for(models["compressed"]))
    trees = DecisionTreeClassifier(max_depth=2, random_state=0)
    return {
        "non-linear": mc.OneVsAllClassifier(estimator=trees).fit(X, y),
        "non-linear-pairs": mc.OneVsOneClassifier(estimator=trees).fit(X[y < 4], y[y < 4]),
        "unfitted": [mc.ScoreDecompositionClassifier(rank=3), TextClassifier(n_jobs=2)],
        "guard": guard,
        "guard-report": guard.report,
        "report": models["compressed"].report,
        "plan": models["compressed"].report.plan,
        "decomposition": mc.decompose(X, np.eye(9)[y], 2),
        "bounds": mc.error_bounds(models["ovo-vote"], X, y),
        "functions": [getattr(mc, name) for name in mc.__all__],
    }


def torch_values():
    import torch
    from language_models import TEXTS, tokenizer

    from manyclass.integrations.torch import FastLinear
    from manyclass.integrations.transformers import accelerate, stats

    head, X = decaying(300, 32, 600)
    linear = torch.nn.Linear(32, 300)
    linear.weight.data, linear.bias.data = torch.tensor(head.weights), torch.tensor(head.bias)
    linear.float()
    layer = FastLinear.calibrate(linear, torch.tensor(X), agreement=0.9, rank=16).eval()
    accelerate(model := stored.language_model(), tokenizer, TEXTS, top_k=50, rank=32, shortlist=300)
    # Our parts alone, since a pickle of transformers' own would age with that library.
    parts = {"lm_head": model.lm_head, "generate": model.generate.func}
    return {"layer": layer, "stats": stats(model), **parts}


def answers(value):
    """Plain values that stand for what this one does."""
    if isinstance(value, list):
        return [getattr(item, "__name__", None) or repr(item) for item in value]
    if isinstance(value, mc.Guard):
        return value.predict(stored.rows_for(value._fast)).tolist()
    if hasattr(value, "top_k"):
        return stored.answers(value)
    if hasattr(value, "to_dict"):
        return json.loads(json.dumps(value.to_dict()))
    if hasattr(value, "eigenvalues"):
        return value.eigenvalues.tolist()
    return str(value)


def torch_answers(values):
    import torch

    from manyclass.integrations.transformers import stats

    rows = torch.tensor(stored.rows_for(values["layer"].compressed)).float()
    with torch.no_grad():
        classes = values["layer"].topk(rows)[1]
    prompt = {"input_ids": torch.arange(3, 9)[None], "max_new_tokens": 8, "do_sample": False}
    (model := stored.language_model()).lm_head = values["lm_head"]
    before = stats(model).fast_steps
    tokens = values["generate"](model, **prompt)
    n_fast = stats(model).fast_steps - before
    return [classes.tolist(), tokens.tolist(), n_fast, str(values["stats"].report.plan)]


def store(folder):
    import torch

    folder.mkdir(parents=True)
    models = dict(saved_models())
    for name, model in models.items():
        mc.save(model, folder / f"{name}.safetensors")
    values = models | {f"pickled-{name}": value for name, value in other_values(models).items()}
    recorded = {name: answers(value) for name, value in values.items()}
    (folder / "values.pickle").write_bytes(pickle.dumps(values))
    # These are the kinds that take a mock or a model hub to make.
    loaded = {path.stem: mc.load(path) for path in stored.FOLDER.glob("format-2/*.safetensors")}
    large = ("exact", "edited-int8", "routed", "routed-added")
    joblib.dump({n: m for n, m in loaded.items() if n not in large}, folder / "loaded.joblib", 3)
    recorded["torch"] = torch_answers(layers := torch_values())
    torch.save(layers, folder / "torch.pt")
    (folder / "answers.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    store(Path(stored.FOLDER, "releases", sys.argv[1]))
