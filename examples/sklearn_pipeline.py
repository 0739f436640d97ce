"""Correct misspelt names among the thousands that Python's own library defines."""

import importlib
import string

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import manyclass as mc

MODULES = ["os", "socket", "errno", "signal", "math", "typing", "ast", "inspect", "builtins"]
names = sorted({name.lower() for m in MODULES for name in dir(importlib.import_module(m))})
names = np.array([name for name in names if len(name) > 5])
rng = np.random.default_rng(0)


def misspelt(name):
    at = rng.integers(len(name))
    return name[:at] + rng.choice([*string.ascii_lowercase, ""]) + name[at + 1 :]


model = make_pipeline(
    TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=3),
    mc.ScoreDecompositionClassifier(agreement=0.99, n_jobs=-1),
)
y = names.repeat(10)
model.fit(list(map(misspelt, y)), y)

print(model[-1].report_)
print(f"{len(names):,} names, accuracy {model.score(list(map(misspelt, names)), names):.1%}")
print("gethostbynmae ->", model.predict(["gethostbynmae"])[0])
