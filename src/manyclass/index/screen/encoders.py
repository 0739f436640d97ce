"""How a row becomes the query that a table is multiplied with (native/core/encoders.h)."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ... import _native
from ...runtime.caches import WithCaches
from ...runtime.rows import Array
from .table import Table


@dataclass(frozen=True, eq=False)
class Projector(WithCaches):
    """The pseudo-classifiers. A row's spread is the norm of outputs * spread_weights."""

    rank: int
    weights: Array  # (n_features, width), where the width is the rank in whole lanes
    bias: Array
    spread_weights: Array

    takes_sparse_rows = True

    @cached_property
    def native(self) -> _native.Projecting:
        return _native.Projector(self.weights, self.bias, self.spread_weights)


@dataclass(frozen=True, eq=False)
class RoundedProjector:
    """Pseudo-classifiers in int8, a feature at a time, for long sparse rows. It gives no spread."""

    rank: int
    codes: Array  # (n_features, width), as `round_by_feature` gives them with their grids
    grids: Array
    bias: Array

    takes_sparse_rows = True

    @property
    def native(self) -> _native.Encoder:
        return _native.RoundedProjector(self.codes, self.grids, self.bias, self.rank)


@dataclass(frozen=True, eq=False)
class Balancer:
    """Maps a row to (row − mean) * gain, which spans the int8 range as evenly as the weights do."""

    mean: Array
    gain: Array
    error_weight: float

    rank = None
    takes_sparse_rows = False

    @property
    def native(self) -> _native.Balancer:
        return _native.Balancer(self.mean, self.gain, self.error_weight)


@dataclass(frozen=True, eq=False)
class TableProjector:
    """Pseudo-classifiers in int8, as a table that the balanced row scans. The balancer's spread
    counts toward the row's by `balanced_weight`."""

    rank: int
    balancer: Balancer
    table: Table
    spread_weights: Array
    balanced_weight: float

    takes_sparse_rows = True

    @property
    def native(self) -> _native.Projecting:
        parts = self.balancer.native, self.table.for_scanning
        return _native.TableProjector(*parts, self.spread_weights, self.balanced_weight)


@dataclass(frozen=True, eq=False)
class FineProjector:
    """A projection in int16 of (row − mean) * gain, which bounds what it rounds away."""

    mean: Array
    gain: Array
    codes: Array  # (width / 16, n_features in whole lanes / 2, 16, 2)
    scale: Array  # of each output
    spread_weights: Array
    # What the row's rounding error and its norm add to its spread, and the norm to any one output.
    errors: Array

    @property
    def rank(self) -> int:
        return len(self.scale)

    @property
    def native(self) -> _native.Projecting:
        parts = self.mean, self.gain, self.codes, self.scale, self.spread_weights, self.errors
        return _native.FineProjector(*parts)


@dataclass(frozen=True, eq=False)
class SignEncoder:
    """For a table of signs. The projector's outputs are rounded at random, by `dither`.

    To a row's spread come both parts' steps, and its size for float32's sake, by these weights.
    """

    projector: FineProjector | Projector | TableProjector
    n_signs: int
    dither: Array
    sign_step_weight: float
    step_weight: float
    size_weights: Array

    takes_sparse_rows = False

    @property
    def rank(self) -> int:
        return self.projector.rank

    @property
    def native(self) -> _native.Encoder:
        weights = self.sign_step_weight, self.step_weight, self.size_weights
        return _native.SignEncoder(self.projector.native, self.n_signs, self.dither, *weights)


Encoder: TypeAlias = Projector | RoundedProjector | TableProjector | SignEncoder | Balancer
