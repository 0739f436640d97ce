"""What every candidate is built from, priced for and judged against."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ..heads.promise import Request
from ..index.index import Index
from ..index.screen.full_width import NARROW
from ..index.screen.screen import Screen
from ..index.screen.stages import shortlist_of
from ..index.weights.base import Weights
from ..runtime.rows import Rows, is_sparse
from ..screens.builder import Builder
from ..screens.proved.sieve import SCOUTED_COUNTS, scouting
from .certifier import RISK, passable_miss_rate
from .operating_points import OperatingPoint
from .policy import POLICY
from .prices import price, proved_price, scan_price
from .rows.sample import Sample
from .rows.truth import Truth

_PRICED_ROWS = 64  # of a plan that no margin is fitted for


class TuningContext:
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
        builder, plain, X = self.builder, self.plain, self._priced_rows
        if X is None or is_sparse(X) or scan_price(*plain.shape) >= self.price(plain, X):
            return plain
        return self._unless_it_misses(self.cheapest([None, builder.full_width.screen()], X).index)

    @property
    def delta(self) -> float:
        """The chance of losing a given class. By Markov's inequality, the rotation then keeps the
        promise on any set of rows, with the certifier's confidence."""
        return RISK * self.request.promise.limit / self.k

    @property
    def may_prove(self) -> bool:
        return bool(self.delta) and not self.builder.obstacle_to_proof

    @cached_property
    def proved(self) -> Index:
        """The cheapest plan that keeps the promise on any rows."""
        builder, X = self.builder, self._priced_rows
        if X is None or not self.may_prove:
            return self.exact
        # The exact scan is laid out and priced only where it has a chance.
        shape, best = self.plain.shape, self.cheapest([None], X)
        if proved_price(*shape) < min(best.price, 2 * scan_price(*shape)):
            screen = self._sieved(self.delta)
            best = self.cheapest([None, screen, builder.refined(screen)], X)
        may_win = best.price >= scan_price(*shape) or shape[1] <= NARROW  # which may skip most
        if may_win and best.price >= self.price(self.exact, X):
            return self.exact
        return self._unless_it_misses(best.index)

    def proved_whatever_its_price(self) -> Index:
        """For made-up rows, which are never near one class, and so overprice a sieve."""
        shape = self.plain.shape
        if self._loses_digits or not self.may_prove or proved_price(*shape) >= scan_price(*shape):
            return self.plain
        return self.plain.with_screen(self.builder.refined(self._sieved(self.delta)))

    def proved_without_copy(self, delta: float) -> Index:
        """The same for weights in int8, beside which a second table in int8 would gain nothing."""
        screens = [None, self._sieved(delta)] if self.may_prove else [None]
        return self.cheapest(screens, self.builder.X[:_PRICED_ROWS]).index

    def _sieved(self, delta: float, with_residual: bool = False) -> Screen:
        """Scouting pays where the winner may be any class, and only real rows can show that."""
        screen = self.builder.proved(delta, with_residual)
        if self.builder.X is None or (sieve := screen.sieve) is None:
            return screen
        screens = (replace(screen, sieve=scouting(sieve, n)) for n in SCOUTED_COUNTS)
        return self.cheapest(screens, self.builder.X).index.screen

    @cached_property
    def _priced_rows(self) -> Rows | None:
        """Without calibration rows they are made up, where that is worth it and safe."""
        builder = self.builder
        if builder.X is not None:
            return builder.X[:_PRICED_ROWS]
        if builder.obstacle_to_proof or self._loses_digits:
            return None
        return builder.basis.some_rows(builder.rng)

    def _unless_it_misses(self, index: Index) -> Index:
        is_unsafe = self._loses_digits and self.truth(Sample(self.builder.X)).misses(index).any()
        return self.plain if is_unsafe else index

    def budget(self, X: Rows) -> float:
        """What exact answers cost."""
        return self.price(self.exact, X[:_PRICED_ROWS])

    def is_dearer_than_proved(self, price: float, X: Rows) -> bool:
        """That plan is built only if the least that it could cost would not settle this."""
        if not self.may_prove or price < proved_price(*self.plain.shape):
            return False
        return price >= self.price(self.proved, X)

    def miss_rate(self, tuning: Sample, n_tests: int, share: float = 1.0) -> float:
        """What is likely to certify on `n_tests` rows, with this share of the misses allowed."""
        promise = self.request.promise
        is_bursty = tuning.groups is not None and not promise.needs_labels
        passable = passable_miss_rate(1 - promise.limit * share, n_tests)
        return passable * (POLICY.grouped_miss_share if is_bursty else 1)

    def fastest_exact(self) -> Index:
        """Where the exact answer is the plan, a scan in 4 bits may be worth its building."""
        if self.exact.screen is None:
            return self.exact
        screens = self.exact.screen, self.builder.exact_in_four_bits()
        return self.cheapest(screens, self._priced_rows).index

    def truth(self, rows: Sample) -> Truth:
        exact = self.plain if self._loses_digits else self.exact
        return Truth.of(rows, self.k, exact, self.builder.n_jobs)


class ProbabilityContext(TuningContext):
    """For a head that is always asked for probabilities. Those need many classes besides the best,
    so plans are priced as for a list. A sieve loses more by that than an exact scan does."""

    def price(self, index: Index, X: Rows) -> float:
        k = min(max(self.k, POLICY.probability_list), index.n_competing)
        return price(index, X, k, self.request.batch_size)
