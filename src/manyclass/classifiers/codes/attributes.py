"""Attribute-based classification (Lampert, Nickisch and Harmeling, 2009)."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...runtime.rows import Array, check_count, require_finite, to_dense
from ...solvers.data import Examples
from ...solvers.problems import Bank, Objective
from ..base import with_parameters
from ..learner import Learner
from . import matrices
from .decoding import CodeClassifier


@with_parameters
class AttributeClassifier(CodeClassifier):
    """A logistic scorer for each attribute. A class scores the sum of its attributes'
    log-probabilities, but for a constant a row, so it needs no examples of its own.

    Parameters
    ----------
    attributes : matrix of shape (n_classes, n_attributes), optional
        A class has an attribute if its entry is above the column's mean, which suits 0 and 1, −1
        and 1, and graded strengths. Attributes that all the trained classes share are dropped.
        By default they are learned: the signs of the leading components of the class means.
    n_attributes : int, optional
        How many to learn: ⌈10 log₂ C⌉ by default.
    classes : labels, optional
        Of the matrix's rows, which otherwise follow the sorted labels. Some may have no examples.
    C, estimator, class_weight, tol, max_iter, random_state, n_jobs
        As for :class:`OneVsAllClassifier`.

    Attributes
    ----------
    attributes_ : booleans, in the order of `classes_`

    Examples
    --------
    >>> striped_and_hoofed = {"cat": [0, 0], "tiger": [1, 0], "horse": [0, 1], "zebra": [1, 1]}
    >>> model = AttributeClassifier([*striped_and_hoofed.values()], classes=[*striped_and_hoofed])
    >>> model.fit([[-2, -2], [2, -2], [-2, 2]], ["cat", "tiger", "horse"]).predict([[2, 2]]).item()
    'zebra'
    """

    attributes: Any = None
    n_attributes: int | None = None
    classes: Any = None
    _: KW_ONLY
    C: float = 1.0
    estimator: Any = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        learner, examples = Learner.of(self, "logistic"), self._weighted(X, y, sample_weight)
        if self.attributes is None:
            code = self._learned(examples, np.random.default_rng(learner.objective.seed))
        else:
            code, examples = self._given(examples)
        self.attributes_ = code > 0
        self._set_decoder(code, "logistic")
        self.scorers_ = learner.train(examples, Bank.of(code.T))
        return self

    def _given(self, examples: Examples) -> tuple[Array, Examples]:
        strengths = np.asarray(self.attributes, float)
        require_finite(strengths, "attributes")
        strengths, examples = self._place_rows(strengths, examples, "attributes")
        code = np.where(strengths > strengths.mean(axis=0), 1, -1)
        code = code[:, matrices.has_both_signs(code[np.unique(examples.y)])]
        if not code.size:
            raise ValueError("No attribute differs between the classes that have examples.")
        if n_hidden := len(code) - len(np.unique(code, axis=0)):
            message = f"{n_hidden} classes have another's attributes, and will never be predicted."
            warnings.warn(message, stacklevel=3)
        return code, examples

    def _learned(self, examples: Examples, rng: np.random.Generator) -> Array:
        n_classes = examples.n_classes
        if self.n_attributes is None:
            n_bits = matrices.default_bits(n_classes)
        else:
            n_bits = check_count(self.n_attributes, "n_attributes")
        if 2**n_bits < n_classes:
            raise ValueError(f"{n_bits} attributes cannot tell {n_classes:,} classes apart.")
        means = to_dense(examples.means(), np.float32)
        means -= means.mean(axis=0)
        rank = min(n_bits, n_classes - 1, means.shape[1])
        components, _, _ = randomized_svd(means, rank, random_state=rng.integers(2**31))
        # Past the means' rank, further attributes are random mixtures of the components.
        mixtures = components @ rng.standard_normal((rank, n_bits - rank))
        return matrices.repaired(np.where(np.hstack([components, mixtures]) > 0, 1, -1), rng)
