"""The parts of a whole model, and the one place that tells their kinds apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Self

import numpy as np

from ..confidence.acceptance import Acceptance
from ..datasets.dataset import Schema
from ..format.file import ModelFile
from ..heads.base import is_head, names_of, scored_probabilities
from ..heads.compressed import CompressedHead, compressed_part, index_of, linear_part, weights_of
from ..heads.label_sets import passing
from ..heads.linear import like
from ..runtime.blocks import slices
from ..runtime.partitions import is_dask
from ..runtime.progress import track
from ..runtime.rows import Array, Rows

_BLOCK_ROWS = 2**13
NO_CLASS = object()  # the label of a place that a filter leaves empty

Found = tuple[Array, Array, Array | None]  # labels, scores and any probabilities


def kind_for(encoder: Any) -> str:
    if encoder is None:
        return "features"
    return "text" if hasattr(getattr(encoder, "coder_", encoder), "takes_text") else "images"


@dataclass(frozen=True, eq=False)
class Parts:
    """A classifier, with the encoder before it and the layout of its training file."""

    classifier: Any  # a head, or an estimator that does not end in one
    encoder: Any = None
    schema: Schema = field(default_factory=Schema)
    acceptance: Acceptance | None = None
    names: dict[str, str] = field(default_factory=dict)  # of the codes, if a list gave them

    @classmethod
    def in_file(cls, file: ModelFile, bare_encoder: bool = False) -> Self:
        """A bare encoder needs no scikit-learn, but cannot be put together with other parts."""
        (*encoders, last), acceptance = file.parts()
        classifier = file.step(last, bare=True)
        if len(encoders) > 1 or not hasattr(classifier, "top_k"):
            raise ValueError(f"{file.path} holds no classifier, or more than an encoder before it.")
        schema = Schema.from_json(file.inputs, file.path)
        if (names := (last.get("fitted") or {}).get("feature_names_in")) is not None:
            schema = replace(schema, features=tuple(names))
            vars(classifier).pop("feature_names_in_", None)  # columns are matched as they are read
        elif is_head(classifier) and not schema.features:
            schema = replace(schema, features=names_of(classifier))
        encoder = file.step(encoders[0], bare_encoder) if encoders else None
        names = {code: str(name) for code, name in file.code_names.items()}
        found = cls(classifier, encoder, schema, acceptance, names)
        if acceptance:
            acceptance.for_classes(found.classes)
        return found

    def assembled(self) -> Any:
        """Return the parts as one head or estimator."""
        whole = self.classifier
        if self.takes == "text":
            from ..text.classifier import assembled

            whole = assembled(self.encoder, whole)
        elif self.encoder is not None:
            from sklearn.pipeline import Pipeline

            from ..classifiers.score_decomposition import as_estimator

            last = as_estimator(whole) if self.compressed else whole
            whole = Pipeline([("encoder", self.encoder), ("classifier", last)])
        if self.acceptance:
            from ..classifiers.selective import with_acceptance

            whole = with_acceptance(whole, self.acceptance)
        return whole

    @property
    def takes(self) -> str:
        """Its input: "features", "text" or "images"."""
        return kind_for(self.encoder)

    @property
    def coder(self) -> Any:
        """The part of a text encoder that runs."""
        return getattr(self.encoder, "coder_", self.encoder)

    @property
    def compressed(self) -> CompressedHead | None:
        return compressed_part(self.classifier)

    def searched(self, X: Rows) -> tuple[CompressedHead | None, Rows]:
        """Return the compressed head that answers, if any, and the rows as it gets them."""
        if not hasattr(self.classifier, "compressed_"):
            return self.compressed, X
        from ..classifiers.base import rows_for_head

        return self.classifier.compressed_, rows_for_head(self.classifier, X)

    @property
    def classes(self) -> Array:
        own = self.classifier
        return own.classes if is_head(own) else own.classes_

    @property
    def n_features(self) -> int:
        own = self.classifier
        return own.n_features if is_head(own) else own.n_features_in_

    @property
    def is_multi_label(self) -> bool:
        return getattr(self.classifier, "link", None) == "sigmoid"

    @property
    def has_probabilities(self) -> bool:
        return self.acceptance is not None or self._has_own_probabilities

    @property
    def takes_probabilities_from_acceptance(self) -> bool:
        """A gallery's own may have ended since it was certified."""
        return self.acceptance is not None and (
            self.acceptance.gives_probabilities or not self._has_own_probabilities
        )

    @property
    def _has_own_probabilities(self) -> bool:
        own = self.classifier
        return own.link is not None if is_head(own) else hasattr(own, "predict_proba")

    def n_reaching(self, X: Rows, least: Any, n_jobs: int | None, **filters: Any) -> Array:
        """Return how many labels reach this score in each row."""
        is_by_row = filters or np.ndim(least)
        blocks = [X] if is_by_row else (X[rows] for rows in slices(X.shape[0], _BLOCK_ROWS))
        found = (passing(self.classifier, x, n_jobs, least, **filters) for x in blocks)
        return np.concatenate([passes.sum(axis=1) for _, passes in found])

    def search(
        self, X: Any, k: int, with_probabilities: bool, n_jobs: int | None, **filters: Any
    ) -> Found:
        """Return each row's k best labels with their scores, and their probabilities if asked."""
        if filters:  # which may have a set for each row, so the rows stay together
            if "exclude" not in signature(self.classifier.top_k).parameters:
                raise ValueError("allowed and exclude need a linear model.")
            filters["unknown"] = NO_CLASS
        blocks = [(self.classifier, X)] if filters or is_dask(X) else self._blocks(X)
        found = [_search(*block, k, with_probabilities, n_jobs, filters) for block in blocks]
        if len(found) == 1:
            return found[0]
        labels, scores, probabilities = zip(*found, strict=True)
        joined = np.concatenate(probabilities) if with_probabilities else None
        return np.concatenate(labels), np.concatenate(scores), joined

    def _blocks(self, X: Rows) -> Iterator[tuple[Any, Rows]]:
        if (head := linear_part(self.classifier)) and not index_of(head).screens(X):
            weights, fewer = weights_of(head).on_features_of(X)
            if fewer is not X:
                yield like(head, weights), fewer
                return
        if X.shape[0] <= _BLOCK_ROWS:
            yield self.classifier, X
            return
        for rows in track(slices(X.shape[0], _BLOCK_ROWS), "Predicting"):
            yield self.classifier, X[rows]


