"""A bank of binary problems, and the objective that each minimises."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from ..runtime.rows import Array, Rows
from .pruning import Pruning


@dataclass(frozen=True)
class Objective:
    """LIBLINEAR's: ½ |w|² + ½ b² + C Σ weight_i loss(y_i (w·x_i + b)), to within `tol` of it."""

    loss: str = "squared_hinge"
    C: float = 1.0
    tol: float = 5e-3
    max_iter: int = 300  # passes over X
    seed: int = 0
    pruning: Pruning | None = None


@dataclass(frozen=True, eq=False)
class Stage:
    """Row weights to train on, and how closely. A later stage continues from an earlier one."""

    weight: Array
    tol: float


class Solution(NamedTuple):
    """A block of problems' scorers, and whether each converged."""

    scorers: Rows  # (n_problems, n_features + 1), the intercept last; sparse once pruned
    converged: Array
    n_iter: int = 1


@dataclass(frozen=True, eq=False)
class Bank:
    """Each problem takes each class as positive (1), negative (−1) or neither (0)."""

    listed: Rows  # sparse (n_problems, n_classes)
    rest: int = 0  # the sign of the classes that are not listed

    @classmethod
    def of(cls, signs: Array) -> Self:
        return cls(scipy.sparse.csr_array(np.asarray(signs, np.int8)))

    @classmethod
    def one_vs_all(cls, n_classes: int, share_two: bool = True) -> Self:
        """Two classes share one problem, which is positive for the second."""
        identity = scipy.sparse.eye_array(n_classes, dtype=np.int8, format="csr")
        return cls(identity[1:] if n_classes == 2 and share_two else identity, rest=-1)

    @classmethod
    def pairs(cls, n_classes: int) -> Self:
        """(0, 1), (0, 2), ..., (1, 2), ..., each positive for its second class."""
        classes = np.column_stack(np.triu_indices(n_classes, 1)).ravel()
        signs = np.tile(np.array([-1, 1], np.int8), len(classes) // 2)
        return cls(scipy.sparse.csr_array((signs, classes, np.arange(0, len(classes) + 1, 2))))

    def __len__(self) -> int:
        return self.listed.shape[0]

    def __getitem__(self, problems: slice) -> Self:
        return type(self)(self.listed[problems], self.rest)

    def signs(self) -> Array:
        """Return (n_problems, n_classes): for a block of problems only."""
        listed = self.listed.toarray()
        return np.where(listed, listed, np.int8(self.rest))

    def totals(self, by_class: Array) -> tuple[Array, Array]:
        """Sum `by_class` over each problem's positive and over its negative classes."""
        positive, negative = ((self.listed == sign) @ by_class for sign in (1, -1))
        return positive, by_class.sum(axis=0) - positive if self.rest else negative

    def ignores_classes(self) -> bool:
        return not self.rest and self.listed.count_nonzero() < len(self) * self.listed.shape[1]
