"""How much each encoder counts, and how much a class's size is held against it.

Both are learned on held-out texts, which are then also what calibrates the sum.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from ..confidence.calibrator import MIN_HELD_OUT, calibrated
from ..confidence.temperature import DEFAULT_TEMPERATURE
from ..index.links import Link
from ..runtime.logistic import fit_logistic
from ..runtime.rows import Array, Rows
from ..solvers.data import Examples
from ..solvers.held_out import choose_held_out
from .corpus import Corpus

_USUAL_COSINE = 4.0  # against one-vs-all's margins of ±1, where no text can be spared to learn it
_N_CANDIDATES = 32
_HIDDEN_SHARE = 0.1  # of the codes, at most
_CORRECTIONS = np.linspace(0, 3, 25)  # in temperatures
_MAX_LOSS = 0.022  # of accuracy on classes that have examples, for the sake of those that have few


@dataclass(frozen=True, eq=False)
class Mix:
    """A class's score is weights · its encoders' scores + offset − correction × log(its texts)."""

    weights: Array
    link: Link
    correction: float = 0.0
    offset: float = 0.0

    def total(self, scores: list[Array]) -> Array:
        return reduce(np.add, map(np.multiply, self.weights.astype(np.float32), scores))

    def bias(self, sizes: Array) -> Array:
        logs = np.log(sizes.clip(1))
        return self.offset - self.correction * (logs - np.average(logs, weights=sizes))


class TuningSet(NamedTuple):
    """Texts to hold out. Some are all the examples of codes that are hidden behind their names."""

    rows: Array
    is_hidden: Array  # for each of those
    hidden_codes: Array


def usual_mix(is_cosine: Array, corpus: Corpus) -> Mix:
    link = Link("sigmoid" if corpus.label_form else "softmax", DEFAULT_TEMPERATURE)
    # With several labels a row, a cosine of a half is taken to be a toss-up.
    offset = -_USUAL_COSINE / 2 * is_cosine.sum() if corpus.label_form else 0.0
    return Mix(np.where(is_cosine, _USUAL_COSINE, 1.0), link, offset=offset)


def tuning_set_for(corpus: Corpus, rng: np.random.Generator) -> TuningSet | None:
    """Return None where too few texts can be spared."""
    members, weight = corpus.members, corpus.weight * corpus.is_example
    n_examples, is_listed = corpus.sizes(corpus.is_example), corpus.sizes(~corpus.is_example) > 0
    if not weight.any():
        return None
    y = np.zeros(len(weight), int) if corpus.label_form else corpus.y
    # A listed code keeps its description, so its last example may go too.
    y = np.where(is_listed[y], is_listed.argmax(), y)
    held_out = choose_held_out(Examples(corpus.texts, y, weight, len(is_listed)), rng)
    if len(held_out) < MIN_HELD_OUT:
        return None
    codes = rng.permutation(np.flatnonzero(is_listed * n_examples))
    n_hidden = np.searchsorted(n_examples[codes].cumsum(), len(held_out) / 2) + 1
    codes = codes[: min(n_hidden, int(_HIDDEN_SHARE * len(codes))) * (n_examples == 0).any()]
    is_hidden = (np.diff(members[:, codes].indptr) > 0) & (weight > 0)
    rows = np.union1d(held_out, rng.permutation(np.flatnonzero(is_hidden))[: len(held_out)])
    return TuningSet(rows, is_hidden[rows], codes)


def learned_mix(
    usual: Mix, scores: list[Array], corpus: Corpus, tuning: TuningSet, sizes: Array
) -> Mix:
    """`scores` are each encoder's for the tuning texts, by a model of classes of these `sizes`."""
    truth, is_listed = corpus.members[tuning.rows], not corpus.is_example.all()
    for part in scores:  # hidden codes would be rivals that the other texts never meet
        part[np.ix_(~tuning.is_hidden, tuning.hidden_codes)] = -1e4
    mix = _weighted(usual, scores, truth, np.log(sizes.clip(1)))
    total = mix.total(scores)
    n_examples = corpus.sizes(corpus.is_example)
    share = (
        np.mean(n_examples == 0) * tuning.is_hidden.any()
    )  # of the texts to come, for want of more
    weight = np.where(tuning.is_hidden, share / max(tuning.is_hidden.mean(), 1e-9), 1 - share)
    if is_listed:
        mix = replace(mix, correction=_correction(mix, total, truth, tuning, sizes, n_examples))
    total += mix.bias(sizes).astype(np.float32)
    if corpus.label_form:
        mix = _centred(mix, total, truth)
        total += mix.offset
    link = calibrated(mix.link, total, _is_right(total, truth), weight * corpus.weight[tuning.rows])
    return replace(mix, link=link)


