"""The output code estimator."""

from dataclasses import KW_ONLY, field
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ...confidence.temperature import DEFAULT_TEMPERATURE
from ...index.best import Best, best_of
from ...index.links import Link
from ...runtime.memory import require_memory
from ...runtime.rows import Array, Rows, check_count
from ...solvers.data import Examples
from ...solvers.held_out import choose_held_out, temperature_for
from ...solvers.problems import Bank, Objective
from ..affinity import confusion
from ..base import check_choice, with_parameters
from ..learner import AnyScorers, Learner
from . import matrices
from .decoding import CodeClassifier

CODES = ("dense", "sparse", "hadamard", "spectral", "learned_sparse")


@with_parameters
class OutputCodeClassifier(CodeClassifier):
    """Error-correcting output codes: a scorer for each bit, and the nearest code word wins.

    Scores are log-probabilities but for a constant a row, at a temperature fitted on unseen rows.

    Parameters
    ----------
    code : "dense", "sparse", "hadamard", "spectral", "learned_sparse", or a matrix
        A matrix is (n_classes, n_bits), of −1, 0 (the bit ignores the class) and 1. One of only
        0 and 1 is read as −1 and 1.
    n_bits : int, optional
        By default ⌈10 log₂ C⌉, or ⌈15 log₂ C⌉ for the sparse codes, or the whole Hadamard matrix.
        Spectral and Hadamard codes have at most as many as their matrices' sides allow.
    decoding : "loss" or "hamming"
        Sum the bits' training losses, or count the wrong signs, where a zero costs ½.
    shortlist : int, optional
        Verify this many of the best classes by one-vs-all scorers.
    classes : labels, optional
        Of a matrix's rows, which otherwise follow the sorted labels. Some may have no examples.
    loss, C, estimator, class_weight, tol, max_iter, random_state, n_jobs
        As for :class:`OneVsAllClassifier`.

    Attributes
    ----------
    code_ : the matrix, in the order of `classes_`
    minimum_distance_ : between two of its rows
    correctable_errors_ : how many wrong bits Hamming decoding is sure to survive; 0 with zeros

    Examples
    --------
    >>> model = OutputCodeClassifier("hadamard").fit(np.eye(16), np.arange(16))
    >>> model.code_.shape, model.minimum_distance_, model.correctable_errors_
    ((16, 15), 8.0, 3)
    """

    code: Any = "dense"
    n_bits: int | None = None
    decoding: str = "loss"
    shortlist: int | None = None
    classes: Any = None
    _: KW_ONLY
    loss: str = "squared_hinge"
    C: float = 1.0
    estimator: Any = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None
    verifiers_: AnyScorers | None = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, affinity: Rows | None) -> Self:
        check_choice("decoding", self.decoding, ("loss", "hamming"))
        learner, examples = Learner.of(self), self._weighted(X, y, sample_weight)
        rng = np.random.default_rng(learner.objective.seed)
        if isinstance(self.code, str):
            self.code_ = self._make_code(examples, affinity, rng)
        else:
            self.code_, examples = self._given_code(examples)
        self.verifiers_ = None
        if check_count(self.shortlist or 0, "shortlist", minimum=0) > 1:
            if len(np.unique(examples.y)) < examples.n_classes:
                raise ValueError("A class without examples cannot be verified: drop shortlist.")
            bank = Bank.one_vs_all(examples.n_classes, share_two=False)
            self.verifiers_ = learner.train(examples, bank)

        held_out = choose_held_out(examples, rng)
        loss = self.loss if self.decoding == "loss" else "hamming"
        scorers, held_out_scores = learner.train_with_held_out(
            examples, Bank.of(self.code_.T), held_out
        )
        self._set_decoder(self.code_, loss)
        if len(held_out):
            decoded = self.decoder_.decision_function(self._evidence(held_out_scores))
            temperature = temperature_for(decoded, examples, held_out)
            self._set_decoder(self.code_, loss, temperature)
            if self.verifiers_ is None:
                self._calibrate(softmax(decoded / temperature, axis=1), examples.take(held_out))
        self.scorers_ = scorers
        return self

    def _adjustable_link(self) -> Link | None:
        """Verification may choose another class than the likeliest by the code."""
        return super()._adjustable_link() if self.verifiers_ is None else None

    @property
    def minimum_distance_(self) -> float:
        return matrices.minimum_distance(self.code_)

    @property
    def correctable_errors_(self) -> int:
        # Where the true class has a zero, the scorer's answer is arbitrary, so nothing is sure.
        return int(self.minimum_distance_ - 1) // 2 if self.code_.all() else 0

    def dot_products(self, X: Any) -> float:
        """Return the number of scorers that `predict` evaluates for a row: bits and shortlist."""
        return super().dot_products(X) + self._n_verified()

    def _make_code(
        self, examples: Examples, affinity: Rows | None, rng: np.random.Generator
    ) -> Array:
        check_choice("code", self.code, CODES)
        n_classes = examples.n_classes
        if self.n_bits is not None and 2 ** check_count(self.n_bits, "n_bits") < n_classes:
            needed = (n_classes - 1).bit_length()
            raise ValueError(f"{n_classes:,} classes need {needed} bits, not {self.n_bits}.")
        if self.code == "hadamard":
            require_memory(
                32 * n_classes * (self.n_bits or 2 * n_classes), "A Hadamard code", "Set n_bits."
            )
            return matrices.hadamard(n_classes, self.n_bits, rng)
        n_bits = self.n_bits or matrices.default_bits(n_classes, "sparse" in self.code)
        if self.code in ("dense", "sparse"):
            return getattr(matrices, self.code)(n_classes, n_bits, rng)
        if affinity is None:
            affinity = confusion(examples.local(), rng, self.n_jobs)
        return getattr(matrices, self.code)(affinity, n_bits, rng)

    def _given_code(self, examples: Examples) -> tuple[Array, Examples]:
        code, examples = self._place_rows(np.asarray(self.code), examples, "code")
        if not np.isin(code, (-1, 0, 1)).all():
            raise ValueError("code must hold only -1, 0 and 1.")
        code = code.astype(np.int8) if code.min() < 0 else 2 * code.astype(np.int8) - 1
        if len(np.unique(code, axis=0)) < len(code):
            raise ValueError("Two classes have the same row in code.")
        if not (usable := matrices.has_both_signs(code[np.unique(examples.y)])).all():
            raise ValueError(f"Column {np.argmin(usable)} of code needs examples of both signs.")
        return code, examples

    def _n_verified(self) -> int:
        return 0 if self.verifiers_ is None else min(self.shortlist or 0, len(self.classes_))

    def _verified(self, X: Rows, best: Best) -> Array:
        """Return the shortlist's new scores: the verifiers' margins, above the code's best."""
        assert self.verifiers_ is not None
        classes, scores = best
        margins = (
            self.verifiers_.spans(X, classes, np.ones_like(classes))[..., 0] / DEFAULT_TEMPERATURE
        )
        return scores[:, :1] + 1 + margins - margins.min(axis=1, keepdims=True)

    def _scores(self, X: Rows) -> Array:
        scores = super()._scores(X)
        if n_verified := self._n_verified():
            best = super()._best(X, n_verified)
            np.put_along_axis(scores, best[0], self._verified(X, best), axis=1)
        return scores

    def _best(self, X: Rows, k: int) -> Best:
        n_verified = self._n_verified()
        classes, scores = super()._best(X, max(k, n_verified))
        if not n_verified:
            return classes, scores
        scores[:, :n_verified] = self._verified(X, (classes[:, :n_verified], scores))
        order, scores = best_of(scores, k)
        return np.take_along_axis(classes, order, axis=1), scores
