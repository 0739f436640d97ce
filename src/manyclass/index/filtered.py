"""Answer among the classes that a selector admits.

The best of those is often far down its row, where no promise was measured. So the search is a
proved one, or else exact. A place that no class fills has class −1.
"""

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, is_sparse
from .best import Best
from .index import Index
from .links import Link
from .selector import Lists, Selector
from .weights.base import Weights

_SCATTERED_COST = 3  # of a byte that is gathered, over one that is scanned
_FEW_ROWS = 6  # from here on, they share one gathering of a small set


def best_among(
    index: Index,
    X: Rows,
    k: int,
    selector: Selector,
    link: Link | None,
    least: Array | None,
    n_jobs: int | None,
) -> Best:
    """With a link, the scores are probabilities, shared among those classes alone.

    Without one, a class may be left out if it is below its row's `least` score.
    """
    weights, mask = index.weights, selector.mask
    if mask is not None and not selector.listed and _are_few(index, X, mask):
        classes = np.flatnonzero(mask)
        classes = classes[weights.bias[classes] > -np.inf]
        is_batch = X.shape[0] >= _FEW_ROWS and not is_sparse(X)
        if is_batch and not selector.excluded and len(classes) >= k:
            few = Index(weights).edited(classes)
            best = few.most_probable(X, k, link, n_jobs) if link else few.best(X, k, n_jobs)
            return classes[best[0]], best[1]
        selector = Selector(None, Lists.shared(classes, X.shape[0]), selector.excluded)
    if selector.listed:
        index = Index(weights)
    elif not index.is_proved:
        index = index.exact
    if link is None:
        return index.best_selected(X, k, selector, least, n_jobs)
    return _most_probable(index, X, k, selector, link, n_jobs)


def _are_few(index: Index, X: Rows, mask: Array) -> bool:
    """Whether scoring just these reads less than the search of all would."""
    weights, screen = index.weights, index.screen
    searched = screen.scan.table.codes.nbytes if screen and index.screens(X) else weights.nbytes
    if not index.is_proved:
        searched = weights.nbytes // 4
    n_classes = int(np.count_nonzero(mask))
    return _SCATTERED_COST * n_classes * weights.nbytes < searched * weights.n_classes


def _most_probable(
    index: Index, X: Rows, k: int, selector: Selector, link: Link, n_jobs: int | None
) -> Best:
    if selector.listed or not link.is_shared:  # the best few are then all that count
        depth = selector.listed.longest if selector.listed else min(2, index.n_competing)
        indices, scores = index.best_selected(X, max(k, depth), selector, None, n_jobs)
        return indices[:, :k], _of_all(link, scores)[:, :k]
    if index.screens(X) and not link.calibration:
        indices, found = index.most_probable_if_peaked(X, k, link, n_jobs, selector=selector)
    else:
        indices, found = index.best_selected(X, k, selector, None, n_jobs)
        found[:] = np.nan
    if len(rows := np.flatnonzero(np.isnan(found[:, 0]))):
        found[rows] = _from_all_scores(index.weights, X[rows], indices[rows], selector[rows], link)
    return indices, found


def _from_all_scores(
    weights: Weights, X: Rows, indices: Array, selector: Selector, link: Link
) -> Array:
    parts = []
    for rows in blocks(X.shape[0], weights.n_classes):
        probabilities = _of_all(link, selector[rows].strike(weights.scores(X[rows])))
        parts.append(np.take_along_axis(probabilities, indices[rows], axis=1))
    return np.concatenate(parts)


def _of_all(link: Link, scores: Array) -> Array:
    has_class = scores.max(axis=1) > -np.inf
    scores[has_class] = link.of_all(scores[has_class])
    return scores
