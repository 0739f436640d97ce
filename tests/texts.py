"""Seeded texts: each class has a few made-up words of its own, among common ones."""

import numpy as np


def topics(n_classes, n_rows, seed=0, n_labels=1):
    """Return texts, and each one's list of labels."""
    rng = np.random.default_rng(seed)
    words = [
        "".join(rng.choice(list("abcdefghijklmnop"), rng.integers(4, 9)))
        for _ in range(3 * n_classes + 40)
    ]
    texts, labels = [], []
    for row in range(n_rows):
        own = {row % n_classes, *rng.integers(n_classes, size=rng.integers(n_labels)).tolist()}
        chosen = [3 * c + at for c in sorted(own) for at in rng.permutation(3)[:2]]
        chosen += list(rng.integers(3 * n_classes, len(words), 3))
        texts.append(" ".join(words[at] for at in rng.permutation(chosen)))
        labels.append([f"topic {c}" for c in sorted(own)])
    return texts, labels
