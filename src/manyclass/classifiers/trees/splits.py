"""Ways to train one node, from a first division of its classes into branches.

The last three alternate between the node's scorers and its division, and keep a round only if
it lowers their objective. They let a class belong to several children, so that a row sent the
wrong way can still be found.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax as normalise

from ...confidence.temperature import DEFAULT_TEMPERATURE
from ...runtime.rows import Array
from ...solvers import losses
from ...solvers.data import Examples
from ...solvers.problems import Bank
from ...solvers.scorers import Scorers
from ...solvers.softmax import softmax
from ..learner import AnyScorers, Learner
from .tree import edge_scores

_ROUNDS = 4
_EASY_LOSS = 0.05  # a class whose mean loss is lower need not go both ways


@dataclass(frozen=True, eq=False)
class Split:
    """A trained node: its children's classes, and the scorers that choose a child."""

    members: Array  # (n_children, n_classes): whether the child holds the class
    scorers: AnyScorers


def independent(examples: Examples, branches: Array, learner: Learner) -> Split:
    """One-vs-all among the children (Bengio, Weston and Grangier, 2010, relaxation 1)."""
    members = _members_of(branches)
    return Split(members, learner.train(examples, _bank(np.where(members, 1, -1))))


def fast_balanced(examples: Examples, branches: Array, learner: Learner, overlap: float) -> Split:
    """Deng, Satheesh, Berg and Fei-Fei, 2011: lose few rows, under a cap on the classes left.

    The objective is the share of rows that go to a child without their class.
    """
    held_out = examples.hold_out(
        len(examples.y) // 4, np.random.default_rng(learner.objective.seed)
    )
    # Rows that were trained on mostly go the right way, and so say little about the overlap.
    judged = replace(examples, weight=examples.weight - 0.9 * examples.without(held_out).weight)

    def step(signs: Array) -> tuple[Array, float]:
        scorers = learner.roughly().train(examples.without(held_out), _bank(signs))
        routes = normalise(edge_scores(scorers.scores(examples.X)) / DEFAULT_TEMPERATURE, axis=1)
        flow = (judged.membership() @ routes).T
        main = _main_children(flow)
        members = _overlapping(flow, main, overlap)
        return np.where(main, 1, members - 1), flow[~members].sum() / flow.sum()

    signs = _alternate(step, np.where(_members_of(branches), 1, -1))
    return Split(signs >= 0, learner.train(examples, _bank(signs)))


def probabilistic(examples: Examples, branches: Array, learner: Learner, overlap: float) -> Split:
    """Liu, Sadeghi, Tappen, Shamir and Liu, 2013: a softmax over children with label distributions.

    The objective is the penalised −log p(y | x), where p(y | x) = Σ p(y | child) p(child | x).
    """
    members = _members_of(branches)
    by_branch = Examples(examples.X, branches[examples.y], examples.weight, len(members))
    scorers = softmax(by_branch, learner.objective)
    flow = (members + 0.1 / len(members)) * (examples.counts() + 1e-9)
    may_overlap = overlap > 1 and len(members) < len(branches)
    for round_ in range(_ROUNDS if may_overlap else 0):
        likelihoods = (flow / flow.sum(axis=1, keepdims=True)).T[examples.y]
        if round_:
            scorers = softmax(by_branch, learner.objective, (scorers, likelihoods))
        joint = normalise(scorers.scores(examples.X).astype(float), axis=1) * likelihoods + 1e-30
        evidence = joint.sum(axis=1, keepdims=True)
        flow = (examples.membership() @ (joint / evidence)).T + 1e-12
    if may_overlap:
        routes = normalise(scorers.scores(examples.X), axis=1)
        members = _overlapping((examples.membership() @ routes).T, _main_children(flow), overlap)
    if len(members) == 2:
        scorers = Scorers(np.diff(scorers.weights, axis=0), np.diff(scorers.bias), scorers.n_iter)
    return Split(members, scorers)


def relaxed(examples: Examples, branches: Array, learner: Learner, overlap: float) -> Split:
    """Gao and Koller, 2011: a binary node colours its classes −1, +1, or 0 to send them both ways.

    The objective is the scorer's, with a fixed price for each row that is left uncoloured.
    """
    n_classes, counts, loss = examples.n_classes, examples.counts(), learner.objective.loss
    n_sure = max(1, int(np.ceil(n_classes * (1 - overlap / 2))))  # on each side

    def step(colours: Array) -> tuple[Array, float]:
        scorers = learner.roughly().train(examples, Bank.of(colours[None]))
        scores = scorers.scores(examples.X)
        as_negative, as_positive = (examples.membership() @ losses.value(loss, scores * [-1, 1])).T
        order = np.argsort((as_negative - as_positive) / counts.clip(1e-300), kind="stable")
        prices = np.stack([as_negative, _EASY_LOSS * counts, as_positive])
        colours = prices.argmin(axis=0) - 1
        colours[order[:n_sure]], colours[order[-n_sure:]] = -1, 1
        penalty = (
            np.vdot(scorers.weights, scorers.weights) / 2 if isinstance(scorers, Scorers) else 0
        )
        return colours, penalty + learner.objective.C * np.choose(colours + 1, prices).sum()

    colours = _alternate(step, 2 * branches - 1)
    scorers = learner.train(examples, Bank.of(colours[None]))
    return Split(np.stack([colours <= 0, colours >= 0]), scorers)


def _alternate(step: Callable[[Array], tuple[Array, float]], state: Array) -> Array:
    lowest = np.inf
    for _ in range(_ROUNDS):
        proposed, objective = step(state)
        if objective >= lowest or np.array_equal(proposed, state):
            break
        state, lowest = proposed, objective
    return state


def _members_of(branches: Array) -> Array:
    return branches == np.arange(branches.max() + 1)[:, None]


def _bank(signs: Array) -> Bank:
    """Two children share a scorer, which ignores the classes that both hold."""
    return Bank.of(np.diff(np.minimum(signs, 0), axis=0) if len(signs) == 2 else signs)


def _main_children(flow: Array) -> Array:
    """Each class goes where most of its rows do, but no child is left without a class."""
    shares = flow / flow.sum(axis=0).clip(1e-300)
    branches = shares.argmax(axis=0)
    if len(np.unique(branches)) < len(flow):
        children, classes = linear_sum_assignment(shares, maximize=True)
        branches[classes] = children
    return _members_of(branches)


def _overlapping(flow: Array, main: Array, overlap: float) -> Array:
    """Add classes to children while a row meets at most `overlap` times an even share of them.

    flow[child, class] is the weight of rows. This is a knapsack: the best buys come first.
    """
    n_children, n_classes = flow.shape
    price = np.broadcast_to(flow.sum(axis=1, keepdims=True) / flow.sum(), flow.shape)
    worth = np.where(main, np.inf, flow / price.clip(1e-300))
    order = np.argsort(-worth, axis=None, kind="stable")
    affordable = price.ravel()[order].cumsum() <= overlap * n_classes / n_children
    members = main.copy()
    members.flat[order[affordable]] = True
    members &= main | (flow > 1e-4 * flow.sum(axis=0))
    return main if members.all(axis=1).any() else members
