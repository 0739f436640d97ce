"""Weights after classes were added, replaced or removed, which share the original's memory."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from ... import _native
from ...runtime.rows import Array
from .base import Weights
from .dense import DroppedWeights, Float32Weights, Float64Weights
from .low_precision import HalfWeights, Int8Weights
from .validation import weights_for

_CLAIMING = Lock()


@dataclass(eq=False)
class _Shelf:
    """Room for added rows. Heads share it, and each sees the rows up to its own last."""

    rows: Array
    n_taken: int

    def claim(self, start: int, n_rows: int) -> bool:
        with _CLAIMING:
            if is_free := start == self.n_taken <= len(self.rows) - n_rows:
                self.n_taken += n_rows
            return is_free


class EditedWeights(Weights):
    """Class c has row `places[c]` of the base's rows followed by the added ones."""

    def __init__(
        self, base: Weights, added: Array, places: Array, bias: Array, shelf: _Shelf | None = None
    ) -> None:
        super().__init__((len(places), base.n_features), bias, base.nbytes + added.nbytes)
        self.base, self.added, self.places = base, added, places
        self._shelf = shelf or _Shelf(added, len(added))
        self.value_bytes = base.value_bytes
        self.rounds_for_sparse_rows = base.rounds_for_sparse_rows
        _ = self.native  # which refuses parts that do not fit together

    def __getitem__(self, index: Any) -> Array:
        classes, *features = index if isinstance(index, tuple) else (index,)
        places = np.ravel(wanted := self.places[classes])
        is_added = places >= self.base.n_classes
        rows = self.base[np.where(is_added, 0, places)]
        rows[is_added] = self.added[places[is_added] - self.base.n_classes]
        return rows.reshape(*wanted.shape, self.n_features)[..., *features]

    def to_array(self) -> Array:
        return self._gathered

    @cached_property
    def _gathered(self) -> Array:
        return super().to_array()

    def tidied(self) -> Weights:
        kept = self.places < self.base.n_classes
        if not (isinstance(self.base, HalfWeights | Int8Weights) and kept.any()):
            return Float32Weights(super().to_array(), self.bias)
        base = self.base.take(self.places[kept], self.bias[kept])
        places = np.argsort(np.argsort(~kept, kind="stable")).astype(np.int32)
        return base if kept.all() else EditedWeights(base, self[~kept], places, self.bias)

    def with_rows(self, source: Array, new: Array, bias: Array) -> "EditedWeights":
        shelf, places, n_added = self._shelf, self.places, len(self.added)
        if len(new) and not shelf.claim(n_added, len(new)):
            places, is_added = places.copy(), places >= self.base.n_classes
            n_added = int(np.count_nonzero(is_added))  # those that were removed stay behind
            room = np.empty((2 * n_added + len(new), self.n_features), np.float32)
            room[:n_added] = self.added[places[is_added] - self.base.n_classes]
            places[is_added] = self.base.n_classes + np.arange(n_added)
            shelf = _Shelf(room, n_added + len(new))
        if len(new):
            shelf.rows[n_added : n_added + len(new)] = new
        new_places = self.base.n_classes + n_added + np.arange(len(new), dtype=np.int32)
        places = np.append(places, new_places).take(source).astype(np.int32, copy=False)
        return EditedWeights(self.base, shelf.rows[: n_added + len(new)], places, bias, shelf)

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.base.native, self.added, self.places, self.bias)


def edited(weights: Weights, source: Array, new: Weights | None = None) -> Weights:
    """Return weights whose class c is number `source[c]` of these followed by the new ones."""
    if isinstance(weights, DroppedWeights) and new is None:
        return DroppedWeights(len(source), weights.n_features)
    bias = (weights.bias if new is None else np.append(weights.bias, new.bias)).take(source)
    if hasattr(weights, "edited"):  # sparse kinds are copied
        return weights.edited(source, new, bias)
    rows = np.empty((0, weights.n_features), np.float32) if new is None else new.to_array()
    if isinstance(weights, Float64Weights):  # nearly always so small that a copy is as quick
        return weights_for(np.vstack([weights.to_array(), rows])[source], bias)
    if not isinstance(weights, EditedWeights):
        places = np.arange(weights.n_classes, dtype=np.int32)
        weights = EditedWeights(weights, np.empty_like(rows[:0], np.float32), places, weights.bias)
    return weights.with_rows(source, rows, bias.astype(np.float32, copy=False))
