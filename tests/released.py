"""A newly made value of every public type, as each release saves and pickles it.

`python tests/released.py COMMIT` adds that release's folder. A folder is never rewritten.
"""

import contextlib
import io
import json
import pickle
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import indexes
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
from manyclass.cli.main import main
from manyclass.text import NgramEncoder, TextClassifier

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
    yield from screened_models()
    yield from confident_models()
    yield from command_line_models()


def screened_models():
    head, X = clustered(4096, 64, 4000, noise=0.3)
    head = mc.LinearHead(head.weights.astype(np.float16), head.bias)
    yield "no-rows", indexes.compressed(head, indexes.in_signs(head, None), None)
    yield "measured", mc.compress(head, X, proved=False)
    fast = mc.compress(head, X)
    gallery = mc.CentroidClassifier().fit(head.weights.astype(np.float32), range(4096))
    yield "default", fast.remove_classes([5]).add_classes(X[:3], None, [-1, -2, -3])
    yield "gallery", gallery.remove_classes([2]).partial_fit(X[:2], [7, 4096])


def confident_models():
    X, y = blobs(12, 6, 100, spread=1.5)
    yield "gallery-calibrated", mc.CentroidClassifier().fit(X, y)
    parents = {label: 100 + label % 3 for label in range(12)}
    yield "selective", mc.SelectiveClassifier(min_precision=0.8, parents=parents).fit(X, y)
    texts, labels = topics(4, 240)
    labels = [label for (label,) in labels]
    yield "selective-text", mc.SelectiveClassifier(TextClassifier(), 0.8).fit(texts, labels)
    encoders = [NgramEncoder(char_ngrams=None), NgramEncoder(word_ngrams=1)]
    yield "text-encoders", TextClassifier(encoders).fit(texts[:40], labels[:40])


def command_line_models():
    """The paths of files, which also hold columns and names."""
    folder, (texts, labels) = Path(tempfile.mkdtemp()), topics(4, 240)
    codes = pd.factorize(np.ravel(labels))[0] + 110
    pd.DataFrame({"title": texts, "town": "Leeds", "code": codes}).to_csv(
        folder / "t.csv", index=False
    )
    listed = [(f"0{code}", f"job {code}", f"kin {code % 2}") for code in range(110, 114)]
    pd.DataFrame(listed, columns=["code", "name", "parent"]).to_csv(folder / "c.csv", index=False)
    X, y = blobs(5, 4, 60)
    pd.DataFrame(X, columns=list("abcd")).assign(label=y).to_csv(folder / "x.csv", index=False)
    coded = "{0}/t.csv --text title town --label code --codes {0}/c.csv"
    for name, line in {
        "command-codes": coded,
        "command-codes-selective": coded + " --min-precision 0.8",
        "command-table": "{0}/x.csv",
        "command-table-selective": "{0}/x.csv --min-precision 0.8",
    }.items():
        with contextlib.suppress(SystemExit):
            main(["train", *line.format(folder).split(), "-o", str(folder / name)])
        yield name, folder / name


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
        "selective-report": models["selective"].report_,
        "evaluation": mc.evaluate(models["ova"], X, y),
        "functions": [getattr(mc, name) for name in mc.__all__],
    }


def torch_values():
    import torch
    from language_models import TEXTS, tokenizer

    from manyclass.integrations.decoding.hooks import Hook
    from manyclass.integrations.torch import FastLinear
    from manyclass.integrations.transformers import accelerate, stats

    head, X = decaying(300, 32, 600)
    linear = torch.nn.Linear(32, 300)
    linear.weight.data, linear.bias.data = torch.tensor(head.weights), torch.tensor(head.bias)
    linear.float()
    layer = FastLinear.calibrate(linear, torch.tensor(X), agreement=0.9, rank=16).eval()
    accelerate(model := stored.language_model(), tokenizer, TEXTS, top_k=50, rank=32, shortlist=300)
    # Our parts alone, since a pickle of transformers' own would age with that library.
    model.generate(torch.arange(3, 9)[None], max_new_tokens=2)
    pickler = pickle._Pickler(parts := io.BytesIO())
    pickler.persistent_id = lambda value: "model" if value is model else None
    hooks = {name: hook for name, hook in vars(model).items() if isinstance(hook, Hook)}
    pickler.dump({"lm_head": model.lm_head, **hooks})
    return {"layer": layer, "stats": stats(model), "parts": parts.getvalue()}


def with_parts(model, values):
    """Give a plain model our pickled parts, and return its `generate`."""
    if "parts" not in values:
        model.lm_head = values["lm_head"]
        return partial(values["generate"], model)
    unpickler = pickle._Unpickler(io.BytesIO(values["parts"]))
    unpickler.persistent_load = lambda _: model
    for name, part in unpickler.load().items():
        setattr(model, name, part)
    return model.generate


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
    generate = with_parts(model := stored.language_model(), values)
    before = stats(model).fast_steps
    tokens = generate(**prompt)
    n_fast = stats(model).fast_steps - before
    return [classes.tolist(), tokens.tolist(), n_fast, str(values["stats"].report.plan)]


def store(folder):
    import torch

    folder.mkdir(parents=True)
    models = dict(saved_models())
    for name, model in models.items():
        path = folder / f"{name}.safetensors"
        if isinstance(model, Path):
            models[name] = mc.load(shutil.copy(model, path))
        else:
            mc.save(model, path)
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
