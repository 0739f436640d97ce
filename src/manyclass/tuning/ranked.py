"""Fit ranking screens to what `compress` was given, and price them at several ranks and margins."""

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
from ..screens.ranking.tables import Rankings
from .margins import Needs
from .prices import price
from .request import Request, Sample, Subset
from .rungs import Rung
from .truth import Truth
from .tuner import Tuner

_RANKS, _USUAL_RANK = (16, 32, 64, 128, 256), 48
_MISS_RATES = np.geomspace(0.5, 1e-4, 48)  # that margins are tried at
_MAX_TRAINING_VALUES = 2**26
_PRICE_ROWS = 192


def fit_rankings(
    tuner: Tuner,
    fit: Sample,
    held_out: Sample | None,
    training: Subset | None,
    rank: int | None,
    use_labels: bool,
) -> Rankings:
    """Without `held_out`, a quarter of `fit` is. `training` is what the head was trained on."""
    rng = tuner.builder.rng
    space = ScoreSpace(tuner.exact, fit.X, rng)

    def points(sample: Sample) -> Points:
        return space.points(sample.X, sample.y if use_labels else None, tuner.n_jobs)

    known = points(fit)
    if held_out is None:
        known, unseen = known[len(fit) // 4 :], known[: len(fit) // 4]
    else:
        unseen = points(held_out)
    if training is not None:
        known += points(training.draw(_MAX_TRAINING_VALUES // max(space.dimensions, 256), rng))
    ranks = rank or _USUAL_RANK, rank or _RANKS[-1]
    return Rankings(space, best_solution(Cloud(space, known), unseen, *ranks, rng), unseen, rng)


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
        return min((Rung(s, price(s, X, tuner.k)) for s in options), key=lambda rung: rung.price)

    wanted = [request.rank] if request.rank else _RANKS
    ranks = sorted({min(rank, rankings.solution.rank) for rank in wanted}, reverse=True)
    searches = (builder.flat(rankings.tables(rank)) for rank in track(ranks, "Tuning"))
    if request.shortlist is not None:
        yield [rung(search, shortlist=request.shortlist) for search in searches][::-1]
        return
    for search in searches:
        rungs = (rung(search, margin=margin) for margin in _margins(search, truth))
        yield takewhile(lambda rung: rung.price < budget, rungs)


def _margins(search: Search, truth: Truth) -> list[float]:
    """Return the margins at which ever fewer of these rows would miss a winner."""
    needs, (n_rows, k) = [], truth.winners.shape
    for rows in blocks(n_rows, search.weights.n_classes, 2**22):
        out = np.empty((rows.stop - rows.start, search.weights.n_classes), np.float32)
        estimates = search.estimate(truth.X[rows], out)
        lowest = np.take_along_axis(estimates, truth.winners[rows], axis=1).min(axis=1)
        needs.append(np.partition(estimates, -k)[:, -k] - lowest)
    margin_at = Needs(np.concatenate(needs)).exceeded_by
    return sorted({float(f"{margin_at(rate):.3g}") for rate in _MISS_RATES})
