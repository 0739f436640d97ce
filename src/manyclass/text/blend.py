"""One head from several encoders, or from a code list: the sum of a head for each encoder."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import clone

from ..classifiers.linear_models import head_of
from ..heads.compressed import index_of
from ..heads.linear import LinearHead, with_link
from ..heads.promise import Request
from ..index.two_blocks import TwoBlockWeights
from ..index.weights.dense import Float32Weights
from ..index.weights.sparse import SparseWeights
from ..runtime.rows import Array, Rows, is_sparse, to_dense, to_float32
from ..tuning.compress import calibrate
from ..tuning.rows.sample import Sample
from .corpus import Corpus
from .defaults import default_estimator
from .encoders import JoinedEncoder
from .joined import JoinedCoders, unit_rows
from .mixing import Mix, learned_mix, tuning_set_for, usual_mix

_RANGE_ROWS = 3000  # to balance the dense block's screen by
_FAR_BEHIND = -1e4  # a class that a head has never met


class _Part(NamedTuple):
    """One encoder's head."""

    weights: Rows
    bias: Array
    is_cosine: bool


def blended(
    encoders: list[Any], estimator: Any, corpus: Corpus, n_jobs: int | None
) -> tuple[Any, Any, Mix]:
    """Return the fitted encoder, the head of its rows, and how its parts were mixed."""
    encoder = JoinedEncoder(encoders).fit(corpus.texts)
    blocks = _blocks(encoder.coder_, corpus.texts, n_jobs)
    parts = [_part(X, corpus, estimator, n_jobs) for X in blocks]
    mix = usual_mix(np.array([part.is_cosine for part in parts]), corpus)
    if tuning := tuning_set_for(corpus, np.random.default_rng(0)):
        is_kept = ~corpus.is_example | (np.diff(corpus.members[:, tuning.hidden_codes].indptr) == 0)
        is_kept[tuning.rows] = False
        rest = corpus.take(np.flatnonzero(is_kept))
        coder = JoinedEncoder(encoders).fit(rest.texts).coder_
        early = (_part(X, rest, estimator, n_jobs) for X in _blocks(coder, rest.texts, n_jobs))
        pairs = zip(early, _blocks(coder, corpus.texts[tuning.rows], n_jobs), strict=True)
        scores = [to_dense(X @ part.weights.T) + to_float32(part.bias) for part, X in pairs]
        mix = learned_mix(mix, scores, corpus, tuning, rest.sizes())
    return encoder, _summed(parts, mix, corpus, blocks, n_jobs), mix


def _blocks(coder: JoinedCoders, texts: Array, n_jobs: int | None) -> list[Rows]:
    ngrams = (own.encode(texts.tolist(), n_jobs).to_scipy() for own in coder.vocabularies)
    return [*ngrams, *(unit_rows(own.encode(texts.tolist())) for own in coder.embedders)]


def _part(X: Rows, corpus: Corpus, estimator: Any, n_jobs: int | None) -> _Part:
    """By default, embeddings score by their cosine to a class's mean, which needs one text."""
    n_classes = len(corpus.classes)
    if estimator is None and not is_sparse(X):
        sums = corpus.members.T.multiply(corpus.weight).astype(np.float32) @ X
        return _Part(unit_rows(sums), np.zeros(n_classes), True)
    model = default_estimator(X, corpus.y) if estimator is None else clone(estimator)
    if getattr(model, "n_jobs", 1) is None:
        model.set_params(n_jobs=n_jobs)
    if isinstance(by_label := getattr(model, "class_weight", None), dict):
        labels = enumerate(corpus.classes.tolist())
        model.class_weight = {number: by_label.get(label, 1) for number, label in labels}
    weighting = {} if np.all(corpus.weight == 1) else {"sample_weight": corpus.weight}
    head = head_of(model.fit(X, corpus.y, **weighting))
    places = np.ones(head.n_classes, np.float32), head.classes, np.arange(head.n_classes + 1)
    spread, bias = (
        scipy.sparse.csc_array(places, (n_classes, head.n_classes)),
        np.full(n_classes, _FAR_BEHIND),
    )
    bias[head.classes] = head.bias
    return _Part(spread @ head.weights, bias, False)


def _summed(
    parts: list[_Part], mix: Mix, corpus: Corpus, blocks: list[Rows], n_jobs: int | None
) -> Any:
    scaled = [
        np.float32(weight) * part.weights for weight, part in zip(mix.weights, parts, strict=True)
    ]
    bias = to_float32(mix.bias(corpus.sizes()) + mix.weights @ [part.bias for part in parts])
    n_sparse, weights = sum(map(is_sparse, blocks)), None
    if n_sparse:
        weights = SparseWeights.of(
            scipy.sparse.hstack(list(map(scipy.sparse.csr_array, scaled[:n_sparse]))), bias
        )
        if all(map(is_sparse, scaled[:n_sparse])):  # pruning has changed them more than int8 will
            weights = weights.in_int8()
    if n_sparse == len(parts):
        return with_link(LinearHead(weights, None, corpus.classes), mix.link)

    matrix = to_float32(np.hstack(list(map(to_dense, scaled[n_sparse:]))))
    dense = Float32Weights(matrix, 0 * bias if weights else bias)
    some = np.random.default_rng(0).permutation(len(corpus.texts))[:_RANGE_ROWS]
    rows = Sample(np.hstack([X[some] for X in blocks[n_sparse:]]), is_seen=True)
    head = LinearHead(dense, None, corpus.classes, None)
    fast = calibrate(
        head if weights else with_link(head, mix.link), Request(), rows, None, 0, n_jobs
    )
    if weights is None:
        return fast
    return with_link(
        LinearHead(TwoBlockWeights(weights, index_of(fast)), None, corpus.classes), mix.link
    )
