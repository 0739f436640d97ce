"""Data files, read to train a model or as a model's own training file was."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..datasets.columns import folded
from ..datasets.data import read_data
from ..datasets.dataset import Dataset, Schema
from ..datasets.joining import read_all
from ..datasets.labels import warn_of_lookalikes
from ..datasets.spellings import in_one_spelling
from ..datasets.text import listing, quoted
from ..format.file import ModelFile, read
from ..runtime.labels import are_sets, comparable, indices_among
from ..runtime.notes import logger
from ..runtime.rows import Array
from .encoding import encoded
from .parts import Parts


def read_verified(path: Path) -> ModelFile:
    """For the commands that vouch for a model or copy its weights."""
    file = read(path)
    if file.version == 1:
        logger.warning(f"{path} is in format 1, which has no checksums. Saving it again adds them.")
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
        logger.info(f"Label: column {quoted(found.label)}. {kind}: {taken}.")
    return dataset


def labelled_rows(dataset: Dataset) -> Dataset:
    """Leave out the rows with no label yet, and say how many."""
    if n_left := len(dataset) - len(labelled := dataset.labelled()):
        rows = (
            "rows with no label" if dataset.paths is None else "files outside every class's folder"
        )
        logger.warning(f"{rows} are left out: {n_left:,}.")
    return labelled


def read_for(
    model: Parts,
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
    if not (takes_text := model.takes == "text") and text:
        raise ValueError(f"This model takes {model.takes}, and not text.")
    schema = replace(
        model.schema,
        n_features=model.n_features,
        ids=tuple(ids or ()),
        takes_text=takes_text,
        text=tuple(text) if text else model.schema.text,
        label_separator=separator or model.schema.label_separator,
        text_is_chosen=bool(text),
        encoding=encoding,
        labels_as_typed=as_typed or not uses_labels,
        skips_labels=not uses_labels,
        classes=model.classes,
    )
    found = (dataset := read_data(path, label, schema)).schema.text
    if found and not text and folded(found[0]) not in map(folded, schema.text or ()):
        logger.info(f"Text: column {quoted(found[0])}.")
    if dataset.y is None:
        return dataset
    return in_one_spelling([(path, dataset)], model.classes.tolist(), schema.labels_as_typed)[0]


def comparable_for(model: Parts, labels: Array, dataset: Dataset) -> Array:
    """Where either side has numbers, as LIBSVM text does, "+1", "1.0" and 1 are one class."""
    is_libsvm = (model.schema.first_index, dataset.schema.first_index) != (None, None)
    kinds = {model.classes.dtype.kind, dataset.require_labels().dtype.kind}
    return comparable(labels, are_numbers=is_libsvm or bool(kinds & set("iuf")))


def model_labels(model: Parts, dataset: Dataset) -> Array:
    """Return a file's labels as the model writes them."""
    if are_sets(y := dataset.require_labels()):
        raise ValueError("Accuracy needs one label a row, and these rows have several.")
    found = indices_among(
        *(comparable_for(model, labels, dataset) for labels in (model.classes, y))
    )
    return np.where(found >= 0, model.classes.astype(object)[found], y.astype(object))


def encoded_for(
    model: Parts, dataset: Dataset, n_jobs: int, only_to_search: bool = False
) -> Dataset:
    encoder = model.encoder if dataset.needs_encoding else None
    return encoded(dataset, encoder, n_jobs, model.classifier if only_to_search else None)
