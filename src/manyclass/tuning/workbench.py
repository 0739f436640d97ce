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
from .certifier import RISK, passable_miss_rate
from .operating_points import OperatingPoint, Trial
from .policy import POLICY
from .prices import price, proved_price, scan_price
from .rows.pushed import pushed_rows
from .rows.sample import Sample
from .rows.truth import Truth

_PRICED_ROWS = 32  # of a plan that reads every class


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
        exact = self.cheapest([None, builder.full_width.screen()], X[:_PRICED_ROWS]).index
        return plain if self._loses_digits and self.truth(Sample(X)).misses(exact).any() else exact

    @property
    def chance(self) -> float:
        """Of losing a given class. By Markov's inequality, the rotation then keeps the promise on
        any set of rows, with the certifier's confidence."""
        return RISK * self.request.promise.limit / self.k

    @cached_property
    def proved(self) -> Index:
        """The cheapest plan that keeps the promise on any rows."""
        builder, plain = self.builder, self.plain
        if not (builder.has_signs and self.chance) or (self._loses_digits and builder.X is None):
            return self.exact
        X = builder.basis.some_rows(builder.rng) if builder.X is None else builder.X
        if proved_price(*plain.shape) >= self.price(self.exact, X[:_PRICED_ROWS]):
            return self.exact
        screen = builder.proved(self.chance)
        rigorous = builder.full_width.screen() if builder.X is None else self.exact.screen
        screens = self.exact.screen, rigorous, screen, builder.full_width.refining(screen)
        index = self.cheapest(screens, X[:_PRICED_ROWS]).index
        return plain if self._loses_digits and self.truth(Sample(X)).misses(index).any() else index

    def budget(self, X: Rows) -> float:
        """What exact answers cost."""
        return self.price(self.exact, X[:_PRICED_ROWS])

    def is_dearer_than_proved(self, price: float, X: Rows) -> bool:
        """That plan is built only if its scan alone would not settle this."""
        if not self.builder.has_signs or price < proved_price(*self.plain.shape):
            return False
        return price >= self.price(self.proved, X[:_PRICED_ROWS])

    def trials(self, rows: Sample, n_tests: int, share: float = 1.0) -> list[Trial]:
        """These rows must be likely to certify on `n_tests` more, with this share of the misses
        that the promise allows. An agreement must also stand drift."""
        limit, truth = self.request.promise.limit * share, self.truth(rows)
        passable = passable_miss_rate(1 - limit, n_tests)
        if self.request.promise.needs_labels:
            return [Trial(truth, passable)]
        pushed = self.truth(Sample(pushed_rows(truth, POLICY.pushed_rows, self.builder)))
        return [
            Trial(truth, min(passable, POLICY.like_misses * limit)),
            Trial(pushed, min(POLICY.pushed_misses * limit, 0.9), False),
        ]

    def fastest_exact(self) -> Index:
        """Where the exact answer is the plan, a scan in 4 bits may be worth its building."""
        if self.exact.screen is None:
            return self.exact
        screens = self.exact.screen, self.builder.exact_in_four_bits()
        return self.cheapest(screens, self.builder.X[:_PRICED_ROWS]).index

    def truth(self, rows: Sample) -> Truth:
        exact = self.plain if self._loses_digits else self.exact
        return Truth.of(rows, self.k, exact, self.builder.n_jobs)
