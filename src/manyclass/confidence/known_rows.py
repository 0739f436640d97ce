"""Rows that training saw more than once. Their copies' labels vote on the model's answer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..index.links import sigmoid
from ..runtime.rows import Array
from ..runtime.services import Stored


def vote_evidence(votes: Array, totals: Array) -> Array:
    """Return what speaks for a node with so many of a row's votes: its log-odds and its share."""
    odds = (votes + 0.5) / ((totals - votes).clip(0) + 0.5)
    return np.stack([np.log(odds), votes / totals], axis=-1)


@dataclass(frozen=True, eq=False)
class KnownRows(Stored):
    """Each known row's hash and votes, and each level's confidence and threshold."""

    hashes: Array  # sorted
    starts: Array  # of each row's entries in the next two, and their end
    classes: Array  # or −1, for a label that the model lacks
    votes: Array
    numbers: Array  # (levels, 3): of the leading node's logistic function, from its intercept
    thresholds: Array  # on those confidences; over 1 where a level accepts nothing

    def __post_init__(self) -> None:
        if not (
            len(self.hashes)
            and self.starts.shape == (len(self.hashes) + 1,)
            and self.classes.shape == self.votes.shape == (self.starts[-1],)
            and self.numbers.shape == (len(self.thresholds), 3)
            and self.starts[0] == 0
            and np.all(np.diff(self.starts) > 0)
            and np.all(self.hashes[1:] > self.hashes[:-1])
            and np.all(self.votes > 0)
        ):
            raise ValueError("The known rows do not fit together.")

    def find(self, hashes: Array) -> tuple[Array, Array]:
        """Return which of these rows are known, and the place of each of those."""
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        rows = np.flatnonzero(self.hashes[places] == hashes)
        return rows, places[rows]

    def confidences(
        self, places: Array, nodes: Array, level: int, lineage: Array
    ) -> tuple[Array, Array]:
        """Return the confidence in some nodes a row, (n, k), and if each has most of the votes.

        The leader's was fitted. The others share the rest by their votes, and one more vote is left
        for the nodes that have none.
        """
        sizes = self.starts[places + 1] - self.starts[places]
        rows, firsts = np.arange(len(places)).repeat(sizes), sizes.cumsum() - sizes
        entries = np.arange(len(rows)) + (self.starts[places] - firsts)[rows]
        voted, votes = np.append(lineage[level], -1)[self.classes[entries]], self.votes[entries]
        own = np.add.reduceat((nodes[rows] == voted[:, None]) * votes[:, None], firsts)
        totals = np.add.reduceat(votes, firsts)[:, None]
        pairs = np.unique(rows * (voted.max() + 2) + voted + 1, return_inverse=True)[1]
        most = np.maximum.reduceat(np.bincount(pairs, votes)[pairs], firsts)[:, None]
        numbers = self.numbers[level]
        leader = sigmoid(numbers[0] + vote_evidence(most, totals) @ numbers[1:])
        rest = (1 - leader) * (own + 1 / lineage.shape[1]) / (totals - most + 1)
        return np.where(np.isclose(own, most), leader, rest), own > totals / 2

    def among(self, is_kept: Array) -> Self | None:
        """Return just these rows, if there are any."""
        if not is_kept.any():
            return None
        sizes = np.diff(self.starts)
        entries = is_kept.repeat(sizes)
        return replace(
            self,
            hashes=self.hashes[is_kept],
            starts=np.append(0, sizes[is_kept].cumsum()),
            classes=self.classes[entries],
            votes=self.votes[entries],
        )

    def without_classes(self, classes: Array) -> Self | None:
        """Return these less each row that has a vote for one of the classes."""
        return self.among(~np.logical_or.reduceat(np.isin(self.classes, classes), self.starts[:-1]))