def _is_right(scores: Array, truth: Rows) -> Array:
    return truth[np.arange(len(scores)), scores.argmax(axis=1)] > 0


def _candidates(scores: Array, truth: Rows) -> tuple[Array, Array]:
    """Return each row's best classes, and which of them are true."""
    n = min(_N_CANDIDATES, scores.shape[1])
    classes = np.array([np.argpartition(row, -n)[-n:] for row in scores])
    rows = np.arange(len(scores)).repeat(n)
    return classes, truth[rows, classes.ravel()].reshape(classes.shape) > 0


def _weighted(usual: Mix, scores: list[Array], truth: Rows, log_sizes: Array) -> Mix:
    """Maximise the likelihood of a softmax over each row's candidates."""
    classes, is_true = _candidates(usual.total(scores), truth)
    if not (found := is_true.any(axis=1)).any():
        return usual
    parts = [np.take_along_axis(part, classes, axis=1) for part in scores]
    features, is_true = np.stack([*parts, log_sizes[classes]], axis=-1)[found], is_true[found]
    start = np.append(usual.weights / usual.link.temperature, 0)

    def loss(numbers: Array) -> float:
        logits, pull = features @ numbers, (numbers - start) / start.clip(1)
        return np.sum(logsumexp(logits, 1) - logsumexp(logits, 1, b=is_true)) + pull @ pull

    bounds = [*((least, None) for least in start[:-1] / 50), (None, None)]
    numbers = minimize(loss, start, method="L-BFGS-B", bounds=bounds).x[:-1]
    temperature = float(usual.weights[0] / numbers[0])  # so the first encoder keeps its scale
    return Mix(numbers * temperature, replace(usual.link, temperature=temperature))


def _correction(
    mix: Mix, scores: Array, truth: Rows, tuning: TuningSet, sizes: Array, n_examples: Array
) -> float:
    """Return the one that is best for the mean code, and costs the examples' own codes little."""
    is_hidden, own = tuning.is_hidden, np.asarray(truth.argmax(axis=1)).ravel()
    alike = np.where(is_hidden, 0, 1 / n_examples[own].clip(1))  # so that every code counts alike
    alike *= np.count_nonzero(n_examples) / max(alike.sum(), 1e-9)
    alike += is_hidden * np.sum(n_examples == 0) / max(is_hidden.sum(), 1)
    unlisted = _is_right(np.where(n_examples > 0, scores, -np.inf), truth)[~is_hidden].mean()

    def worth(correction: float) -> float:
        bias = replace(mix, correction=correction).bias(sizes).astype(np.float32)
        is_right = _is_right(scores + bias, truth)
        loss = unlisted - is_right[~is_hidden].mean()
        return float(alike @ is_right if loss <= _MAX_LOSS else -loss)

    return float(max(_CORRECTIONS * mix.link.temperature, key=worth))


def _centred(mix: Mix, scores: Array, truth: Rows) -> Mix:
    """With several labels a row, a score of 0 must be a probability of a half."""
    classes, is_true = _candidates(scores, truth)
    best = np.take_along_axis(scores, classes, axis=1).reshape(-1, 1).astype(float)
    real = best[:, 0] > -1e3
    intercept, slope = fit_logistic(best[real], is_true.ravel()[real], np.ones(real.sum()))[0]
    slope = max(float(slope), 1e-3)
    return replace(mix, offset=float(intercept / slope), link=Link("sigmoid", 1 / slope))
