"""`TextClassifier` with its defaults, beside napkinXC, Omikuji and fastText, on one thread."""

import gzip
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.evaluation.metrics import precision_at
from manyclass.runtime.labels import label_sets
from manyclass.text import TextClassifier

from .clock import micros, print_header, print_row, timed
from .features import WORDNET

FILES = {"esco": "esco_titles.tsv.gz", "tasks": "onet_tasks_dwa.tsv.gz"}


def run(store, names):
    """Names are workloads, `growth`, or peers to run in place of all."""
    peers = [name for name in names if name in METHODS] or list(METHODS)
    for name in [name for name in names if name not in METHODS] or FILES:
        if name == "growth":
            growth(store)
            continue
        task = Task(*read(store, name))
        print_header(name, "Precision at 1, 3, 5", "Training", "File", "A row, in a batch")
        for method in dict.fromkeys(["manyclass", *peers]):
            with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
                found, training, predicting = METHODS[method](task, Path(folder))
                files = [own for own in Path(folder).rglob("*") if own.is_file()]
                size = sum(own.stat().st_size for own in files if own.name != "rows")
            shares = (
                precision_at(k, np.array(found), label_sets(task.test_labels)) for k in (1, 3, 5)
            )
            print_row(
                method,
                ", ".join(f"{share * 100:.1f}" for share in shares),
                f"{training:.1f} s",
                f"{size / 1e6:.1f} MB",
                micros(predicting / len(found)),
            )


def read(store, name):
    """Return the texts, and each one's labels as numbers."""
    if name == "wordnet":  # a gloss, and its first hypernym
        lines = (line.partition(" | ") for line in WORDNET.read_text("latin-1").splitlines())
        pointers = (
            (head.replace("@i", "@").partition(" @ ")[2], gloss) for head, _, gloss in lines
        )
        rows = [(rest[:8], gloss.strip()) for rest, gloss in pointers if rest and gloss]
    else:
        with gzip.open(store.data / "occupations" / FILES[name], "rt", encoding="utf-8") as file:
            rows = [line.rstrip("\n").split("\t") for line in file][1:]
    numbers = {}
    labels = [[numbers.setdefault(own, len(numbers)) for own in row[0].split(",")] for row in rows]
    return [text for _, text in rows], labels


class Task:
    def __init__(self, texts, labels):
        self.test, self.test_labels = texts[3::7], labels[3::7]
        self.train, self.labels = (
            [row for at, row in enumerate(own) if at % 7 != 3] for own in (texts, labels)
        )
        self.y = self.labels if max(map(len, labels)) > 1 else np.ravel(self.labels)

    @cached_property
    def features(self):
        """Words, word pairs and character n-grams, for the peers. Making them is not timed."""
        options = {"sublinear_tf": True, "dtype": np.float32}
        encoder = make_union(
            TfidfVectorizer(ngram_range=(1, 2), **options),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, **options),
        )
        parts = encoder.fit_transform(self.train), encoder.transform(self.test)
        return [scipy.sparse.csr_matrix(normalize(X)).sorted_indices() for X in parts]


def manyclass(task, folder):
    model, training = timed(lambda: TextClassifier().fit(task.train, task.y))
    mc.save(model, folder / "model")
    predicting = min(timed(lambda: model.top_k(task.test, 5))[1] for _ in range(3))
    one = np.mean([timed(lambda: model.predict([text]))[1] for text in task.test])  # noqa: B023
    line = [sys.executable, "-m", "manyclass", "predict", folder / "model", "-"]
    options = {"input": task.test[0], "text": True, "check": True, "capture_output": True}
    start = min(timed(lambda: subprocess.run(line, **options))[1] for _ in range(3))
    print(
        f"One call on one text: {micros(one)}. The command on one line: {start:.2f} s.",
        file=sys.stderr,
    )
    return model.top_k(task.test, 5)[0], training, predicting


def napkinxc(task, folder):
    from napkinxc.models import PLT

    (X, test), model = task.features, PLT(str(folder / "model"), threads=1, seed=0)
    _, training = timed(lambda: model.fit(X, task.labels))
    model.predict(test[:1], top_k=1)  # which loads it
    found, predicting = timed(lambda: model.predict(test, top_k=5))
    return found, training, predicting


def omikuji(task, folder):
    from omikuji import Model

    def pairs(X):
        return [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X]

    X, test = task.features
    with (folder / "rows").open("w") as file:
        print(*X.shape, max(map(max, task.labels)) + 1, file=file)
        for labels, row in zip(task.labels, pairs(X), strict=True):
            print(",".join(map(str, labels)), *(f"{j}:{value:.4f}" for j, value in row), file=file)
    model, training = timed(lambda: Model.train_on_data(str(folder / "rows"), n_threads=1))
    model.save(str(folder / "model"))
    model.init_prediction_thread_pool(1)
    rows = pairs(test)
    found, predicting = timed(lambda: [model.predict(row, top_k=5) for row in rows])
    return [[label for label, _ in row] for row in found], training, predicting


def fasttext(task, folder):
    """With its hierarchical softmax: the full one takes minutes on esco, and hours on wordnet."""
    import fasttext

    order = np.random.default_rng(0).permutation(len(task.train))
    lines = (
        " ".join([*(f"__label__{own}" for own in task.labels[at]), task.train[at].lower()])
        for at in order
    )
    (folder / "rows").write_text("\n".join(lines), "utf-8")
    options = {
        "loss": "hs",
        "epoch": 50,
        "lr": 1.0,
        "wordNgrams": 2,
        "minn": 3,
        "maxn": 5,
        "bucket": 200_000,
    }
    model, training = timed(
        lambda: fasttext.train_supervised(str(folder / "rows"), thread=1, verbose=0, **options)
    )
    model.save_model(str(folder / "model"))
    found, predicting = timed(lambda: model.predict([text.lower() for text in task.test], 5)[0])
    found = [[*(int(own.removeprefix("__label__")) for own in row), *[-1] * 5][:5] for row in found]
    return found, training, predicting


METHODS = {method.__name__: method for method in (manyclass, napkinxc, omikuji, fasttext)}


def growth(store):
    """Each fit has a process of its own, so that its peak memory shows."""
    task = Task(*read(store, "wordnet"))
    texts, y = np.array(task.train, object), task.y
    some = np.random.default_rng(0).random(len(y)) < 0.1
    print_header("wordnet", "Rows", "Classes", "Training", "Peak memory")
    for name, rows, labels in (
        ("Whole", texts, y),
        ("A tenth of the rows", texts[some], y[some]),
        ("Classes merged in tens", texts, y // 10),
        ("A tenth of the classes, with their rows", texts[y % 10 == 0], y[y % 10 == 0]),
    ):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(_fit, rows, labels).result()
        print_row(
            name,
            f"{len(rows):,}",
            f"{len(set(labels)):,}",
            f"{seconds:.1f} s",
            f"{peak / 1e9:.2f} GB",
        )


def _fit(texts, y):
    with threadpool_limits(1):
        _, seconds = timed(lambda: TextClassifier().fit(texts, y))
    status = Path("/proc/self/status").read_text()
    return seconds, 1024 * int(status.partition("VmHWM:")[2].split()[0])
