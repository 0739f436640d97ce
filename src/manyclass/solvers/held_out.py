"""Hold rows out of training, and fit a link to the scores that they get."""

from dataclasses import replace

import numpy as np

from ..confidence.calibrator import MIN_HELD_OUT, best_two, calibrated
from ..confidence.temperature import fit_sigmoid_temperature, fit_temperature
from ..index.links import Link
from ..runtime.rows import Array, Rows
from .data import Examples

_MAX_HELD_OUT = 2500  # whose own noise is then about a point of probability
_MAX_SCORES = 2**26
_TEMPERATURE_SCORES = 2**21


def choose_held_out(examples: Examples, rng: np.random.Generator) -> Array:
    """A tenth of the distinct rows, or a quarter of few, with their copies.

    A class's only row may go too, since later rows will also have classes that training lacked.
    But if most rows are such, those are all the classes that there are, and they keep their rows.
    """
    y, weight = examples.y, examples.distinct().weight
    live, sizes = np.flatnonzero(weight), np.bincount(y, weight > 0)
    distinct_share = len(live) / np.count_nonzero(examples.weight)
    most = int(np.clip(_MAX_SCORES // len(sizes) * distinct_share, 300, _MAX_HELD_OUT))
    n_rows = min(max(-(-len(live) // 10), min(len(live) // 4, 300)), most)
    if n_rows < MIN_HELD_OUT or 2 * np.count_nonzero(sizes == 1) > len(live):
        live = rng.permutation(live)
        live = np.delete(live, np.unique(y[live], return_index=True)[1])
    # Evenly over the classes: one that lost several rows would make them look too hard.
    live = rng.permutation(live)
    live = live[np.argsort(rng.permutation(len(sizes))[y[live]], kind="stable")]
    places = (np.arange(n_rows := min(n_rows, len(live))) + rng.random()) * len(live)
    return examples.with_copies(live[(places / n_rows).astype(int)])


def spare_held_out(examples: Examples, rng: np.random.Generator) -> Array:
    """As many, for a model that has no place for a class without rows."""
    n_distinct = len(np.unique(examples.originals[choose_held_out(examples, rng)]))
    return examples.with_copies(examples.distinct().hold_out(n_distinct, rng))


def link_for(scores: Array, examples: Examples, held_out: Array, given: Link | None) -> Link:
    """`given` is the link that the scores were trained for, if any. It stays if it is true."""
    y, weight = examples.y[held_out], examples.weight[held_out]
    is_right = scores.argmax(axis=1) == y
    if given and (given := calibrated(given, scores, is_right, weight)).calibration is None:
        return given
    if given and given.name != "softmax":
        return given
    temperature = temperature_for(scores, examples, held_out)
    if given:
        return replace(given, temperature=temperature)
    return calibrated(Link("softmax", temperature), scores, is_right, weight)


def usual_gap(scores: Array) -> float | None:
    """Between a held-out row's best two scores. A head is surer of the rows that it has seen."""
    if len(scores) < MIN_HELD_OUT:
        return None
    return float(np.median(np.diff(best_two(scores).astype(float))))


def temperature_for(scores: Array, examples: Examples, held_out: Array) -> float:
    """One number needs few rows. Those of a class that was not learned say nothing of it."""
    rows = np.flatnonzero(examples.without(held_out).counts()[examples.y[held_out]])
    rows = rows[:: 1 + len(rows) // max(32, _TEMPERATURE_SCORES // scores.shape[1])]
    return fit_temperature(
        scores[rows], examples.y[held_out[rows]], examples.weight[held_out[rows]]
    )


def link_for_sets(scores: Array, members: Rows, weight: Array, are_logits: bool) -> Link:
    """With several labels a row. `members` is the held-out rows' sparse indicator matrix."""
    rows = slice(None, None, 1 + len(scores) // max(32, _TEMPERATURE_SCORES // scores.shape[1]))
    some = scores[rows], members[rows].toarray() > 0, weight[rows]
    link = Link("sigmoid", 1.0 if are_logits else fit_sigmoid_temperature(*some))
    if len(scores) < MIN_HELD_OUT:
        return link
    return calibrated(link, scores, members[np.arange(len(scores)), scores.argmax(1)] > 0, weight)
