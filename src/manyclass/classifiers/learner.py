"""Who trains a bank of binary problems: the built-in solver, or a scikit-learn classifier."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from ..heads.base import Head
from ..index.best import Best, best_of
from ..index.links import Calibration, Link
from ..runtime.rows import Array, Rows, to_dense
from ..runtime.services import Stored
from ..runtime.threads import map_threads
from ..solvers.bank import solve_with_held_out
from ..solvers.data import Examples
from ..solvers.losses import LOSSES
from ..solvers.problems import Bank, Objective
from ..solvers.scorers import Scorers
from .base import check_choice, check_objective

_NO_ROWS = np.arange(0)


@dataclass(eq=False)
class NonLinearScorers(Stored):
    """Fitted classifiers that have no weights, with the methods of `Scorers`."""

    models: list[Any]
    n_iter: int = 1

    def __len__(self) -> int:
        return len(self.models)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls([model for part in parts for model in part.models])

    def scores(self, X: Rows) -> Array:
        return np.column_stack([_binary_scores(model, X) for model in self.models])

    def spans(self, X: Rows, starts: Array, counts: Array) -> Array:
        scores = np.full((*starts.shape, counts.max()), -np.inf, np.float32)
        for start in np.unique(starts[counts > 0]):
            rows, runs = np.nonzero((starts == start) & (counts > 0))
            models = self.models[start : start + counts[rows[0], runs[0]]]
            scores[rows, runs, : len(models)] = NonLinearScorers(models).scores(X[rows])
        return scores

    def eliminate(self, X: Rows, n_classes: int) -> Array:
        rounds = np.full((X.shape[0], n_classes), n_classes - 1, np.float32)
        rows, low = np.arange(X.shape[0]), np.zeros(X.shape[0], int)
        for round_ in range(n_classes - 1):
            apart = n_classes - 1 - round_
            pair = (low * (2 * n_classes - low - 1) // 2 + apart - 1)[:, None]
            high_wins = self.spans(X, pair, np.ones_like(pair))[:, 0, 0] > 0
            rounds[rows, np.where(high_wins, low, low + apart)] = round_
            low += high_wins
        return rounds


@dataclass(eq=False)
class _NonLinearSearch:
    """Stands in for an index, by scoring every class."""

    scorers: NonLinearScorers
    shape: tuple[int, int]

    @property
    def n_competing(self) -> int:
        return self.shape[0]

    def scores(self, X: Rows) -> Array:
        return self.scorers.scores(X) * ([-1.0, 1.0] if self.shape[0] == 2 else 1.0)

    def best(self, X: Rows, k: int, n_jobs: int | None = None) -> Best:
        return best_of(self.scores(X), k)

    def winners(self, X: Rows, n_jobs: int | None) -> Array:
        return self.best(X, 1)[0].ravel()

    def most_probable(self, X: Rows, k: int, link: Link, n_jobs: int | None) -> Best:
        indices = best_of(scores := self.scores(X), k)[0]
        return indices, np.take_along_axis(link.of_all(scores), indices, axis=1)

    def dot_products(self, X: Rows, k: int) -> float:
        return float(self.shape[0])


class NonLinearHead(Head):
    """One-vs-all over such classifiers."""

    def __init__(
        self,
        scorers: NonLinearScorers,
        classes: Array,
        n_features: int,
        link: str | None,
        temperature: float,
        calibration: Calibration | None = None,
    ) -> None:
        index = _NonLinearSearch(scorers, (len(classes), n_features))
        super().__init__(index, classes, link, temperature)
        self.scorers, self.calibration, self._calibration = scorers, calibration, calibration


AnyScorers: TypeAlias = Scorers | NonLinearScorers


@dataclass(frozen=True)
class Learner:
    """Trains binary problems: by `estimator` if there is one, or else to the objective."""

    objective: Objective
    estimator: Any = None
    n_jobs: int | None = None

    @classmethod
    def of(cls, model: Any, loss: str | None = None) -> Self:
        """Check and collect an estimator's parameters."""
        check_choice("loss", loss := loss or model.loss, LOSSES)
        if model.estimator is not None and not hasattr(model.estimator, "fit"):
            raise ValueError(f"estimator must be a binary classifier, not {model.estimator!r}.")
        return cls(check_objective(loss, model), model.estimator, model.n_jobs)

    def roughly(self) -> Self:
        """For scorers that only guide the next step."""
        return replace(self, objective=replace(self.objective, tol=max(self.objective.tol, 0.05)))

    def train(self, examples: Examples, bank: Bank) -> AnyScorers:
        return self.train_with_held_out(examples, bank, _NO_ROWS)[0]

    def train_with_held_out(
        self, examples: Examples, bank: Bank, held_out: Array
    ) -> tuple[AnyScorers, Array]:
        """Also return the scores of the rows at `held_out`, by scorers that had not seen them."""
        if self.estimator is None:
            return solve_with_held_out(examples, bank, self.objective, self.n_jobs, held_out)
        examples = examples.local()
        scorers = self._by_estimator(examples, bank)
        if not len(held_out):
            return scorers, np.empty((0, len(bank)))
        return scorers, self._by_estimator(examples.without(held_out), bank).scores(
            examples.X[held_out]
        )

    def _by_estimator(self, examples: Examples, bank: Bank) -> AnyScorers:
        def fit(problem: int) -> Any:
            signs = bank[problem : problem + 1].signs()[0, examples.y]
            labels, weight = (signs > 0).astype(int), examples.weight * (signs != 0)
            return fit_weighted(clone(self.estimator), examples.X, labels, weight)

        models = map_threads(fit, range(len(bank)), self.n_jobs, "Training")
        if not all(hasattr(model, "coef_") for model in models):
            return NonLinearScorers(models)
        weights = np.vstack([to_dense(model.coef_, model.coef_.dtype) for model in models])
        return Scorers(weights, np.hstack([model.intercept_ for model in models]))


def fit_weighted(estimator: Any, X: Rows, y: Array, weight: Array) -> Any:
    """Fit on the rows that have any weight. Not every estimator takes `sample_weight`."""
    rows = np.flatnonzero(weight)
    weighting = {} if np.all(weight[rows] == 1) else {"sample_weight": weight[rows]}
    return estimator.fit(X[rows], y[rows], **weighting)


def _binary_scores(model: Any, X: Rows) -> Array:
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X))
    if not hasattr(model, "predict_proba"):
        return 2.0 * model.predict(X) - 1
    positive = model.predict_proba(X)[:, -1].clip(1e-3, 1 - 1e-3)
    return np.log(positive / (1 - positive))
