"""Labelled rows as they came: which recur, and which can stand for rows that training never saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..runtime.rows import Array

FEWEST_COPIES = 2  # that make a row known


@dataclass(frozen=True, eq=False)
class Traffic:
    """Each row's hash, label, weight and group. Equal rows are copies."""

    hashes: Array
    y: Array
    weight: Array  # all positive
    groups: Array | None

    @cached_property
    def distinct(self) -> Array:
        """A number for each row that its copies share, in the order of the hashes."""
        return np.unique(self.hashes, return_inverse=True)[1]

    @cached_property
    def votes(self) -> Array:
        """A number for each row's vote. Copies within one group have one between them."""
        if self.groups is None:
            return np.arange(len(self.y))
        pairs = self.distinct * (self.groups.max() + 1) + self.groups
        return np.unique(pairs, return_inverse=True)[1]

    @cached_property
    def n_votes(self) -> Array:
        """Of each row's copies, with its own."""
        firsts = np.unique(self.votes, return_index=True)[1]
        return np.bincount(self.distinct[firsts])[self.distinct]

    @property
    def is_known(self) -> Array:
        """Whether each row would be known if training had lacked it."""
        return self.n_votes > FEWEST_COPIES

    def rare_rows(self, n_needed: int) -> Array:
        """Return those that stand for new rows: common ones may well be easier.

        If too few are new, as in a file that was copied, the next rarest are taken too.
        """
        counts = np.sort(self.n_votes[np.unique(self.distinct, return_index=True)[1]])
        return np.flatnonzero(self.n_votes <= max(FEWEST_COPIES, counts[:n_needed][-1]))


def one_of_each(sets: Array, weight: Array) -> Array:
    """Return a row of each set, in the sets' order, drawn by weight."""
    order = np.argsort(np.random.default_rng(0).exponential(size=len(sets)) / weight)
    return order[np.unique(sets[order], return_index=True)[1]]
