"""What a change to a head's classes comes to, in labels and in rows of weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..index.weights.base import Weights
from ..index.weights.validation import weights_for
from ..runtime.labels import as_labels, bearers, joined, label_list
from ..runtime.rows import Array


@dataclass(frozen=True, eq=False)
class Edit:
    """Class c becomes number `source[c]` of the old classes followed by the new ones."""

    classes: Array
    source: Array
    new: Weights | None = None

    @classmethod
    def adding(
        cls, known: Array, n_features: int, weights: Any, bias: Any, classes: Any, replace: bool
    ) -> Self:
        """A class that is replaced keeps its place. Labels by default carry the numbering on."""
        new = weights_for(weights, bias)
        if new.n_features != n_features:
            raise ValueError(
                f"weights has {new.n_features} features, but the model expects {n_features}."
            )
        if classes is None and (replace or known.dtype.kind not in "iu"):
            raise ValueError("Name the new classes with classes=.")
        if classes is None:
            classes = int(known.max()) + 1 + np.arange(new.n_classes)
        if (labels := as_labels(classes)).shape != (new.n_classes,):
            raise ValueError(f"classes needs one value for each of the {new.n_classes} new rows.")
        return cls(*placed(known, labels, replace), new)

    @classmethod
    def removing(cls, known: Array, labels: Any, fewest: int = 2) -> Self:
        stays = np.ones(len(known), bool)
        for indices in _all_found(known, label_list(labels)).values():
            stays[indices] = False
        if np.count_nonzero(stays) < fewest:
            left = "at least two classes" if fewest == 2 else "a class"
            raise ValueError(f"That would leave too few: the model needs {left}.")
        return cls(known[stays], np.flatnonzero(stays).astype(np.int32))


def placed(known: Array, labels: Array, replace: bool) -> tuple[Array, Array]:
    """Return an edit's `classes` and `source`, for new classes of these labels."""
    if len(found := bearers(known, labels)) < len(labels):
        raise ValueError("A new class has the label of another class that is being added.")

    source = np.arange(len(known) + len(labels), dtype=np.int32)
    stays = np.ones(len(source), bool)
    for row, (label, old) in enumerate(found.items(), len(known)):
        if old and not replace:
            raise ValueError(
                f"A new class has the label of another class, {label!r}: see replace=True."
            )
        if old:
            source[old[0]], stays[[*old[1:], row]] = row, False
    everyone = joined(known, labels[stays[len(known) :]])
    if not stays[: len(known)].all():
        everyone = np.delete(everyone, np.flatnonzero(~stays[: len(known)]))
    return everyone, source[stays]


def renamed(known: Array, names: Mapping[Any, Any]) -> Array:
    """All are renamed at once, so two classes may swap their labels."""
    if not isinstance(names, Mapping):
        raise TypeError(f"Give a dict from old labels to new ones, not {type(names).__name__}.")
    labels, seen = known.tolist(), set(known.tolist()) - set(names)
    for name, indices in zip(names.values(), _all_found(known, list(names)).values(), strict=True):
        if name in seen:
            raise ValueError(f"Two classes would have the label {name!r}.")
        seen.add(name)
        for index in indices:
            labels[index] = name
    return as_labels(labels) if names else known


def _all_found(known: Array, labels: list[Any]) -> dict[Any, list[int]]:
    found = bearers(known, as_labels(labels))
    if missing := [label for label, indices in found.items() if not indices]:
        raise ValueError(f"There is no class {missing[0]!r}.")
    return found
