"""Train a bank of binary problems that share their rows, by whichever method suits them."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..runtime.blocks import slices
from ..runtime.memory import WORKING_BYTES, require_memory
from ..runtime.partitions import Partitioned
from ..runtime.rows import Array, Rows, is_sparse, stack_rows, to_dense
from ..runtime.threads import blas_threads, count_threads, map_threads
from . import rare_classes, row_span
from .data import MAX_GRAM_FEATURES, Examples
from .least_squares import LeastSquares
from .primal import Primal
from .problems import Bank, Objective, Solution, Stage
from .pruning import feature_sizes_of
from .scorers import Scorers
from .working_sets import WorkingSets

_BLOCK_PROBLEMS = 128
_PROBE_TOLERANCE = 0.15


def solve(
    examples: Examples, bank: Bank, objective: Objective, n_jobs: int | None = None
) -> Scorers:
    """Return each problem's scorer. It does not depend on the threads or workers."""
    return solve_with_held_out(examples, bank, objective, n_jobs, np.arange(0))[0]


def solve_with_held_out(
    examples: Examples, bank: Bank, objective: Objective, n_jobs: int | None, held_out: Array
) -> tuple[Scorers, Array]:
    """Return the scorers, and the `held_out` rows' scores from before they were trained on.

    Those rows join late, which shows at little cost how the scorers treat unseen ones.
    """
    found = _Pruned() if objective.pruning else _Whole(examples, bank)
    held_out_scores = np.empty((len(held_out), len(bank)), np.float32)
    method = _method(examples, bank, objective)
    spans = slices(len(bank), _block_size(examples, len(bank), method, n_jobs))
    prepare, n_iters = partial(_Job, method, examples.on(None), objective, held_out), [1]

    def keep(span: slice, block: tuple[Solution, Array]) -> int:
        (scorers, converged, n_iter), held_out_scores[:, span] = block
        found.keep(span, scorers)
        n_iters.append(n_iter)
        return int(np.sum(~converged))

    if isinstance(examples.X, Partitioned):
        solved = examples.X.spread(prepare, _Job.run, [bank[span] for span in spans])
        n_unsolved = sum(map(keep, spans, solved))
    else:
        with blas_threads(n_jobs):
            job = prepare(examples.X)
        with blas_threads(n_jobs, shared_by=len(spans)):
            n_unsolved = sum(
                map_threads(lambda at: keep(at, job.run(bank[at])), spans, n_jobs, "Training")
            )
    if n_unsolved:
        warn_unconverged(f"{n_unsolved:,} of {len(bank):,} scorers")
    weights, bias = found.weights_and_bias()
    return Scorers(weights, bias, max(n_iters)), held_out_scores


class _Whole:
    """Collects blocks of scorers in one dense matrix."""

    def __init__(self, examples: Examples, bank: Bank) -> None:
        n_features = examples.X.shape[1]
        small = len(bank) * n_features <= 2**16 and examples.X.dtype == np.float64
        require_memory(
            4 * len(bank) * n_features + WORKING_BYTES,
            f"Training {len(bank):,} scorers of {n_features:,} features",
            "One-vs-all can prune its weights instead." * (bank.rest < 0),
        )
        self._weights = np.empty((len(bank), n_features), np.float64 if small else np.float32)
        self._bias = np.empty(len(bank))

    def keep(self, span: slice, scorers: Array) -> None:
        self._weights[span], self._bias[span] = scorers[:, :-1], scorers[:, -1]

    def weights_and_bias(self) -> tuple[Array, Array]:
        return self._weights, self._bias


class _Pruned:
    """Collects blocks of sparse scorers."""

    def __init__(self) -> None:
        self._blocks: dict[int, Rows] = {}

    def keep(self, span: slice, scorers: Rows) -> None:
        self._blocks[span.start] = scorers

    def weights_and_bias(self) -> tuple[Rows, Array]:
        scorers = stack_rows([self._blocks.pop(start) for start in sorted(self._blocks)])
        return scorers[:, :-1], to_dense(scorers[:, -1:], float).ravel()


def warn_unconverged(what: str) -> None:
    advice = "scale the features, lower C, or raise max_iter or tol"
    warnings.warn(f"{what} did not converge: {advice}.", ConvergenceWarning, stacklevel=3)


def _block_size(examples: Examples, n_problems: int, method: Any, n_jobs: int | None) -> int:
    if method is rare_classes.RareClasses:  # which solves one at a time
        return min(4 * _BLOCK_PROBLEMS, -(-n_problems // (2 * count_threads(n_jobs))))
    size = min(_BLOCK_PROBLEMS, 2**24 // max(*examples.X.shape, examples.n_classes))
    if method is WorkingSets and is_sparse(examples.X):
        # No BLAS is at work, so only blocks can use the threads, and their size changes no digit.
        size = min(size, -(-n_problems // count_threads(n_jobs)))
    return max(4, size)


def _method(examples: Examples, bank: Bank, objective: Objective) -> Any:
    if rare_classes.pays(examples, bank, objective):
        return rare_classes.RareClasses
    if objective.loss == "squared" and not bank.ignores_classes():
        return LeastSquares
    n_rows, n_features = examples.X.shape
    local = not isinstance(examples.X, Partitioned)
    if local and row_span.pays(examples.X, len(bank), objective.C * examples.weight.max()):
        return row_span.RowSpan
    if objective.loss == "hinge" or is_sparse(examples.X) or n_features > MAX_GRAM_FEATURES:
        return WorkingSets
    positive, negative = bank.totals(np.bincount(examples.y, minlength=examples.n_classes))
    crowded = np.median(np.minimum(positive, negative)) >= max(n_features / 2, n_rows / 64)
    return Primal if crowded and np.median(positive + negative) >= n_rows / 4 else WorkingSets


class _Job:
    """What all blocks of problems share."""

    def __init__(
        self, method: Any, labels: Examples, objective: Objective, held_out: Array, X: Rows
    ) -> None:
        stages = [Stage(labels.weight, objective.tol)]
        if len(held_out):
            rough = max(objective.tol, _PROBE_TOLERANCE)
            stages.insert(0, Stage(labels.without(held_out).weight, rough))
        self.held_out_rows, self.method = X[held_out], method(labels.on(X), objective, stages)
        self.prune = None
        if objective.pruning and method is not rare_classes.RareClasses:  # which prunes its own
            self.prune = partial(objective.pruning.applied_to, feature_sizes=feature_sizes_of(X))

    def run(self, bank: Bank) -> tuple[Solution, Array]:
        solutions = self.method.fit(bank)
        early, final = solutions[0].scorers, solutions[-1]
        if self.prune:
            early, final = self.prune(early), final._replace(scorers=self.prune(final.scorers))
        scores = to_dense(self.held_out_rows @ early[:, :-1].T, float)
        return final, scores + to_dense(early[:, -1:], float).T
