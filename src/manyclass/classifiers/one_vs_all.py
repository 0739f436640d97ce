"""One binary scorer for each class against the rest."""

from typing import Any, Self

from ..solvers import least_squares
from ..solvers.data import Statistics
from .base import LinearClassifier, check_choice, check_penalty


class OneVsAllClassifier(LinearClassifier):
    """One binary scorer for each class against the rest."""

    def __init__(
        self,
        loss: str = "squared_hinge",
        C: float = 1.0,
        *,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("loss", self.loss, ("squared",))
        check_penalty(self.C)
        examples = self._examples(X, y, sample_weight)
        if self.n_features_in_ <= 4096:
            weights, bias = least_squares.from_statistics(Statistics.of(examples), self.C)
        else:
            weights, bias = least_squares.from_wide_rows(examples, self.C)
        self._set_head(weights, bias, examples.X, None)
        return self

    def _has_probabilities(self) -> bool:
        return False
