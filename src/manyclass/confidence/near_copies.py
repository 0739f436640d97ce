"""Find near copies: sets of rows that lie close together, and apart from all others.

Those are clusters of single linkage, read from a spanning tree of the rows. Distances are only
compared with each other, so no unit or width needs a constant of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, is_sparse, to_dense

_BLOCK_ROWS = 256  # among which all distances are taken
_SKETCH_WIDTH = 64
_WIDEST = 0.65  # a set's spread, against that of a class
# A set's gap is its distance from any other row, over its own longest link. Chance leaves a few
# wide gaps and many narrow ones, so each counts only if it makes this share of the rows copies.
_WIDE_GAP, _FEW_ROWS = 2.0, 0.05
_NARROW_GAP, _MANY_ROWS = 1.2, 0.4
_LARGEST_NARROW = 0.01  # of the rows. A larger set behind a narrow gap is a kind of row


class _Cluster(NamedTuple):
    """Rows that single linkage joins to each other well before it joins them to any more."""

    rows: list[int]
    gap: float
    spread: float


def near_copies(X: Rows, y: Array, counts: Array) -> Array:
    """Return a number for each row that its near copies share.

    The rows are distinct, and came `counts` times each. `y` numbers their classes.
    """
    alone, rng = np.arange(len(y)), np.random.default_rng(0)
    if len(y) < 3:
        return alone
    X, sketch = _sketched(X, rng)
    anywhere = _class_spread(sketch, 0 * y, rng)
    tree = _spanning_tree(X, sketch, y, rng)
    clusters = list(_clusters(tree, X, _WIDEST * anywhere))
    is_usual = y[_nearest(tree)] == y  # miscoded rows would make a class look wide
    largest, apart = _LARGEST_NARROW * len(y), alone
    for _ in range(2):  # copies make a class look tight, so it is measured again without them
        some = apart[is_usual[apart]]
        widest = _WIDEST * _class_spread(sketch[some], y[some], rng)
        tight = [cluster for cluster in clusters if cluster.spread <= widest]
        wide = [rows for rows, gap, _ in tight if gap >= _WIDE_GAP]
        narrow = [rows for rows, _, _ in tight if len(rows) <= largest]
        apart = np.unique(_joined(wide + narrow, len(y)), return_index=True)[1]
    for links, share in (wide + narrow, _MANY_ROWS), (wide, _FEW_ROWS):
        found = _joined(links, len(y))
        if np.average(1 - 1 / np.bincount(found)[found], weights=counts) > share:
            return found
    return alone


def bigrams(texts: list[str]) -> Rows:
    """Return rows in which a slip of the pen is a short step. Whole words would make it long."""
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"analyzer": "char_wb", "ngram_range": (2, 2), "n_features": 2**14}
    plain = (text.encode(errors="replace").decode() for text in texts)
    return HashingVectorizer(**options, alternate_sign=False).transform(plain)


def _sketched(X: Rows, rng: np.random.Generator) -> tuple[Rows, Array]:
    """Return the rows to measure, and a narrow projection that keeps their distances roughly."""
    if is_sparse(X):
        X = scipy.sparse.csr_array(X, dtype=float)
        columns, indices = np.unique(X.indices, return_inverse=True)
        X = scipy.sparse.csr_array((X.data, indices, X.indptr), (X.shape[0], len(columns) + 1))
    else:
        # A feature in large units must not drown the others, nor one of mere jitter be blown up.
        spreads = X[:: 1 + len(X) // 4096].std(axis=0, dtype=float)
        usual = np.quantile(spreads, 0.75, method="lower") or spreads.max() or 1
        X = (X - X[0]).astype(np.float32, copy=False)
        X /= np.maximum(spreads, usual)
        if X.shape[1] <= _SKETCH_WIDTH:
            return X, X.astype(float)
    directions = rng.standard_normal((X.shape[1], _SKETCH_WIDTH), np.float32)
    return X, (X @ directions).astype(float) / np.sqrt(_SKETCH_WIDTH)


def _class_spread(sketch: Array, y: Array, rng: np.random.Generator) -> float:
    """How far apart a class's rows are. Many pairs may be copies, so it is a high quantile."""
    order = np.lexsort((rng.random(len(y)), y))
    steps = np.linalg.norm(np.diff(sketch[order], axis=0), axis=1)
    within = steps[np.diff(y[order]) == 0]
    return float(np.quantile(within if len(within) else np.append(steps, 0), 0.9))