def _search(
    classifier: Any,
    X: Any,
    k: int,
    with_probabilities: bool,
    n_jobs: int | None,
    filters: dict[str, Any],
) -> Found:
    if with_probabilities and not is_dask(X):
        if linear_part(classifier):
            return scored_probabilities(classifier, X, k, n_jobs, **filters)
        from ..classifiers.rule import RuleClassifier, scored

        if isinstance(classifier, RuleClassifier):
            classifier.n_jobs = n_jobs
            labels, scores, probabilities = scored(classifier, X, k, True)
            return labels, scores, probabilities

    def ask(probabilities: bool) -> tuple[Array, Array]:
        threads = 1 if is_dask(X) else n_jobs
        if is_head(classifier):
            found = classifier.top_k(X, k, probabilities, threads, **filters)
        else:
            classifier.n_jobs = threads
            found = classifier.top_k(X, k, probabilities, **filters)
        if not is_dask(X):
            return found
        import dask

        return dask.compute(*found)

    labels, scores = ask(False)
    return labels, scores, _aligned(labels, *ask(True)) if with_probabilities else None


def _aligned(labels: Array, theirs: Array, probabilities: Array) -> Array:
    """Behind a screen, two searches may end their lists differently."""
    for row in np.flatnonzero((labels != theirs).any(axis=1)):
        known = dict(zip(theirs[row].tolist(), probabilities[row].tolist(), strict=True))
        probabilities[row] = [known.get(c, min(known.values())) for c in labels[row].tolist()]
    return probabilities
