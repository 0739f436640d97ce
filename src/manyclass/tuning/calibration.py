"""One run of `compress`: which rows serve what, and which plan comes of it."""

from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead, search_of, weights_of
from ..heads.linear import LinearHead
from ..heads.request import DEFAULT_AGREEMENT, Request
from ..heads.search import Search
from ..heads.stages import Refine
from ..heads.weights import Weights
from ..runtime.memory import require_memory
from ..runtime.rows import Array, Rows, is_sparse
from ..runtime.threads import blas_threads
from ..screens.builder import Builder
from ..screens.factorise import MAX_DIRECT_SIDE
from ..screens.int8_weights import in_int8
from .measure import Outcome, finish
from .prices import Calls, ranking_may_pay
from .ranked import RankingRows, ranking_ladders
from .request import Sample, Subset
from .rungs import Rung, cheapest_ladder
from .split import Split, split_to_tune, without_repeats
from .tuner import Tuner

# What stands in for the one of rank and shortlist that is not given, where it cannot be tuned.
_UNTUNED_RANK, _UNTUNED_SHORTLIST = 128, 100
_MIN_TUNING_ROWS = 400
_MIN_FIT_ROWS = 8  # a screen stores their moments, and those of very few rows are the rows
# A loss of accuracy that only just passes is exceeded on about one later sample in twelve.
_COMFORT = 0.9
# Rows from other documents miss about three times as often. Up to this price, a plan allows for it.
_DRIFT_COVER = 1.15


