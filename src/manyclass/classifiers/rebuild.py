"""A gallery's next screen, which is built in the background while its classes go on changing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..heads.compressed import CompressedHead, weights_of, with_edit
from ..heads.edits import Edit
from ..index.weights.dense import Float32Weights
from ..runtime.jobs import Job
from ..runtime.rows import Array, to_float32

_FEW_CHANGES = 256  # that a call can catch up with at once


@dataclass(frozen=True, eq=False)
class Rebuild:
    """A job that compresses the gallery as it was, and what has changed since."""

    job: Job
    source: Array  # each class's number then, or −1 if it is new or has changed
    n_changes: int = 0  # since the job's screen was fitted

    @classmethod
    def begun(cls, work: Callable[[], CompressedHead], n_classes: int) -> Self:
        return cls(Job(work), np.arange(n_classes, dtype=np.int32))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle of the gallery has none, and begins its own."""
        return type(None), ()

    def after(self, edit: Edit, n_changes: int) -> Self:
        source = np.append(self.source, np.full(edit.new.n_classes if edit.new else 0, -1, "i4"))
        return replace(self, source=source[edit.source], n_changes=self.n_changes + n_changes)

    def advanced(self, now: CompressedHead) -> tuple[CompressedHead | None, Self | None]:
        """Return the new head for the gallery as it is now, or else what is to bring one."""
        if self.job.is_cancelled:  # by a copy of the gallery, or by a change that then failed
            return None, None
        if self.job.is_running:
            return None, self
        if not self.job.outcome.done():  # this process was forked
            return None, None
        if error := self.job.outcome.exception():
            self.job.cancel()  # where a warning raises, it must not undo every later change
            warnings.warn(f"The gallery keeps its old screen for now: {error}", stacklevel=6)
            return None, None
        catch_up = partial(_caught_up, self.job.outcome.result(), self.source, now)
        if np.count_nonzero(self.source < 0) <= _FEW_CHANGES:
            return catch_up(), None
        return None, replace(self.begun(catch_up, now.n_classes), n_changes=self.n_changes)


def _caught_up(then: CompressedHead, source: Array, now: CompressedHead) -> CompressedHead:
    weights, source, changed = weights_of(now), source.copy(), np.flatnonzero(source < 0)
    source[changed] = then.n_classes + np.arange(len(changed))
    new = Float32Weights(to_float32(weights[changed]), to_float32(weights.bias[changed]))
    return with_edit(then, Edit(now.classes, source, new if len(changed) else None))
