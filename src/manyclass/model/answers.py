"""A model's answers to some rows."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..runtime.rows import Array


@dataclass(frozen=True, eq=False)
class Answers:
    """What :meth:`Model.answer` returns. A part that the model does not have is None.

    Attributes
    ----------
    labels : (rows, top)
        Best first. A place that no label fills has None.
    scores, probabilities : (rows, top)
        Such a place has −∞ and 0.
    names : (rows, top)
        Each label's name in the model's code list.
    accepted : (rows,)
        Under a promise on precision, whether the first label can go unread.
    parents : (rows,)
        If it cannot, its nearest ancestor that can, or else None.
    counts : (rows,)
        How many of each row's places are filled.
    """

    labels: Array
    scores: Array
    probabilities: Array | None
    names: Array | None
    accepted: Array | None
    parents: Array | None
    counts: Array

    def __len__(self) -> int:
        return len(self.labels)

    def records(self) -> list[dict[str, Any]]:
        """Return a dict of plain values for each row, with only its filled places."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        counts = parts.pop("counts").tolist()
        columns = {
            name: [row[:n] for row, n in zip(part.tolist(), counts, strict=True)]
            if part.ndim == 2
            else part.tolist()
            for name, part in parts.items()
            if part is not None
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def cut_short(part: Array, counts: Array, filler: Any) -> Array:
    """Return a part of (rows, top) with the filler in each row's places past its count."""
    is_spare = np.arange(part.shape[1]) >= counts[:, None]
    if not is_spare.any():
        return part
    part = part.astype(object if filler is None else part.dtype)
    part[is_spare] = filler
    return part