class Calibration:
    def __init__(
        self,
        head: LinearHead,
        request: Request,
        rows: Sample | None,
        training: Subset | None,
        random_state: Any,
        n_jobs: int | None,
    ) -> None:
        """The head has not seen `rows`. It has seen `training`, which can only fit a screen."""
        if request.on_accuracy and (rows is None or rows.y is None):
            raise ValueError("max_accuracy_loss needs calibration rows with their labels, y.")
        if request.screen == "ranking" and rows is None:
            raise ValueError("A ranking screen needs calibration rows.")
        self.head, self.request = head, request.clamped(head.n_classes)
        self.rows, self.training, self.k = rows, training, self.request.agreement_at
        self.rng, self.n_jobs, self.n_repeats = np.random.default_rng(random_state), n_jobs, 0
        if rows is not None:
            self.rows, self.n_repeats = without_repeats(rows, weights_of(head), request, self.rng)

    def run(self) -> CompressedHead:
        if self.rows is not None or self.request.n_fixed:
            _require_room(self.head, self.rows)
        fast = self._run()
        report = replace(fast.report, n_repeats=self.n_repeats)
        return CompressedHead(fast.head, search_of(fast), report, self.request)

    def _run(self) -> CompressedHead:
        request, rows = self.request, self.rows
        split, shortage = split_to_tune(rows, request, self.rng)
        if shortage and self.n_repeats:
            shortage += f" Another {self.n_repeats:,} rows repeat these."
        untunable = not request.names_a_promise and (shortage or request.shortlist == 0)
        with blas_threads(self.n_jobs):
            if request.n_fixed == 2 or (request.n_fixed == 1 and untunable):
                return self._as_given()
            fit = rows and rows[(split or Split.to_measure(len(rows), None, self.rng)).fit]
            if rows is None or fit is None or len(fit) < _MIN_FIT_ROWS:
                why = shortage or "Too few calibration rows: a screen would give them away."
                plain = self._exact(Search(weights_of(self.head)), why)
                return finish(self.head, plain, None, self.k, request)
            tuner = self._tuner(fit.X)
            if split is None:
                outcome = self._exact(tuner.fastest_exact(), shortage)
            else:
                rungs = self._ladder(tuner, fit, rows[split.tune], len(split.certify))
                outcome = self._cheapest_certified(tuner, rungs, rows[split.certify])
            return finish(self.head, outcome, fit.X, self.k, request)

    def _exact(self, search: Search, why: str) -> Outcome:
        kept = " So the weights were not rounded to int8." if self.request.precision else ""
        if search.screen is None and why and search.weights.is_far_from_centred:
            why += " The scores need float64: centre the features, and a screen may pay."
        return Outcome(search, why + kept)

    def _ladder(self, tuner: Tuner, fit: Sample, tuning: Sample, n_tests: int) -> list[Rung]:
        """Return the plans to test, safest first."""
        request, truth = self.request, tuner.truth(tuning.X)
        budget = np.inf if request.n_fixed else tuner.budget(tuning.X)
        rungs = []
        if request.screen != "ranking" and request.shortlist is None:
            rungs = tuner.by_margin(truth, request, n_tests, budget)
        elif request.screen != "ranking":
            rungs = tuner.by_rank(truth, request.shortlist)
        # Agreement asks for the head's mistakes too, so ranking is tried only where scores fail.
        wanted = request.screen is None and (request.on_accuracy or not rungs)
        best_price = min([budget, *(rung.price for rung in rungs)])
        # Sparse weights are already cheap to score, so they get a ranking only on request.
        wanted = wanted and tuner.plain.weights.by_class is None
        wanted = wanted and ranking_may_pay(self.head.n_classes, fit.X, best_price)
        if not (wanted or request.screen == "ranking"):
            return rungs
        return self._with_rankings(tuner, fit, tuning, rungs, budget)

    def _with_rankings(
        self, tuner: Tuner, fit: Sample, tuning: Sample, others: list[Rung], budget: float
    ) -> list[Rung]:
        """Return the best ladder of a ranking screen, or the other one if that is better."""
        request, limit = self.request, 1 - self.request.kept
        if request.on_accuracy:  # misses are then common, so a few rows show them, and the rest fit
            kept, spare = np.split(
                np.arange(len(tuning)), [max(len(tuning) // 3, _MIN_TUNING_ROWS)]
            )
            fit, tuning = fit + tuning[spare], tuning[kept]
        truth = tuner.truth(tuning.X)

        def likely_passes(search: Search) -> bool:
            if not request.on_accuracy or tuning.y is None:
                return bool(truth.misses(search).mean() <= limit / 2)
            # Rows that are gained make up for about half of those lost, but are too few to count.
            losses = truth.accuracy_losses(search, tuning.y, self.head.classes)
            return bool(np.mean(losses > 0) <= 2 * limit)

        rows = RankingRows(tuner, fit, tuning, self.training, use_labels=request.on_accuracy)
        ladders = ranking_ladders(tuner, rows.rankings(request.rank), truth, request, budget)
        return cheapest_ladder(chain([others[::-1]], ladders), likely_passes)

    def _cheapest_certified(self, tuner: Tuner, rungs: list[Rung], unseen: Sample) -> Outcome:
        request = self.request
        if request.precision:
            rounded = in_int8(weights_of(self.head).in_float32, tuner.builder.X)
            rungs = rungs or [Rung(tuner.plain, np.inf)]
            rungs = [replace(rung, search=_verified_by(rounded, rung.search)) for rung in rungs]
        if not rungs:
            return self._exact(tuner.fastest_exact(), "No screen is cheaper than the exact answer.")
        truth = tuner.truth(unseen.X, unseen.groups)

        @cache
        def losses(rung: Rung) -> Array:
            if request.on_accuracy and unseen.y is not None:
                return truth.accuracy_losses(rung.search, unseen.y, self.head.classes)
            return truth.misses(rung.search)

        limit = 1 - request.kept
        if not (passed := truth.certifier.certify(rungs, losses, limit)):
            why = f"No screen could certify {request} on {len(unseen):,} rows."
            return self._exact(tuner.fastest_exact(), why)
        if request.on_accuracy:
            passed = truth.certifier.certify(passed, losses, _COMFORT * limit) or passed
        elif request.kept >= DEFAULT_AGREEMENT:
            dearest = _DRIFT_COVER * min(rung.price for rung in passed)
            affordable = [rung for rung in passed if rung.price <= dearest]
            passed = [r for r in affordable if losses(r).mean() <= limit / 4] or affordable[:1]
        return Outcome(min(passed, key=lambda rung: rung.price).search, "", truth, unseen.y)

    def _as_given(self) -> CompressedHead:
        """Build a fixed plan, and measure it on a few rows that are kept out of it."""
        request, rows = self.request, self.rows
        rank, shortlist = request.rank or _UNTUNED_RANK, request.shortlist
        shortlist = min(_UNTUNED_SHORTLIST, self.head.n_classes) if shortlist is None else shortlist
        split = None if rows is None else Split.to_measure(len(rows), rows.groups, self.rng)
        if rows is None or split is None or len(split.fit) < _MIN_FIT_ROWS:
            builder = Builder(weights_of(self.head), None, self.rng)
            search = builder.shortlisted(builder.low_rank(builder.factors(rank), rank), shortlist)
            note = "" if rows is None else "The calibration rows were too few to use."
            outcome = Outcome(self._at_precision(search, None), note)
            return finish(self.head, outcome, None, self.k, None)

        tuner = self._tuner((fit := rows[split.fit]).X)
        if request.screen == "ranking":
            ranked = RankingRows(tuner, fit, None, self.training, use_labels=True).fixed(rank)
            search = tuner.with_shortlist(ranked, shortlist)
        else:
            tables = tuner.builder.low_rank(tuner.builder.factors(rank), rank)
            search = tuner.with_shortlist(tables, shortlist)
        outcome = Outcome(search := self._at_precision(search, fit.X))
        if len(unseen := rows[split.certify]):
            outcome = Outcome(search, "", tuner.truth(unseen.X, unseen.groups), unseen.y)
        return finish(self.head, outcome, fit.X, self.k, None)

    def _at_precision(self, search: Search, X: Rows | None) -> Search:
        if not self.request.precision:
            return search
        return _verified_by(in_int8(search.weights.in_float32, X), search)

    def _tuner(self, X: Rows) -> Tuner:
        builder = Builder(weights_of(self.head), X, self.rng, self.n_jobs)
        return Tuner(builder, Calls.of(self.request), self.n_jobs)


def _require_room(head: LinearHead, rows: Sample | None) -> None:
    """For the least that any screen takes: two int8 tables, a decoder and an eigenproblem."""
    n_classes, n_features = head.n_classes, head.n_features
    tables = (
        0
        if rows is None or is_sparse(rows.X) or weights_of(head).by_class is not None
        else 2 * n_classes * n_features
    )
    side = min(n_classes, n_features, MAX_DIRECT_SIDE)
    job = f"Compressing {n_classes:,} classes of {n_features:,} features"
    require_memory(tables + 4 * n_classes * min(side, 128) + 32 * side**2, job)


def _verified_by(rounded: Weights, search: Search) -> Search:
    """Refinement would read as many bytes as these weights have, so it goes."""
    return Search(rounded, search.screen and search.screen.without(Refine))
