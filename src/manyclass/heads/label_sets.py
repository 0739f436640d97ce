"""Every label of a row that reaches a threshold."""

from typing import Any

import numpy as np

from ..runtime.labels import indices_among
from ..runtime.rows import Array, Rows
from .base import Head

AS_LISTS = "lists"
AS_SPARSE = "sparse"  # any other form is a dense matrix's type
_FIRST_DEPTH = 8
_GROWTH = 4


def passing(
    head: Head, X: Rows, n_jobs: int | None, min_score: Any = None, **filters: Any
) -> tuple[Array, Array]:
    """Return each row's best labels, and which of them reach `min_score`, by default 0."""
    least, k = 0 if min_score is None else min_score, _FIRST_DEPTH
    while True:
        limits = {"min_score": least, "unknown": head.classes[0], **filters}
        labels, scores = head.top_k(X, k, False, n_jobs, **limits)
        if scores.shape[1] < k or (scores[:, -1] == -np.inf).all():
            return labels, scores > -np.inf
        k *= _GROWTH


def in_form(form: str, labels: Array, passes: Array, classes: Array) -> Any:
    """Return what `passing` found in the form that the training labels had."""
    if form == AS_LISTS:
        return [row[kept].tolist() for row, kept in zip(labels, passes, strict=True)]
    import scipy.sparse

    places = np.nonzero(passes)[0], indices_among(classes, labels[passes])
    matrix = scipy.sparse.csr_array(
        (np.ones(len(places[0]), int), places), (len(labels), len(classes))
    )
    return matrix if form == AS_SPARSE else matrix.toarray().astype(form)
