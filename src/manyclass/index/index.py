"""Weights, and the screen if any that finds their best classes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _native
from ..runtime.blocks import slices
from ..runtime.caches import WithCaches
from ..runtime.rows import Array, Rows, is_sparse, to_float32, to_native, values_a_row
from ..runtime.threads import map_threads
from .best import Best, fill, run_exact_search, run_search, run_selected
from .links import Link
from .plan import Plan
from .profile import RowProfile
from .questions import TOLERANCE, LongList, Tail, probability_terms
from .screen.enrolment import enrolled, renumbered
from .screen.full_width import FullWidth
from .screen.screen import Screen
from .screen.sieve import BLOCK
from .screen.stages import KeepRule
from .selector import Lists, Selector
from .weights.base import Weights
from .weights.dense import Float64Weights
from .weights.edited import edited

_PROBABILITY_ROWS = 48
_BATCH_ROWS = 12  # from here on, rows share a table's bytes, and arithmetic is the limit


class Work(NamedTuple):
    """What a search does for the mean row."""

    visits: float  # calls of the scan
    scanned: float  # classes and buckets scanned
    collected: float
    refined: float
    verified: float
    planes: float  # that a sieve counted, each for a block of classes
    records: float  # classes that it passed on to all of their signs


@dataclass(frozen=True, eq=False)
class Index(WithCaches):
    """Weights and a screen, or none. It answers every question about rows, by class numbers."""

    weights: Weights
    screen: Screen | None = None
    # Lifts unverified estimates in a second pass for probabilities. With None, and no tail, the
    # estimates are not known to add up truly, so every class is scored.
    tail_margin: float | None = 0.0
    tail: Tail | None = None  # if the search itself gives them
    long_lists: tuple[LongList, ...] = ()  # shortest first
    profile: RowProfile | None = None  # of the calibration rows
    tolerance: float = 0.0  # the most that classes which are only bounded may move a probability

    @property
    def shape(self) -> tuple[int, ...]:
        return self.weights.shape

    @cached_property
    def n_competing(self) -> int:
        return self.weights.n_competing

    @cached_property
    def plan(self) -> Plan:
        return Plan("plain") if self.screen is None else self.screen.plan

    @cached_property
    def rule(self) -> KeepRule:
        """Plain scoring has the base rule, which has no bounds and verifies."""
        return self.screen.scan.rule if self.screen else KeepRule()

    @cached_property
    def is_proved(self) -> bool:
        """Whether it keeps its agreement with these weights on any rows."""
        return self.screen is None or self.screen.is_proved

    @property
    def has_signs(self) -> bool:
        return self.screen is not None and self.screen.scan.table.traits.has_signs

    @cached_property
    def has_estimates(self) -> bool:
        """A ranking's estimates stand for scores only where nothing is verified."""
        return self.screen is not None and not (self.screen.scan.ranks and self.rule.verifies)

    def with_screen(self, screen: Screen | None) -> Self:
        return replace(self, screen=screen)

    def checked(self) -> Self:
        """Raise now, and not at the first prediction, if the parts do not fit together."""
        if self.screen is not None:
            self.best(np.zeros((1, self.weights.n_features), np.float32), 1)
        if (self.tail or self.long_lists) and not self.rule.bounds_every_class:
            raise ValueError("A tail and long lists need a screen under the margin rule.")
        if self.profile and self.profile.mean.shape != self.shape[1:]:
            raise ValueError("The rows' profile does not match its head.")
        return self

    def edited(self, source: Array, new: Weights | None = None) -> Self:
        """Return the search whose class c is number `source[c]` of these and then the new ones."""
        weights = edited(self.weights, source, new)
        n_old, n_new = self.weights.n_classes, new.n_classes if new else 0
        screen = self.screen and renumbered(self.screen, source, n_old + n_new)
        if screen and n_new:
            screen = enrolled(screen, weights, self.profile, np.flatnonzero(source >= n_old))
        return replace(self, weights=weights, screen=screen)

    @property
    def exact(self) -> "Index":
        """A search that never misses. Behind a screen it takes a quarter of the head's memory."""
        return self._exact if self.plan.mode == "screen" else self

    @cached_property
    def _exact(self) -> "Index":
        return exact_index(self.weights, self.profile)

    def drift(self, X: Rows) -> float | None:
        """How far these rows are from the calibration rows, if those are known."""
        return self.profile.drift(self.profile.distances(X), self.gaps(X)) if self.profile else None

    def gaps(self, X: Rows) -> Array:
        """Return how far each row's best score is above its next."""
        scores = self.best(X, min(2, self.n_competing))[1].astype(float)
        return scores[:, 0] - scores[:, -1]

    def screens(self, X: Rows) -> bool:
        """Whether these rows are screened. A full-width scan gains nothing on sparse ones."""
        if self.screen is None:
            return False
        return not is_sparse(X) or self.screen.scan.encoder.takes_sparse_rows

    def scores(self, X: Rows) -> Array:
        return self.weights.scores(X)

    def best(self, X: Rows, k: int, n_jobs: int | None = None, routed: bool = True) -> Best:
        """Unless it is `routed`, no bucket is skipped on a fitted margin."""
        if not self.screens(X):
            return self.weights.best(X, k, n_jobs)
        if self._exact_bytes:
            return run_exact_search(self._cascade_for(X), self._exact_bytes, X, k, n_jobs)
        return run_search(self._asked(k, routed).top_k, X, k, n_jobs)

    def near_best(
        self, X: Rows, k: int, depth: int, least: Array, slack: Array, n_jobs: int | None
    ) -> Best:
        """As `best` for `depth` classes. But one may be left out, for class −1, if it is below its
        row's least score, or over its row's slack below the k-th best."""
        if not self.screens(X):
            return self.weights.best(X, depth, n_jobs)
        answer = partial(self._asked(k).top_k_near, k)
        return run_search(answer, X, depth, n_jobs, to_float32(least), to_float32(slack))

    def best_selected(
        self, X: Rows, k: int, selector: Selector, least: Array | None, n_jobs: int | None
    ) -> Best:
        """Any screen must be proved."""
        if not self.screens(X):
            return self.weights.best_selected(X, k, selector, least, n_jobs)
        return run_selected(self._cascade_for(X), X, k, selector, least, n_jobs)

    def winners(self, X: Rows, n_jobs: int | None = None) -> Array:
        """Return each row's best class. A screen may know it without its score."""
        if self._exact_bytes or not self.screens(X):
            return self.best(X, 1, n_jobs)[0].ravel()
        indices = np.empty((X.shape[0], 1), np.int32)
        fill(self._cascade.top_k, X, n_jobs, indices, None)
        return indices.ravel()

    def most_probable(
        self, X: Rows, k: int, link: Link, n_jobs: int | None = None, routed: bool = True
    ) -> Best:
        """Return each row's best classes, with their probabilities for scores."""
        return self._probable(X, k, link, n_jobs, routed)[:2]

    def scored_probabilities(
        self, X: Rows, k: int, link: Link, n_jobs: int | None
    ) -> tuple[Array, Array, Array]:
        """Return each row's best classes, their scores and their probabilities, from one search."""
        indices, probabilities, scores = self._probable(X, k, link, n_jobs, True)
        scores = self.scores_of(X, indices, n_jobs) if scores is None else scores[:, :k]
        return indices, scores, probabilities

    def scores_of(self, X: Rows, indices: Array, n_jobs: int | None) -> Array:
        """Return the exact scores of each row's classes, best first. Class −1 has −∞."""
        ordered = np.sort(indices)
        ends = np.append(0, np.count_nonzero(is_class := ordered >= 0, axis=1).cumsum())
        listed = Selector(listed=Lists.in_turn(ordered[is_class], ends))
        return self.weights.best_selected(X, indices.shape[1], listed, None, n_jobs)[1]

    def _probable(
        self, X: Rows, k: int, link: Link, n_jobs: int | None, routed: bool
    ) -> tuple[Array, Array, Array | None]:
        """Return classes and probabilities, and the scores if the search kept them."""
        if self.plan.ranking and not self.rule.verifies:  # whose level means nothing
            link = replace(link, calibration=None)
        depth = min(max(k, 2 if link.calibration else 1), self.n_competing)
        if not link.is_shared:
            indices, scores = self.best(X, depth, n_jobs, routed)
            return indices[:, :k], link.of_all(scores.copy())[:, :k], scores
        # The best class's probability needs only the true second, which a ranking may miss.
        if depth > k and (self.has_estimates or not self.screens(X)):
            indices, scores = self.best(X, depth, n_jobs, routed)
            if scores.dtype != np.float32:
                return indices[:, :1], link.of_best(scores, self.n_competing), scores
            native = probability_terms(link, None, k, self.n_competing, 0.0)[0]
            _native.calibrate_best(
                native, scores, confidences := np.empty((len(scores), 1), np.float32)
            )
            return indices[:, :1], confidences, scores
        if not (self.screens(X) and self.rule.bounds_every_class and (self.tail or self.tolerance)):
            best = self.best(X, k, n_jobs, routed)
            return best[0], self._second_pass(X, best, link, n_jobs), best[1]
        indices, found = self._in_one_search(X, k, link, n_jobs, routed, self.tail, None)
        if math.isnan(np.vdot(found, found)):  # the quickest test of so few
            rows = np.flatnonzero(np.isnan(found[:, 0]))
            best = self.best(X[rows], k, n_jobs, routed)
            indices[rows], found[rows] = best[0], self._second_pass(X[rows], best, link, n_jobs)
        return indices, found, None

    def most_probable_if_peaked(
        self,
        X: Rows,
        k: int,
        link: Link,
        n_jobs: int | None = None,
        routed: bool = True,
        selector: Selector | None = None,
    ) -> Best:
        """Nothing is estimated. A row with too many likely classes has NaN for a probability."""
        return self._in_one_search(X, k, link, n_jobs, routed, None, selector)

    def _in_one_search(
        self,
        X: Rows,
        k: int,
        link: Link,
        n_jobs: int | None,
        routed: bool,
        tail: Tail | None,
        selector: Selector | None,
    ) -> Best:
        search = self._asked(k, routed).most_probable
        how = probability_terms(
            link, tail, k, self.n_competing, self.tolerance if tail else TOLERANCE
        )
        if selector is None:
            return run_search(partial(search, *how), X, k, n_jobs, None)

        def answer(rows: Any, indices: Array, out: Array, theirs: Selector) -> None:
            search(*how, rows, indices, out, theirs.native)

        return run_search(answer, X, k, n_jobs, selector)

    def draw(
        self, X: Rows, temperature: float, seeds: Array, least: Array, n_jobs: int | None
    ) -> Array:
        """Draw from each row's softmax over the classes that reach its least score."""
        indices = np.empty((X.shape[0], 1), np.int32)
        fill(
            partial(self._asked(1, routed=False).draw, temperature),
            X,
            n_jobs,
            indices,
            seeds,
            least,
        )
        return indices.ravel()

    def nucleus(
        self, X: Rows, k: int, temperature: float, share: float, n_jobs: int | None
    ) -> tuple[Best, Array]:
        """Return the k best, and the least score of those that make this share of a softmax."""
        tail = _native.Tail(self.tail.margin if self.tail else self.tail_margin or 0, 0, 0)
        answer = partial(self._asked(k, routed=False).nucleus, temperature, share, tail)
        least = np.empty(X.shape[0], np.float32)
        return run_search(answer, X, k, n_jobs, least), least

    def _second_pass(self, X: Rows, best: Best, link: Link, n_jobs: int | None) -> Array:
        if not self.screens(X) or (self.tail_margin is None and self.plan.mode == "exact"):
            return self.weights.probabilities(X, best, link)
        if (margin := self.tail_margin) is None or not self.has_estimates:
            # The screen may pass over a better class, which must count
            return link.among_all(best, X, self.scores, self.weights.n_classes)
        if self.plan.ranking:  # only differences mean anything, which suits no other link
            link = Link("softmax", link.temperature)
        indices, probabilities = best[0], best[1].copy()
        map_threads(
            lambda rows: self._cascade.normalise(
                link.native(self.n_competing),
                margin,
                to_native(X, rows),
                indices[rows],
                probabilities[rows],
            ),
            slices(X.shape[0], _PROBABILITY_ROWS),
            n_jobs,
        )
        return probabilities

    def work(self, X: Rows, k: int) -> Work:
        shape = (X.shape[0], k)
        outputs = np.empty(shape, np.int32), np.empty(shape, np.float32) if k > 1 else None
        counts = self._asked(k).work(to_native(X), *outputs)
        return Work(*(count / X.shape[0] for count in counts))

    def dot_products(self, X: Rows, k: int) -> float:
        """The paper's count a row: pseudo-classifiers, or classes scanned, plus classes checked."""
        if not self.screens(X):
            return float(self.weights.n_classes)
        work = self.work(X, k)
        return (self.plan.rank or work.scanned) + max(work.refined, work.verified)

    def multiply_adds(self, X: Rows, k: int) -> float:
        """All of a row's: to project, route, decode, score the mean class and check classes."""
        n_values = values_a_row(X)
        if not self.screens(X):
            return self.weights.entries_read(X)
        work, rank = self.work(X, k), self.plan.rank
        on_rows = (rank or 0) + 1 + work.refined + work.verified
        by_sieve = work.planes * BLOCK + work.records * (rank or 0)
        return n_values * on_rows + work.scanned * (rank or n_values) + by_sieve

    def estimate(self, X: Rows, out: Array, margin: float = 0.0) -> Array:
        """Fill `out`, (n, n_classes), with each estimate plus `margin` spreads."""
        self._cascade.estimate(to_native(X), margin, out)
        return out

    def encode(self, X: Rows) -> tuple[Array, Array]:
        """Return the rows as the scan sees them, (n, width), and their spreads, (n,)."""
        assert self.screen is not None
        rounded = np.empty((X.shape[0], self.screen.scan.table.width), np.float32)
        self._cascade.encode(to_native(X), rounded, spreads := np.empty(X.shape[0], np.float32))
        return rounded, spreads

    @cached_property
    def _exact_bytes(self) -> int:
        """What every row reads in exact mode, and otherwise 0."""
        return (
            self.screen.scan.table.codes.nbytes if self.screen and self.plan.mode == "exact" else 0
        )

    @cached_property
    def _for_batches(self) -> "Index":
        """In exact mode. A scan in 4 bits reads fewer bytes, but its refinement does less work."""
        screen = self.screen
        if not (screen and screen.refinements) or screen.added_classes:
            return Index(self.weights, screen)
        return Index(self.weights, screen.scanning(screen.refinements[-1]))

    def _cascade_for(self, X: Rows) -> _native.Cascade:
        is_exact_batch = self._exact_bytes and X.shape[0] >= _BATCH_ROWS
        return (self._for_batches if is_exact_batch else self)._cascade

    def _asked(self, k: int, routed: bool = True) -> _native.Asked:
        """Return the search at its margins for a list of k."""
        return next(ways for shortest, ways in self._by_length if k >= shortest)[routed]

    @cached_property
    def _by_length(self) -> list[tuple[int, list[_native.Asked]]]:
        """Longest first, each unrouted and then routed."""
        asked, has_routes = self._cascade.asked, self.plan.route_margin is not None
        own = [asked(_native.Margins(self.rule.margin, None) if has_routes else None), asked(None)]
        lists = reversed(self.long_lists)
        return [*((n.k, [asked(n.native(False)), asked(n.native(True))]) for n in lists), (0, own)]

    @cached_property
    def _cascade(self) -> _native.Cascade:
        assert self.screen is not None
        return self.screen.cascade(self.weights.native)


def exact_index(weights: Weights, profile: RowProfile | None) -> Index:
    """In int8 with rigorous bounds, where the rows are known to be dense."""
    if profile is None or profile.is_sparse or isinstance(weights, Float64Weights):
        return Index(weights)
    return Index(weights, FullWidth(weights, profile.moments).screen())
