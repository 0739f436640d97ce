"""What every candidate is built from, priced for and judged against."""

from collections.abc import Iterable
from functools import cached_property

from ..heads.promise import Request
from ..index.index import Index
from ..index.screen.screen import Screen
from ..index.screen.stages import shortlist_of
from ..index.weights.base import Weights
from ..runtime.rows import Rows
from ..screens.builder import Builder
from .operating_points import OperatingPoint
from .prices import price, scan_price
from .rows.sample import Sample
from .rows.truth import Truth


class Workbench:
    """A head's weights, a builder of its screens, and the calls that a request is for."""

    def __init__(self, weights: Weights, builder: Builder, request: Request) -> None:
        self.builder, self.request, self.k = builder, request, request.agreement_at
        self.plain = Index(weights)
        # Screens verify in float32, and a float64 head may depend on its last digits.
        self._loses_digits = weights is not weights.in_float32

    def price(self, index: Index, X: Rows) -> float:
        return price(index, X, self.k, self.request.batch_size)

    def cheapest(self, screens: Iterable[Screen | None], X: Rows) -> OperatingPoint:
        indexes = map(self.plain.with_screen, screens)
        points = (OperatingPoint(index, self.price(index, X)) for index in indexes)
        return min(points, key=lambda point: point.price)

    def refined_or_not(self, screen: Screen) -> list[Screen]:
        may_refine = self.builder.has_dense_rows and screen.scan.rule.verifies
        return [screen, self.builder.refined(screen)] if may_refine else [screen]

    def with_shortlist(self, screen: Screen, size: int, X: Rows) -> OperatingPoint:
        return self.cheapest(self.refined_or_not(screen.keeping(shortlist_of(size))), X)

    @cached_property
    def exact(self) -> Index:
        """The cheaper of the two plans that always give the head's answer."""
        builder, plain, X = self.builder, self.plain, self.builder.X
        if not builder.has_dense_rows or scan_price(*plain.shape) >= self.price(plain, X):
            return plain
        exact = self.cheapest([None, builder.full_width.screen()], X[:32]).index
        return plain if self._loses_digits and self.truth(Sample(X)).misses(exact).any() else exact

    def fastest_exact(self) -> Index:
        """Where the exact answer is the plan, a scan in 4 bits may be worth its building."""
        if self.exact.screen is None:
            return self.exact
        screens = self.exact.screen, self.builder.exact_in_four_bits()
        return self.cheapest(screens, self.builder.X[:32]).index

    def truth(self, rows: Sample) -> Truth:
        exact = self.plain if self._loses_digits else self.exact
        return Truth.of(rows, self.k, exact, self.builder.n_jobs)
