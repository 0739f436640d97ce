"""Pruned scorers for rare classes on sparse rows, each solved natively (native/train/pruned.h)."""

import numpy as np
import scipy.sparse

from .. import _native
from ..runtime.progress import checkpoint
from ..runtime.rows import Array, Rows, is_sparse, to_native
from .data import Examples, as_float32
from .problems import Bank, Objective, Solution, Stage
from .pruning import feature_sizes_of

_FEWEST_ROWS = 2000
_RARE = 1 / 64


def pays(examples: Examples, bank: Bank, objective: Objective) -> bool:
    """Only under a hinge can most rows be left out."""
    if not (objective.pruning and is_sparse(examples.X) and "hinge" in objective.loss):
        return False
    positive, _ = bank.totals(np.bincount(examples.y, minlength=examples.n_classes))
    n_rows = len(examples.y)
    return bank.rest < 0 and n_rows >= _FEWEST_ROWS and np.median(positive) <= _RARE * n_rows


class RareClasses:
    """Solves and prunes a bank's problems, one at a time."""

    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        X = as_float32(examples.X)
        self.X, self.columns, self.n_features = to_native(X), to_native(X.T.tocsr()), X.shape[1]
        self.profile = feature_sizes_of(X)
        self.objective, self.stages = objective, stages
        self.costs = [(objective.C * stage.weight).astype(np.float32) for stage in stages]
        entries = np.ones(len(examples.y), np.int8), examples.y, np.arange(len(examples.y) + 1)
        self.members = scipy.sparse.csc_array(entries, (examples.n_classes, X.shape[0])).tocsr()

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        objective, pruning = self.objective, self.objective.pruning
        assert pruning is not None
        trainer = _native.PrunedTrainer(
            self.X, self.columns, self.profile, _native.Pruning(pruning.least, pruning.share)
        )
        positives = (bank.listed > 0) @ self.members
        positives.sort_indices()
        room = np.empty(self.n_features + 1, np.int32), np.empty(self.n_features + 1, np.float32)
        rounds = np.empty((len(self.stages), len(bank)), int)
        found: list[list[list[Array]]] = [[] for _ in self.stages]
        for problem, rows in enumerate(np.split(positives.indices, positives.indptr[1:-1])):
            checkpoint()
            trainer.start(rows.astype(np.int64))
            for at, (stage, costs) in enumerate(zip(self.stages, self.costs, strict=True)):
                rounds[at, problem] = trainer.solve(
                    objective.loss == "hinge", costs, stage.tol, objective.max_iter
                )
                if stage is self.stages[-1]:
                    trainer.polish(costs, stage.tol / 2)
                n_kept = trainer.write(*room)
                found[at].append([part[:n_kept].copy() for part in room])
        return [
            Solution(self._matrix(scorers), n_rounds > 0, int(n_rounds.max()) or objective.max_iter)
            for scorers, n_rounds in zip(found, rounds, strict=True)
        ]

    def _matrix(self, scorers: list[list[Array]]) -> Rows:
        features, weights = map(np.concatenate, zip(*scorers, strict=True))
        starts = np.cumsum([0, *(len(kept) for kept, _ in scorers)])
        return scipy.sparse.csr_array(
            (weights, features, starts), (len(scorers), self.n_features + 1)
        )
