"""Choose a recipe on held-out rows, one setting at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.progress import track
from .descent import descend
from .discriminant import Cloud, Discriminant, Rater, Recipe
from .space import Points

_SETTINGS: dict[str, tuple[Any, ...]] = {
    "prior_rows": (0.25, 2.0, 16.0),
    "ridge": (0.1, 1.0, 10.0),
    "temperature": (None, 0.05, 0.2),
}


def best_solution(
    cloud: Cloud, held_out: Points, rank: int, most: int, rng: np.random.Generator
) -> Discriminant:
    """Return the solution, to rank `most`, whose recipe does best at this rank."""
    best = Discriminant(cloud, Recipe(temperature=None), most)
    rank = min(rank, best.rank)
    if not len(held_out):
        return best
    place = best.rater(rank).mean_log_place(held_out)
    for name, options in track(list(_SETTINGS.items()), "Ranking"):
        for option in [option for option in options if option != getattr(best.recipe, name)]:
            other = Discriminant(cloud, replace(best.recipe, **{name: option}), most)
            if (own := other.rater(rank).mean_log_place(held_out)) < place:
                best, place = other, own
    if descend(best, rank, rng).mean_log_place(held_out) < place:
        best.recipe = replace(best.recipe, descend=True)
    return best


def finished(solution: Discriminant, rank: int, rng: np.random.Generator) -> Rater:
    rank = min(rank, solution.rank)
    return descend(solution, rank, rng) if solution.recipe.descend else solution.rater(rank)
