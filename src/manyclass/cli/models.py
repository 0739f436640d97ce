"""One view of whatever a model file holds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..blocks import slices, track
from ..classifiers.catalogue import bare
from ..cluster import is_dask
from ..decomposition.compressed import CompressedHead
from ..head import LinearHead
from ..persistence.file import load_with_inputs, save_with_inputs
from ..persistence.lean import ImageModel
from ..ranking import Ranker
from ..readers.data import read_data
from ..readers.dataset import Dataset, Schema
from ..rows import Array, Rows
from .encoding import encoded

_BLOCK_ROWS = 2**13


@dataclass(frozen=True)
class Predictor:
    model: Any  # a head, or an estimator that does not end in one
    encoder: Any = None
    schema: Schema = field(default_factory=Schema)

    @classmethod
    def load(cls, path: Path, lean: bool = False) -> Self:
        """A `lean` one starts sooner, but cannot be saved again."""
        model, inputs = load_with_inputs(path, lean)
        if isinstance(model, ImageModel):
            return cls(model.head, model.coder, Schema.from_json(inputs, path))
        *encoders, model = [step for _, step in getattr(model, "steps", [("", model)])]
        if len(encoders) > 1 or not hasattr(model, "top_k"):
            raise ValueError(f"{path} holds no classifier, or more than an encoder before it.")
        schema = Schema.from_json(inputs, path)
        if (names := vars(model).pop("feature_names_in_", None)) is not None:
            schema = replace(schema, features=tuple(names))
        return cls(bare(model), encoders[0] if encoders else None, schema)

    def save(self, path: Path) -> None:
        model = self.model
        if self.encoder is not None:
            from sklearn.pipeline import Pipeline

            from ..classifiers.score_decomposition import ScoreDecompositionClassifier

            last = ScoreDecompositionClassifier._around(model) if self.compressed else model
            model = Pipeline([("encoder", self.encoder), ("classifier", last)])
        save_with_inputs(model, path, asdict(replace(self.schema, n_features=None)))

    @property
    def compressed(self) -> CompressedHead | None:
        return self.model if isinstance(self.model, CompressedHead) else None

    @property
    def classes(self) -> Array:
        return self.model.classes if isinstance(self.model, Ranker) else self.model.classes_

    @property
    def n_features(self) -> int:
        is_head = isinstance(self.model, Ranker)
        return self.model.n_features if is_head else self.model.n_features_in_

    def read(self, path: Path, label: str | None = None) -> Dataset:
        """Read a file as the training file was read."""
        return read_data(path, label, replace(self.schema, n_features=self.n_features))

    def encoded(self, dataset: Dataset, n_jobs: int) -> Dataset:
        return encoded(dataset, self.encoder if dataset.needs_encoding else None, n_jobs)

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
        fast = self.compressed
        head = fast.head if fast and not fast._search.screens(X) else self.model
        if isinstance(head, LinearHead) and (narrowed := head._narrowed_to(X)):
            head, X = narrowed
            yield 0, head.top_k(X, k, probabilities, n_jobs)
            return
        for rows in track(slices(X.shape[0], _BLOCK_ROWS), "Predicting"):
            yield rows.start, self.top_k(X[rows], k, probabilities, n_jobs)
