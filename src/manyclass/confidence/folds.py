"""Hold new rows out whole: with their copies, their near copies and their groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..runtime.rows import Array
from ..tuning.rows.split import deal
from .thresholds import FIT_SHARE, CertificationSet
from .traffic import Traffic, one_of_each

# A model that lacks more rows is less like the final one, and asks too much of it.
_N_FOLDS = 10
_ENOUGH_HELD_OUT = 16_000
_HEAVY = 10  # times the mean set's weight. Such a set is too much of the traffic to leave to chance


@dataclass(frozen=True, eq=False)
class Folds:
    """The rows that stand for new ones. All the arrays are for every row of the traffic."""

    traffic: Traffic
    copies: Array  # a number that a row's copies and near copies share
    together: Array  # and one that the rows which depend on each other do
    folds: Array  # or −1, for a row that is never held out
    is_heavy: Array
    weight: Array

    @classmethod
    def of(
        cls, traffic: Traffic, rare: Array, copies: Array, is_frozen: bool, rng: np.random.Generator
    ) -> Self:
        """A frozen model has seen no row, so all the `rare` ones make one fold."""
        _, firsts, copies = np.unique(copies, return_index=True, return_inverse=True)
        copies, firsts = firsts.argsort().argsort()[copies], np.sort(firsts)  # in the rows' order
        # Joining each pair of groups that share a row would soon join them all.
        together = copies if traffic.groups is None else traffic.groups[firsts][copies]
        owners = together if np.ptp(together[rare]) else copies
        totals = np.bincount(copies[rare], traffic.weight[rare], len(firsts))
        is_heavy = (totals > _HEAVY * totals[totals > 0].mean())[copies]
        dealt = 0 * owners if is_frozen else rng.permutation(owners.max() + 1)[owners] % _N_FOLDS
        sizes = np.bincount(dealt[firsts[totals > 0]])
        n_run = 1 + np.searchsorted(sizes.cumsum(), _ENOUGH_HELD_OUT)
        dealt = np.where(np.isin(owners, owners[is_heavy]), dealt % n_run, dealt)
        folds = np.full(len(copies), -1)
        folds[rare] = np.where(dealt < n_run, dealt, -1)[rare]
        # A heavy set always certifies, so it counts as much as the others do on average.
        share = sizes[:n_run].sum() / sizes.sum() * (1 - FIT_SHARE)
        weight = traffic.weight * np.where(is_heavy, share, 1)
        return cls(traffic, copies, together, folds, is_heavy, weight)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Yield each fold's rows, and those that a model of it may learn from."""
        groups = self.traffic.groups
        for fold in np.unique(self.folds[self.folds >= 0]):
            held = np.flatnonzero(self.folds == fold)
            is_kept = ~np.isin(self.copies, self.copies[held])
            if groups is not None and np.ptp(self.together[self.folds >= 0]):
                is_kept &= ~np.isin(groups, self.together[held])
            yield held, np.flatnonzero(is_kept)

    def split(self, rows: Array, risk: float, rng: np.random.Generator) -> CertificationSet:
        """Split the rows that were held out. Near copies may be traffic or padding, so the promise
        must hold both on all the rows and on one of each set."""
        together, weight, is_heavy = self.together[rows], self.weight[rows], self.is_heavy[rows]
        is_one = np.zeros(len(rows), bool)
        is_one[one_of_each(self.copies[rows], weight)] = True
        groups = together if len(np.unique(together)) < len(rows) else None
        light = np.flatnonzero(~is_heavy)
        fit = deal(light, round(FIT_SHARE * len(light)), groups, rng)[0]
        test = np.setdiff1d(np.arange(len(rows)), fit)
        return CertificationSet(fit[is_one[fit]], test, is_one, weight, groups, risk)
