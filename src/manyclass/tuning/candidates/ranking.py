"""Screens that rank the classes, fitted to what `compress` was given."""

import math
from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from ...index.index import Index
from ...index.screen.screen import Screen
from ...index.screen.stages import NearLeaders
from ...runtime.blocks import blocks
from ...runtime.progress import track
from ...screens.ranking.choice import best_solution
from ...screens.ranking.discriminant import Cloud
from ...screens.ranking.space import Points, ScoreSpace
from ...screens.ranking.tables import Rankings
from ..context import TuningContext
from ..operating_points import OperatingPoint, OperatingPoints, RequiredMargins
from ..policy import POLICY
from ..rows.sample import Sample, Subset
from ..rows.truth import Truth

_RECIPE_RANK = 48  # at which recipes are compared, unless a rank is given
_MISS_RATES = np.geomspace(0.5, 1e-4, 48)  # that margins are tried at
_MAX_TRAINING_VALUES = 2**26
_MAX_NEAR = 2048


class RankingRows:
    """The rows that ranking screens learn from, and those that choose among their recipes."""

    def __init__(
        self,
        context: TuningContext,
        fit: Sample,
        held_out: Sample | None,
        training: Subset | None,
        use_labels: bool,
    ) -> None:
        """Without `held_out`, a quarter of `fit` is. `training` is what the head was trained on."""
        self._rng = rng = context.builder.rng
        self._space = space = ScoreSpace(context.exact, fit.X, rng)

        def points(sample: Sample) -> Points:
            return space.points(sample.X, sample.y if use_labels else None, context.builder.n_jobs)

        known = points(fit)
        if held_out is None:
            known, self._unseen = known[len(fit) // 4 :], known[: len(fit) // 4]
        else:
            self._unseen = points(held_out)
        if training is not None:
            known += points(training.draw(_MAX_TRAINING_VALUES // max(space.dimensions, 256), rng))
        self._cloud = Cloud(space, known)

    def rankings(self, rank: int | None) -> Rankings:
        """Return the best recipe for this rank, or else one for all that the tuner tries."""
        ranks = rank or _RECIPE_RANK, rank or POLICY.ranking_ranks[0]
        solution = best_solution(self._cloud, self._unseen, *ranks, self._rng)
        return Rankings(self._space, solution, self._unseen, self._rng)

    def fixed(self, rank: int) -> Screen:
        """Nothing is left to tune, so the screen learns from the held-out rows too."""
        return self.rankings(rank).refitted().screen(rank)


def by_ranking(
    context: TuningContext,
    fit: Sample,
    tuning: Sample,
    training: Subset | None,
    rival: OperatingPoints,
    budget: float,
) -> OperatingPoints:
    """Return the ladder that is likely to end cheapest: a ranking screen's, or else the rival."""
    request, promise = context.request, context.request.promise
    if promise.needs_labels:
        n_kept = max(len(tuning) // 3, POLICY.accuracy_tune_rows)
        kept, spare = np.split(np.arange(len(tuning)), [n_kept])
        fit, tuning = fit + tuning[spare], tuning[kept]
    truth = context.truth(tuning)
    rankings = RankingRows(context, fit, tuning, training, promise.needs_labels).rankings(
        request.rank
    )

    def is_likely(index: Index) -> bool:
        # Rows that are gained make up for about half of those lost, but are too few to count.
        allowed = promise.limit * (2 if promise.needs_labels else 1 / 2)
        return bool(np.mean(truth.losses(index, promise) > 0) <= allowed)

    def by_margin(screen: Screen) -> Iterable[OperatingPoint]:
        rules = _rules(context.plain.with_screen(screen), truth)
        points = (
            context.cheapest(context.refined_or_not(screen.keeping(r)), truth.X) for r in rules
        )
        return takewhile(lambda point: point.price < budget, points)

    wanted = [request.rank] if request.rank else POLICY.ranking_ranks
    ranks = list(dict.fromkeys(min(rank, rankings.solution.rank) for rank in wanted))
    screens = (rankings.screen(rank) for rank in track(ranks, "Tuning"))
    candidates: Iterable[Iterable[OperatingPoint]] = map(by_margin, screens)
    if (size := request.shortlist) is not None:
        candidates = [[context.with_shortlist(screen, size, truth.X) for screen in screens][::-1]]
    best = OperatingPoints.up_to(rival.points[::-1], is_likely, np.inf)
    for points in candidates:
        ladder = OperatingPoints.up_to(points, is_likely, best.price)
        best = ladder if ladder.price < best.price or not best.points else best
    return best


def _rules(index: Index, truth: Truth) -> list[NearLeaders]:
    """Return the margins at which ever fewer of these rows would miss a winner, and their limits.

    A row with a crowd near its top is mostly lost anyway, so it gets only twice the usual number.
    """
    needs, gaps, (n_rows, k), n_classes = [], [], truth.winners.shape, index.weights.n_classes
    for rows in blocks(n_rows, n_classes, 2**22):
        out = np.empty((rows.stop - rows.start, n_classes), np.float32)
        estimates = index.estimate(truth.X[rows], out)
        behind = np.partition(estimates, -k)[:, -k, None] - estimates
        needs.append(np.take_along_axis(behind, truth.winners[rows], axis=1).max(axis=1))
        gaps.append(np.sort(behind)[:, :_MAX_NEAR].copy())
    margin_at, near = RequiredMargins(np.concatenate(needs)).exceeded_by, np.concatenate(gaps)
    margins = sorted({float(f"{margin_at(rate):.3g}") for rate in _MISS_RATES})
    return [NearLeaders(m, math.ceil(2 * np.sum(near <= m) / n_rows)) for m in margins]