def _spanning_tree(X: Rows, sketch: Array, y: Array, rng: np.random.Generator) -> Rows:
    """Nearly the shortest. Rows are compared within blocks, in orders that keep neighbours
    together: by class, where most copies are, and regardless of it."""
    n_rows, size, tree = len(y), min(_BLOCK_ROWS, len(y)), None
    for by_class, shift in (True, 0), (True, size // 2), (False, 0), (False, 0):
        order = _neighbourly_order(sketch, rng)
        order = np.roll(order[np.argsort(y[order], kind="stable")] if by_class else order, shift)
        members = order[np.arange(0, n_rows, size).clip(max=n_rows - size)[:, None] + range(size)]
        found = [_links(X, members[at]) for at in blocks(len(members), size**2, 2**22)]
        lengths, *ends = map(np.concatenate, zip(*found, strict=True))
        ends = [np.minimum(*ends), np.maximum(*ends)]
        once = np.unique(ends[0] * n_rows + ends[1], return_index=True)[1]
        entries = lengths[once], tuple(end[once].astype(np.int32) for end in ends)
        graph = scipy.sparse.csr_array(entries, (n_rows, n_rows))
        tree = graph if tree is None else tree.maximum(graph)
    return minimum_spanning_tree(tree).tocoo()


def _nearest(tree: Rows) -> Array:
    """Return the other end of each row's shortest link."""
    order = np.argsort(np.tile(tree.data, 2))
    rows, others = np.append(tree.row, tree.col)[order], np.append(tree.col, tree.row)[order]
    found, (linked, firsts) = np.arange(tree.shape[0]), np.unique(rows, return_index=True)
    found[linked] = others[firsts]
    return found


def _neighbourly_order(sketch: Array, rng: np.random.Generator) -> Array:
    """That of a random projection tree's leaves."""
    order = np.arange(n_rows := len(sketch))
    for depth in range((4 * n_rows // _BLOCK_ROWS).bit_length()):
        along = sketch @ rng.standard_normal(sketch.shape[1])
        order = order[np.lexsort((along[order], (np.arange(n_rows) << depth) // n_rows))]
    return order


def _links(X: Rows, members: Array) -> tuple[Array, Array, Array]:
    """Return the lengths and ends of each block's shortest spanning tree, by Prim's method."""
    squares, each = (
        np.array([_square_distances(X[rows]) for rows in members]),
        np.arange(len(members)),
    )
    nearest, sources = squares[:, 0].copy(), np.zeros(members.shape, int)
    is_out, links = np.ones(members.shape, bool), []
    is_out[:, 0] = False
    for _ in range(members.shape[1] - 1):
        new = np.where(is_out, nearest, np.inf).argmin(axis=1)
        links.append((nearest[each, new], members[each, new], members[each, sources[each, new]]))
        is_out[each, new], theirs = False, squares[each, new]
        sources = np.where(theirs < nearest, new[:, None], sources)
        np.minimum(nearest, theirs, out=nearest)
    lengths, first, second = map(np.concatenate, zip(*links, strict=True))
    return np.sqrt(lengths.clip(1e-24)), first, second  # a graph has no link of length 0


def _square_distances(X: Rows) -> Array:
    X = X.astype(float)
    products = to_dense(X @ X.T, float)
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def _spread(X: Rows) -> float:
    return float(np.sqrt(abs(_square_distances(X).sum()) / (X.shape[0] * (X.shape[0] - 1))))


def _clusters(tree: Rows, X: Rows, widest: float) -> Iterator[_Cluster]:
    """Yield each that has a gap, and no link longer than `widest`."""
    owner = list(range(X.shape[0]))
    members, longest = [[row] for row in owner], [0.0] * len(owner)
    order = np.argsort(tree.data, kind="stable")
    for length, *ends in zip(*(a[order].tolist() for a in (tree.data, *tree.coords)), strict=True):
        small, large = sorted((owner[end] for end in ends), key=lambda at: len(members[at]))
        for at in small, large:
            if 0 < longest[at] <= min(widest, length / _NARROW_GAP):
                rows, link = members[at].copy(), longest[at]
                spread = _spread(X[rows[:: 1 + len(rows) // _BLOCK_ROWS]]) if rows[2:] else link
                yield _Cluster(rows, length / link, max(link, spread))
        for row in members[small]:
            owner[row] = large
        members[large] += members[small]
        members[small], longest[large] = [], length


def _joined(sets: list[list[int]], n_rows: int) -> Array:
    ends = np.array([(rows[0], row) for rows in sets for row in rows], np.int32).reshape(-1, 2)
    graph = scipy.sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), (n_rows, n_rows))
    return connected_components(graph, directed=False)[1]
