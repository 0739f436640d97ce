"""Fit ranking screens to what `compress` was given, and price them at several ranks and margins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ..heads.search import Search
from ..heads.stages import Scan
from ..runtime.blocks import blocks
from ..runtime.progress import track
from ..runtime.rows import is_sparse
from ..screens.ranking.choice import best_solution
from ..screens.ranking.discriminant import Cloud
from ..screens.ranking.space import Points, ScoreSpace
from ..screens.ranking.tables import Rankings, RankingTables
from .margins import Needs
from .request import Request, Sample, Subset
from .rungs import Rung
from .truth import Truth
from .tuner import Tuner

_RANKS, _USUAL_RANK = (16, 32, 64, 128, 256), 48
_MISS_RATES = np.geomspace(0.5, 1e-4, 48)  # that margins are tried at
_MAX_TRAINING_VALUES = 2**26
_PRICE_ROWS, _MAX_NEAR = 192, 2048


class RankingRows:
    """The rows that ranking screens learn from, and those that choose among their recipes."""

    def __init__(
        self,
        tuner: Tuner,
        fit: Sample,
        held_out: Sample | None,
        training: Subset | None,
        use_labels: bool,
    ) -> None:
        """Without `held_out`, a quarter of `fit` is. `training` is what the head was trained on."""
        self._rng = rng = tuner.builder.rng
        self._space = space = ScoreSpace(tuner.exact, fit.X, rng)

        def points(sample: Sample) -> Points:
            return space.points(sample.X, sample.y if use_labels else None, tuner.n_jobs)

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
        ranks = rank or _USUAL_RANK, rank or _RANKS[-1]
        solution = best_solution(self._cloud, self._unseen, *ranks, self._rng)
        return Rankings(self._space, solution, self._unseen, self._rng)

    def fixed(self, rank: int) -> RankingTables:
        """Nothing is left to tune, so the screen learns from the held-out rows too."""
        return self.rankings(rank).refitted().tables(rank)


def ranking_ladders(
    tuner: Tuner, rankings: Rankings, truth: Truth, request: Request, budget: float
) -> Iterator[Iterable[Rung]]:
    """Yield ladders under the budget, fastest first. The screens have not seen `truth`."""
    builder, X = tuner.builder, truth.X[:_PRICE_ROWS]

    def rung(search: Search, **rule: Any) -> Rung:
        assert search.screen is not None
        options = [replace(search, screen=search.screen.keeping(Scan, **rule))]
        if not is_sparse(X) and request.shortlist != 0:
            options.append(builder.refined(options[0]))
        return min((Rung(s, tuner.calls.price(s, X)) for s in options), key=lambda rung: rung.price)

    wanted = [request.rank] if request.rank else _RANKS
    ranks = sorted({min(rank, rankings.solution.rank) for rank in wanted}, reverse=True)
    searches = (builder.flat(rankings.tables(rank)) for rank in track(ranks, "Tuning"))
    if request.shortlist is not None:
        yield [rung(search, shortlist=request.shortlist) for search in searches][::-1]
        return
    for search in searches:
        rungs = (rung(search, margin=m, limit=limit) for m, limit in _rules(search, truth))
        yield takewhile(lambda rung: rung.price < budget, rungs)


def _rules(search: Search, truth: Truth) -> list[tuple[float, int]]:
    """Return the margins at which ever fewer of these rows would miss a winner, and their limits.

    A row with a crowd near its top is mostly lost anyway, so it gets only twice the usual number.
    """
    needs, gaps, (n_rows, k), n_classes = [], [], truth.winners.shape, search.weights.n_classes
    for rows in blocks(n_rows, n_classes, 2**22):
        out = np.empty((rows.stop - rows.start, n_classes), np.float32)
        estimates = search.estimate(truth.X[rows], out)
        behind = np.partition(estimates, -k)[:, -k, None] - estimates
        needs.append(np.take_along_axis(behind, truth.winners[rows], axis=1).max(axis=1))
        gaps.append(np.sort(behind)[:, :_MAX_NEAR].copy())
    margin_at, near = Needs(np.concatenate(needs)).exceeded_by, np.concatenate(gaps)
    margins = sorted({float(f"{margin_at(rate):.3g}") for rate in _MISS_RATES})
    return [(margin, math.ceil(2 * np.sum(near <= margin) / n_rows)) for margin in margins]
