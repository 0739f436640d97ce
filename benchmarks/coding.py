"""Coding text: true probabilities, a certified precision, two encoders, a code list, the server."""

import gzip
import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import manyclass as mc
from manyclass.runtime.caches import remembering
from manyclass.text import EmbeddingEncoder, NgramEncoder, TextClassifier

from .clock import micros, print_header, print_row, timed
from .text import WORDNET

BOTH = [NgramEncoder(), EmbeddingEncoder()]


def run(store, names):
    with remembering():  # so that no time below is the sentence model's
        for name in names or (
            "probabilities",
            "precision",
            "traffic",
            "seeds",
            "code_list",
            "growth",
            "server",
        ):
            globals()[name](store)


def split(rows):
    """Return training texts and labels, and then the test's: every seventh from the fourth."""
    parts = [row for at, row in enumerate(rows) if at % 7 != 3], rows[3::7]
    return [np.array(column, object) for part in parts for column in zip(*part, strict=True)]


def among(labels, some):
    return np.array(list(map(set(some).__contains__, labels)))


def esco(store):
    """Without the titles that are listed more than once."""
    with gzip.open(
        store.data / "occupations" / "esco_titles.tsv.gz", "rt", encoding="utf-8"
    ) as file:
        rows = [line.rstrip("\n").split("\t")[::-1] for line in file][1:]
    counts = Counter(text.casefold() for text, _ in rows)
    return split([row for row in rows if counts[row[0].casefold()] == 1])


def clinc150(store):
    parts = json.loads((store.data / "clinc150" / "data_full.json").read_text("utf-8"))
    return [column for name in ("train", "test") for column in np.array(parts[name], object).T]


def wordnet():
    """Also return each class's lexicographer file."""
    lines = [line.partition(" | ") for line in WORDNET.read_text("latin-1").splitlines()]
    rows = [
        (gloss.strip(), head.replace("@i", "@").partition(" @ ")[2][:8]) for head, _, gloss in lines
    ]
    return split(list(filter(all, rows))), {head[:8]: f"file {head[9:11]}" for head, _, _ in lines}


def probabilities(store):
    titles, queries, drawings = esco(store), clinc150(store), store.arrays("omniglot")
    EmbeddingEncoder().fit_transform([*titles[0], *titles[2], *queries[0], *queries[2]])
    print_header("Data", "Model", "Accuracy", "Calibration error", "Training")
    for name, kind, model, (X, y, *test) in (
        ("esco", "N-grams", TextClassifier(), titles),
        ("esco", "MiniLM", TextClassifier(EmbeddingEncoder()), titles),
        ("esco", "Both", TextClassifier(BOTH), titles),
        ("clinc150", "N-grams", TextClassifier(), queries),
        ("clinc150", "Both", TextClassifier(BOTH), queries),
        ("wordnet", "N-grams", TextClassifier(), wordnet()[0]),
        (
            "omniglot",
            "The default",
            mc.ScoreDecompositionClassifier(),
            map(drawings.get, ("X_train", "y_train", "test", "y_test")),
        ),
    ):
        seconds = timed(lambda: model.fit(X, y))[1]  # noqa: B023
        result = mc.evaluate(model, *test)
        print_row(
            name,
            kind,
            f"{result.accuracy:.1%}",
            f"{result.calibration_error:.3f}",
            f"{seconds:.1f} s",
        )


def precision(store):
    titles, (glosses, files) = esco(store), wordnet()
    print_header("Data", "Asked", "Answered", "Right", "With a class", "Right")
    for name, encoder, asked, parents, (X, y, test, truth) in (
        ("esco, n-grams", None, 0.95, {}, titles),
        ("esco, both", BOTH, 0.95, {}, titles),
        ("wordnet", None, 0.9, files, glosses),
    ):
        sure = mc.SelectiveClassifier(TextClassifier(encoder), asked, parents).fit(X, y)
        answers = sure.predict(test, unknown="?")
        is_right = (answers == truth) | (answers == np.array(list(map(parents.get, truth))))
        parts = answers != "?", among(answers, y)
        shares = (share for part in parts for share in (part.mean(), is_right[part].mean()))
        print_row(name, f"{asked:.0%}", *map("{:.1%}".format, shares))


