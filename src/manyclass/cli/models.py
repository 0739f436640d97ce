"""One view of whatever a model file holds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..datasets.columns import folded
from ..datasets.data import read_data
from ..datasets.dataset import Dataset, Schema
from ..datasets.joining import read_all
from ..datasets.labels import warn_of_lookalikes
from ..datasets.spellings import in_one_spelling
from ..datasets.text import listing, quoted
from ..format.file import ModelFile, read, save_with_inputs
from ..heads.acceptance import Acceptance
from ..heads.base import is_head, names_of
from ..heads.compressed import (
    CompressedHead,
    compressed_part,
    index_of,
    linear_part,
    weights_of,
    without_head,
)
from ..heads.label_sets import passing
from ..heads.linear import like
from ..runtime.blocks import slices
from ..runtime.labels import are_sets, comparable, indices_among
from ..runtime.partitions import is_dask
from ..runtime.progress import track
from ..runtime.rows import Array, Rows
from .encoding import encoded, kind_for
from .printing import tell

_BLOCK_ROWS = 2**13
NO_CLASS = object()


def read_verified(path: Path) -> ModelFile:
    """For the commands that vouch for a model or copy its weights."""
    file = read(path)
    if file.version == 1:
        tell(f"Warning: {path} is in format 1, which has no checksums. Saving it again adds them.")
    return file


def read_to_learn(
    paths: list[Path],
    label: str | None,
    features: list[str] | None,
    ignored: list[str] | None,
    text: list[str] | None,
    encoding: str | None,
    separator: str | None = None,
    as_typed: bool = False,
    codes: Collection[str] = (),
) -> Dataset:
    """Read labelled rows, and say which columns were taken for what."""
    if features and text:
        raise ValueError("A model learns from --features or from --text, and not from both.")
    if separator == "":
        raise ValueError("--multi-label needs what stands between labels, such as a comma.")
    asked = Schema(
        features=tuple(features) if features else None,
        text=tuple(text) if text else None,
        label_separator=separator,
        ignored=tuple(ignored or ()),
        text_is_chosen=bool(text),
        encoding=encoding,
        labels_as_typed=as_typed,
        classes=codes,
    )
    found = (dataset := read_all(paths, label, asked)).schema
    warn_of_lookalikes(dataset.y)
    if found.label is not None:
        names = found.text or found.features
        taken = listing(list(map(quoted, names))) if names else "all the others"
        kind = "Text" if found.text else f"Features ({dataset.X.shape[1]:,})"
        tell(f"Label: column {quoted(found.label)}. {kind}: {taken}.")
    return dataset


def labelled_rows(dataset: Dataset) -> Dataset:
    """Leave out the rows with no label yet, and say how many."""
    if n_left := len(dataset) - len(labelled := dataset.labelled()):
        rows = (
            "rows with no label" if dataset.paths is None else "files outside every class's folder"
        )
        tell(f"Warning: {rows} are left out: {n_left:,}.")
    return labelled


@dataclass(frozen=True)
class Predictor:
    """A model, with the encoder before it and the layout of its training file."""

    model: Any  # a head, or an estimator that does not end in one
    encoder: Any = None
    schema: Schema = field(default_factory=Schema)
    acceptance: Acceptance | None = None
    names: dict[str, str] = field(default_factory=dict)  # of the codes, if a list gave them

    @classmethod
    def of(cls, file: ModelFile, bare_encoder: bool = False) -> Self:
        """With a bare encoder it starts sooner, but cannot be saved again."""
        (*encoders, last), acceptance = file.parts()
        model = file.step(last, bare=True)
        if len(encoders) > 1 or not hasattr(model, "top_k"):
            raise ValueError(f"{file.path} holds no classifier, or more than an encoder before it.")
        schema = Schema.from_json(file.inputs, file.path)
        if (names := (last.get("fitted") or {}).get("feature_names_in")) is not None:
            schema = replace(schema, features=tuple(names))
            vars(model).pop("feature_names_in_", None)  # columns are matched as they are read
        elif is_head(model) and not schema.features:
            schema = replace(schema, features=names_of(model))
        encoder = file.step(encoders[0], bare_encoder) if encoders else None
        if not isinstance(names := file.inputs.get("names", {}), dict):
            raise ValueError(f"{file.path} is damaged: its codes' names make no sense.")
        found = cls(model, encoder, schema, acceptance, {c: str(n) for c, n in names.items()})
        if acceptance:
            acceptance.for_classes(found.classes)
        return found

    def save(self, path: Path, drop_head: bool = False) -> None:
        model = without_head(self.model) if drop_head else self.model
        if kind_for(self.encoder) == "text":
            from ..text.classifier import assembled

            model = assembled(self.encoder, model)
        elif self.encoder is not None:
            from sklearn.pipeline import Pipeline

            from ..classifiers.score_decomposition import as_estimator

            last = as_estimator(model) if self.compressed else model
            model = Pipeline([("encoder", self.encoder), ("classifier", last)])
        if self.acceptance:
            from ..classifiers.selective import with_acceptance

            model = with_acceptance(model, self.acceptance)
        save_with_inputs(
            model, path, self.schema.to_json() | ({"names": self.names} if self.names else {})
        )

    @property
    def compressed(self) -> CompressedHead | None:
        return compressed_part(self.model)

    def searched(self, X: Rows) -> tuple[CompressedHead | None, Rows]:
        """Return the compressed head that answers, if any, and the rows as it gets them."""
        if not hasattr(self.model, "compressed_"):
            return self.compressed, X
        from ..classifiers.base import rows_for_head

        return self.model.compressed_, rows_for_head(self.model, X)

    @property
    def classes(self) -> Array:
        return self.model.classes if is_head(self.model) else self.model.classes_

    @property
    def n_features(self) -> int:
        return self.model.n_features if is_head(self.model) else self.model.n_features_in_

    @property
    def is_multi_label(self) -> bool:
        return getattr(self.model, "link", None) == "sigmoid"

    @property
    def has_probabilities(self) -> bool:
        if self.acceptance:
            return True
        return (
            bool(self.model.link) if is_head(self.model) else hasattr(self.model, "predict_proba")
        )

    def read(
        self,
        path: Path,
        encoding: str | None,
        label: str | None = None,
        ids: list[str] | None = None,
        text: list[str] | None = None,
        separator: str | None = None,
        as_typed: bool = False,
        uses_labels: bool = True,
    ) -> Dataset:
        """Read a file as the training file was read, with its labels spelt as the classes are."""
        if not (takes_text := kind_for(self.encoder) == "text") and text:
            raise ValueError(f"This model takes {kind_for(self.encoder)}, and not text.")
        schema = replace(
            self.schema,
            n_features=self.n_features,
            ids=tuple(ids or ()),
            takes_text=takes_text,
            text=tuple(text) if text else self.schema.text,
            label_separator=separator or self.schema.label_separator,
            text_is_chosen=bool(text),
            encoding=encoding,
            labels_as_typed=as_typed or not uses_labels,
            skips_labels=not uses_labels,
            classes=self.classes,
        )
        found = (dataset := read_data(path, label, schema)).schema.text
        if found and not text and folded(found[0]) not in map(folded, schema.text or ()):
            tell(f"Text: column {quoted(found[0])}.")
        if dataset.y is None:
            return dataset
        return in_one_spelling([(path, dataset)], self.classes.tolist(), schema.labels_as_typed)[0]

    def comparable(self, labels: Array, dataset: Dataset) -> Array:
        """Where either side has numbers, as LIBSVM text does, "+1", "1.0" and 1 are one class."""
        is_libsvm = (self.schema.first_index, dataset.schema.first_index) != (None, None)
        kinds = {self.classes.dtype.kind, dataset.require_labels().dtype.kind}
        return comparable(labels, are_numbers=is_libsvm or bool(kinds & set("iuf")))

    def model_labels(self, dataset: Dataset) -> Array:
        """Return a file's labels as the model writes them."""
        if are_sets(y := dataset.require_labels()):
            raise ValueError("Accuracy needs one label a row, and these rows have several.")
        found = indices_among(*(self.comparable(labels, dataset) for labels in (self.classes, y)))
        return np.where(found >= 0, self.classes.astype(object)[found], y.astype(object))

    def encoded(self, dataset: Dataset, n_jobs: int, only_to_search: bool = False) -> Dataset:
        encoder = self.encoder if dataset.needs_encoding else None
        return encoded(dataset, encoder, n_jobs, self.model if only_to_search else None)

    def n_reaching(self, X: Rows, least: float, n_jobs: int, **filters: Any) -> Array:
        """Return how many labels reach this score in each row."""
        blocks = (X[rows] for rows in slices(X.shape[0], _BLOCK_ROWS))
        return np.concatenate(
            [passing(self.model, x, n_jobs, least, **filters)[1].sum(1) for x in blocks]
        )

    def top_k(
        self, X: Rows, k: int, probabilities: bool, n_jobs: int, **filters: Any
    ) -> tuple[Array, Array]:
        """With filters, a place that no class fills has the label `NO_CLASS`."""
        if filters:
            if "exclude" not in signature(self.model.top_k).parameters:
                raise ValueError("allowed and exclude need a linear model.")
            filters["unknown"] = NO_CLASS
        if is_head(self.model):
            return self.model.top_k(X, k, probabilities, n_jobs, **filters)
        self.model.n_jobs = n_jobs
        return self.model.top_k(X, k, probabilities, **filters)

    def top_k_by_block(
        self, X: Any, k: int, probabilities: bool, n_jobs: int, **filters: Any
    ) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """Yield each block's first row and its answers."""
        if filters:  # which may have a set for each row
            yield 0, self.top_k(X, k, probabilities, n_jobs, **filters)
            return
        if is_dask(X):
            import dask

            yield 0, dask.compute(*self.top_k(X, k, probabilities, 1))
            return
        if (head := linear_part(self.model)) and not index_of(head).screens(X):
            weights, fewer = weights_of(head).on_features_of(X)
            if fewer is not X:
                yield 0, like(head, weights).top_k(fewer, k, probabilities, n_jobs)
                return
        for rows in track(slices(X.shape[0], _BLOCK_ROWS), "Predicting"):
            yield rows.start, self.top_k(X[rows], k, probabilities, n_jobs)
