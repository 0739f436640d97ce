"""One view of whatever a model file holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..blocks import slices, track
from ..cluster import is_dask
from ..decomposition.compressed import CompressedHead
from ..persistence.file import load
from ..ranking import Ranker
from ..rows import Array, Rows

_BLOCK_ROWS = 2**13


@dataclass(frozen=True)
class Predictor:
    model: Any  # a head, or an estimator that does not end in one

    @classmethod
    def load(cls, path: Path) -> Self:
        model = load(path)
        if hasattr(model, "steps"):
            model = model.steps[-1][1]
        return cls(getattr(model, "compressed_", None) or getattr(model, "head_", model))

    @property
    def compressed(self) -> CompressedHead | None:
        return self.model if isinstance(self.model, CompressedHead) else None

    @property
    def classes(self) -> Array:
        return self.model.classes if isinstance(self.model, Ranker) else self.model.classes_

    @property
    def n_features(self) -> int:
        return (
            self.model.n_features if isinstance(self.model, Ranker) else self.model.n_features_in_
        )

    def top_k(self, X: Rows, k: int, probabilities: bool, n_jobs: int) -> tuple[Array, Array]:
        if isinstance(self.model, Ranker):
            return self.model.top_k(X, k, probabilities, n_jobs)
        return self.model.set_params(n_jobs=n_jobs).top_k(X, k, probabilities)

    def top_k_by_block(
        self, X: Any, k: int, probabilities: bool, n_jobs: int
    ) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """Yield each block's first row and its answers."""
        if is_dask(X):
            import dask

            yield 0, dask.compute(*self.top_k(X, k, probabilities, 1))
            return
        for rows in track(slices(X.shape[0], _BLOCK_ROWS), "Predicting"):
            yield rows.start, self.top_k(X[rows], k, probabilities, n_jobs)
