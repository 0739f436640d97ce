"""A screen for a program that has the head's weights already, such as llama.cpp."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from ..heads.compressed import CompressedHead, certified, index_of, request_of
from ..heads.linear import LinearHead
from ..heads.promise import Request
from ..index.index import Index
from ..index.screen.screen import Screen, nbytes
from ..index.weights.hosted import HostedWeights
from ..runtime.rows import Rows
from .compress import calibrate, checked
from .context import TuningContext

# In bytes a weight: 0.45 of a head in Q8_0. Residual signs only save time, so they must fit in it.
_LARGEST_FILE = 0.45 * 34 / 32
_OTHER_BYTES = 20  # a class's label, bias, checksum and norm


class HostContext(TuningContext):
    """The host's weights are about as small as a copy in int8 would be, so no plan keeps one."""

    def refined_or_not(self, screen: Screen) -> list[Screen]:
        return [screen]

    @cached_property
    def proved(self) -> Index:
        if not self.may_prove:
            return self.exact
        screen, (n_classes, n_features) = (
            self._sieved(self.delta, with_residual=True),
            self.plain.shape,
        )
        n_bytes = nbytes(replace(screen, sieve=None, coder=None)) + n_classes * _OTHER_BYTES
        is_small = n_bytes <= _LARGEST_FILE * n_classes * n_features
        return self.plain.with_screen(screen if is_small else replace(screen, residual=None))

    def budget(self, X: Rows) -> float:
        return self.price(self.plain, X)

    def fastest_exact(self) -> Index:
        return self.exact


def screen_only(
    head: LinearHead,
    scale: float,
    request: Request,
    X: Any,
    y: Any,
    groups: Any,
    random_state: Any,
    n_jobs: int | None,
) -> CompressedHead:
    """Return a compressed head that can only be saved. `scale` takes the host's weights to its."""
    if request.precision:
        raise ValueError("A screen alone keeps no weights, so it takes no precision for them.")
    head, rows = checked(head, X, y, groups)
    fast = calibrate(head, request, rows, None, random_state, n_jobs, HostContext)
    index = index_of(fast)
    # The coder and the rows' profile serve only edits and drift, which the C library lacks.
    index = replace(
        index,
        weights=HostedWeights.of(index.weights, scale),
        screen=index.screen and replace(index.screen, coder=None),
        profile=None,
    )
    return certified(fast.head, index, request_of(fast), fast.report)
