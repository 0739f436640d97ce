"""What a trained model remembers of its classes' rows, to learn new classes against."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from ..heads.compressed import weights_of
from ..heads.linear import LinearHead
from ..runtime.rows import Array, Rows, is_sparse, stack_rows
from ..runtime.services import Stored

MIN_ROWS = 3  # a mean of fewer would give them away
_LEVEL_ROWS = 256


@dataclass(frozen=True, eq=False)
class ClassMeans(Stored):
    """Mean rows. A class has its own, or with too few rows shares one with other such classes."""

    means: Rows
    mean_of_class: Array  # an index for each class, or −1
    # The usual best and second score, where shared means are too faint to show them.
    levels: Array | None = None

    @classmethod
    def of(cls, means: Rows, n_rows: Array, head: LinearHead | None = None) -> Self:
        """Takes a mean for each class that has any rows, and every class's number of rows."""
        present = np.flatnonzero(n_rows)
        common, rare = (np.flatnonzero((n_rows[present] < MIN_ROWS) == is_it) for is_it in (0, 1))
        mean_of_class = np.full(len(n_rows), -1, np.int32)
        mean_of_class[present[common]] = np.arange(len(common))
        levels = median_levels(head, means) if head and len(rare) else None
        if not (n_shared := len(rare) // MIN_ROWS):
            return cls(means[common].astype(np.float32), mean_of_class, levels)
        groups = np.arange(len(rare)) % n_shared
        mean_of_class[present[rare]] = len(common) + groups
        parts = [means[common], _shared_means(means[rare], groups)]
        return cls(stack_rows(parts).astype(np.float32), mean_of_class, levels)

    def edited(self, source: Array, new: Self | None = None) -> Self:
        """Class c becomes number `source[c]` of these and then the new ones, which may have none.

        A mean goes with any class that had a part in it.
        """
        means, of_class = self.means, self.mean_of_class
        if new is not None:
            shifted = np.where(new.mean_of_class < 0, -1, new.mean_of_class + means.shape[0])
            means, of_class = stack_rows([means, new.means]), np.append(of_class, shifted)
        of_class = np.append(of_class, np.full(max(0, source.max() + 1 - len(of_class)), -1))
        stays = ~np.isin(np.arange(means.shape[0]), np.delete(of_class, source))
        moved = np.append(np.where(stays, stays.cumsum() - 1, -1), -1).astype(np.int32)
        return replace(self, means=means[stays], mean_of_class=moved[of_class[source]])


def leading_scores(head: LinearHead, X: Rows, n_jobs: int | None = None) -> Array:
    """Return each row's best two scores, less the mean class's."""
    level = X @ weights_of(head).mean(axis=0) + head.bias[head.bias > -np.inf].mean()
    return head.top_k(X, 2, n_jobs=n_jobs)[1] - level[:, None]


def median_levels(head: LinearHead, means: Rows) -> Array:
    some = means[:: -(-means.shape[0] // _LEVEL_ROWS)]
    return np.median(leading_scores(head, some), axis=0)


def _shared_means(means: Rows, groups: Array) -> Rows:
    """Each is as far from the others as one class's mean is, and so is a sum over a root."""
    roots = np.sqrt(np.bincount(groups))
    sums = scipy.sparse.csc_array((1 / roots[groups], groups, np.arange(len(groups) + 1))) @ means
    return sums if is_sparse(means) else sums - np.outer(roots - 1, means.mean(axis=0))
