"""The tuner: list the candidates, find their operating points, price them, certify the cheapest."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..heads.certificate import Certificate
from ..heads.compressed import CompressedHead, weights_of
from ..heads.linear import LinearHead
from ..heads.promise import Request
from ..index.index import Index
from ..index.screen.stages import shortlist_of
from ..index.weights.base import Weights
from ..runtime.memory import require_memory
from ..runtime.rows import Array, is_sparse
from ..screens.builder import Builder, LowRank
from ..screens.factorise import MAX_DIRECT_SIDE
from ..screens.fixed import FixedScreen
from ..screens.int8_weights import in_int8
from .candidates.fixed import Runtime, by_shape
from .candidates.ranking import RankingRows, by_ranking
from .candidates.scores import by_margin, by_rank
from .context import TuningContext
from .measure.figures import measured
from .operating_points import OperatingPoint, OperatingPoints
from .policy import POLICY
from .prices import ranking_may_pay
from .rows.sample import Sample, Subset
from .rows.split import Split, independent, split_to_tune
from .rows.truth import Truth

_TOO_FEW = "Too few calibration rows: a screen would give them away, so they were not used."


class Tuner:
    """One request, and the rows that it came with, which the head has not seen."""

    def __init__(
        self,
        head: LinearHead,
        request: Request,
        rows: Sample | None,
        random_state: Any,
        n_jobs: int | None,
        context: type[TuningContext] = TuningContext,
    ) -> None:
        self.promise, self._kind_of_context = request.promise, context
        if self.promise.needs_labels and (rows is None or rows.y is None):
            raise ValueError("max_accuracy_loss needs calibration rows with their labels, y.")
        if request.screen == "ranking" and rows is None:
            raise ValueError("A ranking screen needs calibration rows.")
        if request.proved is not None and not (request.proved or request.n_fixed) and rows is None:
            raise ValueError("proved=False measures the agreement, so it needs calibration rows.")
        self.head, self.weights, self.n_jobs = head, weights_of(head), n_jobs
        self.request, self.rng = (
            request.clamped(head.n_classes),
            np.random.default_rng(random_state),
        )
        self.rows, self.n_repeats = independent(rows, self.weights, self.promise, self.rng)
        found = self.rows.groups if self.rows and rows and rows.groups is None else None
        self.n_groups = 0 if found is None else len(np.unique(found))
        self.split, self.shortage = split_to_tune(self.rows, self.promise, self.rng)
        if self.shortage and self.n_repeats:
            self.shortage += f" Another {self.n_repeats:,} rows repeat these."

    def compressed(self, training: Subset | None) -> CompressedHead:
        """The head has seen `training`, which can only fit a ranking screen."""
        request, rows, split = self.request, self.rows, self.split
        if rows is not None or request.n_fixed:
            _require_room(self.weights, rows)
        is_untunable = not request.names_a_promise and (self.shortage or request.shortlist == 0)
        if request.n_fixed == 2 or (request.n_fixed == 1 and is_untunable):
            return self._as_given(training)
        needs_evidence = bool(request.precision) or not request.wants_proof
        if rows is None or split is None or not needs_evidence:
            fit, unseen = self._parts_to_measure(None)
            why = _TOO_FEW if rows is not None and fit is None else ""
            return self._proved(self._context(fit), self.shortage * needs_evidence or why, unseen)

        context = self._context(fit := rows[split.fit])
        if request.wants_proof:
            ladder = self._proved_in_int8(context)
        else:
            ladder = self._ladder(context, fit, rows[split.tune], len(split.certify), training)
            ladder = _in_int8(context, ladder) if request.precision else ladder
        index, truth, why = self._certified(context, ladder, rows[split.certify])
        if index is None:
            return self._proved(context, why, rows[split.certify[: POLICY.max_measure_rows]])
        return measured(self.head, index, context, self._certificate(), truth)

    def of_fixed_shapes(self, runtime: Runtime) -> tuple[FixedScreen | None, Certificate]:
        """Return the cheapest screen that keeps the agreement in that runtime, if any does."""
        rows, split, why = self.rows, self.split, self.shortage
        if self.weights.n_competing < self.weights.n_classes:
            why = "A plan of fixed shapes cannot bar classes."
        elif rows is not None and split is not None:
            context = self._context(rows[split.fit])
            truth, miss_rate = (
                context.truth(rows[split.tune]),
                context.miss_rate(rows, len(split.certify)),
            )
            ladder = by_shape(context, truth, miss_rate, runtime)
            index, unseen, why = self._certified(context, ladder, rows[split.certify])
            if index is not None and unseen is not None:
                return index.screen, self._certificate(**unseen.shown(unseen.misses(index)))
        return None, self._certificate(note=why, agreement=1.0, agreement_bound=1.0)

    def _ladder(
        self,
        context: TuningContext,
        fit: Sample,
        tuning: Sample,
        n_tests: int,
        training: Subset | None,
    ) -> OperatingPoints:
        """Return the operating points of the candidate that is likely to end cheapest."""
        request, ladder = self.request, OperatingPoints([])
        budget = np.inf if request.n_fixed else context.budget(tuning.X)
        if request.screen != "ranking" and request.shortlist is None:
            share = 1 / 2 if request.precision else 1  # rounded weights take half of the misses
            ladder = by_margin(
                context, context.truth(tuning), context.miss_rate(tuning, n_tests, share), budget
            )
            may_be_proved = not (request.n_fixed or request.precision)
            if may_be_proved and context.is_dearer_than_proved(ladder.price, tuning.X):
                ladder = OperatingPoints([])
        elif request.screen != "ranking":
            ladder = by_rank(context, context.truth(tuning), request.shortlist)
        # Agreement asks for the head's mistakes too, so ranking is tried only where scores fail.
        has_scores = ladder.points or not context.builder.obstacle_to_proof
        may_rank = request.screen is None and (self.promise.needs_labels or not has_scores)
        # Sparse weights are already cheap to score, so they get a ranking only on request.
        may_rank = may_rank and self.weights.by_class is None
        lowest = min([budget, *(point.price for point in ladder.points)])
        if request.screen == "ranking" or (
            may_rank and ranking_may_pay(self.head.n_classes, fit.X, lowest)
        ):
            return by_ranking(context, fit, tuning, training, ladder, budget)
        return ladder

    def _certified(
        self, context: TuningContext, ladder: OperatingPoints, rows: Sample
    ) -> tuple[Any, Truth | None, str]:
        """Return the cheapest index that these rows certify, or else why there is none."""
        if not ladder.points:
            return None, None, "No fitted screen is cheaper than this plan."
        unseen, limit = context.truth(rows), self.promise.limit

        @cache
        def losses(point: OperatingPoint) -> Array:
            return unseen.losses(point.index, self.promise)

        if not (passed := unseen.certifier.certify(ladder.points, losses, limit)):
            return None, None, f"No screen could certify {self.promise} on {len(rows):,} rows."
        if self.promise.needs_labels:
            passed = (
                unseen.certifier.certify(passed, losses, POLICY.accuracy_comfort * limit) or passed
            )
        return min(passed, key=lambda point: point.price).index, unseen, ""

    def _proved_in_int8(self, context: TuningContext) -> OperatingPoints:
        """The screen is proved for the rounded weights, so only their rounding is left to test."""
        rounded = in_int8(context.builder.weights, X := context.builder.X)
        own = TuningContext(rounded, Builder(rounded, X, self.rng, self.n_jobs), self.request)
        return OperatingPoints([OperatingPoint(own.proved_without_copy(context.delta), np.inf)])

    def _proved(self, context: TuningContext, why: str, unseen: Sample | None) -> CompressedHead:
        """A proved plan owes nothing to the `unseen` rows, which only give its report figures."""
        index = context.fastest_exact() if context.proved.plan.mode == "exact" else context.proved
        if index.plan.mode != "screen" and context.delta and not why:
            why = context.builder.obstacle_to_proof or "No proved screen is cheaper than this plan."
            why += " So the answers are exact: proved=False may find a faster plan."
        if index.screen is None and why and self.weights.is_far_from_centred:
            why += " The scores need float64: centre the features, and a screen may pay."
        if self.request.precision:
            why += " So the weights were not rounded to int8."
        truth = context.truth(unseen) if unseen and index.plan.mode == "screen" else None
        return measured(self.head, index, context, self._certificate(note=why), truth)

    def _as_given(self, training: Subset | None) -> CompressedHead:
        """Build a fixed plan, and measure it on a few rows that are kept out of it."""
        request, rank = self.request, self.request.rank or POLICY.untuned_rank
        size = min(POLICY.untuned_shortlist, self.head.n_classes)
        size = size if request.shortlist is None else request.shortlist
        fit, unseen = self._parts_to_measure(self.rows and self.rows.groups)
        builder = (context := self._context(fit)).builder
        if request.screen == "ranking" and fit:
            screen = RankingRows(context, fit, None, training, use_labels=True).fixed(rank)
        else:
            screen = builder.projected(builder.factors(rank), LowRank(rank))
        index = context.plain.with_screen(screen.keeping(shortlist_of(size)))
        if fit:
            index = context.with_shortlist(screen, size, fit.X).index
        if request.precision:
            index = _verified_by(in_int8(builder.weights, builder.X), index)
        note = _TOO_FEW if self.rows and not fit else ""
        certificate = self._certificate(promise=None, note=note)
        return measured(
            self.head, index, context, certificate, context.truth(unseen) if unseen else None
        )

    def _parts_to_measure(self, groups: Any) -> tuple[Sample | None, Sample | None]:
        """Return rows to fit and rows to measure on, unless there are too few."""
        if self.rows is None:
            return None, None
        split = Split.to_measure(len(self.rows), groups, self.rng)
        if len(split.fit) < POLICY.min_fit_rows:
            return None, None
        return self.rows[split.fit], self.rows[split.certify]

    def _context(self, fit: Sample | None) -> TuningContext:
        builder = Builder(self.weights, None if fit is None else fit.X, self.rng, self.n_jobs)
        return self._kind_of_context(self.weights, builder, self.request)

    def _certificate(self, **figures: Any) -> Certificate:
        figures |= {"agreement_at": self.request.agreement_at, "n_repeats": self.n_repeats}
        figures |= {"n_groups": self.n_groups}
        return Certificate(**self.promise.terms | figures)


def _require_room(weights: Weights, rows: Sample | None) -> None:
    """For the least that any screen takes: two int8 tables, a decoder and an eigenproblem."""
    n_classes, n_features = weights.shape
    is_dense = rows is not None and not is_sparse(rows.X) and weights.by_class is None
    side = min(n_classes, n_features, MAX_DIRECT_SIDE)
    n_bytes = 2 * n_classes * n_features * is_dense + 4 * n_classes * min(side, 128) + 32 * side**2
    require_memory(n_bytes, f"Compressing {n_classes:,} classes of {n_features:,} features")


def _in_int8(context: TuningContext, ladder: OperatingPoints) -> OperatingPoints:
    rounded = in_int8(context.builder.weights, context.builder.X)
    points = ladder.points or [OperatingPoint(context.plain, np.inf)]
    return OperatingPoints([replace(p, index=_verified_by(rounded, p.index)) for p in points])


def _verified_by(rounded: Weights, index: Index) -> Index:
    """Return the index over int8 weights, without its refinement stage."""
    return Index(rounded, index.screen and replace(index.screen, refinements=()))