def traffic(store, n_rows=30_000, asked=0.95):
    """Titles recur by Zipf's law, and 2% of the rows get a code at random."""
    X, y, *others = esco(store)
    order = (rng := np.random.default_rng(0)).permutation(len(y) + len(others[1]))
    titles, codes = np.append(X, others[0])[order], np.append(y, others[1])[order]
    shares = 1 / np.arange(1, len(titles) + 1)

    def draw():
        rows = rng.choice(len(titles), n_rows, p=shares / shares.sum())
        is_miscoded = rng.random(n_rows) < 0.02
        return titles[rows], np.where(is_miscoded, rng.choice(np.unique(y), n_rows), codes[rows])

    (X, y), (test, truth) = draw(), draw()
    sure = mc.SelectiveClassifier(TextClassifier(), asked).fit(X, y)
    models = sure, TextClassifier().fit(X, y)
    print_header("Fresh rows", "Share", "Accepted", "Right", "Calibration error", "Plain model's")
    for name, rows in (("All", np.ones(n_rows, bool)), ("Of unseen titles", ~among(test, X))):
        found, plain = (mc.evaluate(m, test[rows], truth[rows]) for m in models)
        print_row(
            name,
            *(f"{share:.1%}" for share in (rows.mean(), found.coverage)),
            f"{found.precision:.1%}" if found.coverage else "",
            *(f"{result.calibration_error:.3f}" for result in (found, plain)),
        )


def seeds(store, n_seeds=100, n_rows=1000):
    """Each seed draws rows of 40 intents to fit on, and is judged on all the others."""
    parts = clinc150(store)
    X, y = np.concatenate(parts[::2]), np.concatenate(parts[1::2])
    kept, found = among(y, np.unique(y)[:40]), []
    X, y = X[kept], y[kept]
    for seed in range(n_seeds):
        drawn, others = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
        with warnings.catch_warnings(action="ignore"):
            sure = mc.SelectiveClassifier(TextClassifier(), 0.95, random_state=seed).fit(
                X[drawn], y[drawn]
            )
        result = mc.evaluate(sure, X[others], y[others])
        found.append((result.precision or 1, result.coverage))
    precisions, coverages = np.transpose(found)
    print(
        f"\n{n_seeds} fits for 95% on {n_rows:,} rows: {np.sum(precisions < 0.95)} fell short. "
        f"The median accepts {np.median(coverages):.1%}, with {np.median(precisions):.1%} right."
    )


def code_list(store):
    """Each code's first title is its description, and every fourth code has no example."""
    X, y, test, truth = esco(store)
    names = dict(zip(y[::-1], X[::-1], strict=True))
    kept, is_new = ~among(y, gone := sorted(names)[::4]), among(truth, gone)
    print_header("esco", "Codes with no example", "The others", "The others, with no list")
    for name, encoder in (("N-grams", None), ("Both", BOTH)):
        models = (
            TextClassifier(encoder).fit(X[kept], y[kept], descriptions=d) for d in (names, None)
        )
        listed, plain = (model.predict(test) == truth for model in models)
        print_row(
            name,
            *(f"{part.mean():.1%}" for part in (listed[is_new], listed[~is_new], plain[~is_new])),
        )


def growth(store):
    """Each fit has a process of its own, so that its peak memory shows."""
    X, y = wordnet()[0][:2]
    names = dict(zip(y[::-1], X[::-1], strict=True))
    print_header("Codes, with three examples or fewer", "Training", "Peak memory")
    places = Counter()
    is_early = np.array([places.update([code]) or places[code] <= 3 for code in y])
    for codes in (list(names)[::10], list(names)):
        rows = is_early & among(y, codes)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(
                _fit, X[rows], y[rows], {c: names[c] for c in codes}
            ).result()
        print_row(f"{len(codes):,}", f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB")


def _fit(X, y, descriptions):
    seconds = timed(lambda: TextClassifier().fit(X, y, descriptions=descriptions))[1]
    return seconds, 1024 * int(
        Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    )


def server(store):
    X, y, test, _ = esco(store)
    with tempfile.TemporaryDirectory() as folder:
        mc.save(TextClassifier().fit(X, y), model := Path(folder, "model"))
        line = [sys.executable, "-m", "manyclass", "serve", model, "--port", "0"]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
            connection = HTTPConnection(process.stderr.readline().strip().rpartition("/")[2])

            def ask(text):
                body = json.dumps({"texts": [text]}).encode()
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                return connection.getresponse().read()

            seconds = [timed(lambda: ask(text))[1] for text in test[:2000]]  # noqa: B023
            process.terminate()
    print(
        "\nOne title over HTTP: median {}, p99 {}".format(
            *map(micros, np.quantile(seconds, [0.5, 0.99]))
        )
    )
