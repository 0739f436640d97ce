"""One discriminant over all classes."""

from typing import Any, Self

from ..solvers import lda
from ..solvers.data import Statistics
from .base import LinearClassifier, check_choice


class DiscriminantClassifier(LinearClassifier):
    """All classes' linear scores, trained together."""

    def __init__(
        self,
        loss: str = "softmax",
        C: float = 1.0,
        *,
        shrinkage: float | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.shrinkage = shrinkage
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("loss", self.loss, ("lda",))
        examples = self._examples(X, y, sample_weight)
        if self.n_features_in_ <= 4096:
            weights, bias = lda.from_statistics(Statistics.of(examples), self.shrinkage)
        else:
            weights, bias = lda.from_wide_rows(examples, self.shrinkage)
        self._set_head(weights, bias, examples.X, "softmax")
        return self
