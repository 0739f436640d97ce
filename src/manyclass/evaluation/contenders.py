"""Both sides of the paper's evaluation. Each learns from the training and the validation rows."""

import warnings
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..classifiers import catalogue
from ..classifiers.affinity import confusion_of, fit_on_confusion
from ..classifiers.codes.output_code import OutputCodeClassifier
from ..datasets.dataset import Dataset
from ..heads.certificate import Certificate
from ..heads.compressed import CompressedHead, certified, weights_of
from ..heads.linear import LinearHead
from ..heads.promise import Request
from ..index.screen.screen import Screen
from ..index.screen.stages import shortlist_of
from ..runtime.labels import indices_among
from ..runtime.rows import stack_rows
from ..screens.builder import Builder, LowRank
from ..solvers.data import Examples
from ..solvers.scorers import Scorers
from ..tuning.candidates.ranking import RankingRows
from ..tuning.context import TuningContext
from ..tuning.rows.sample import Sample, Subset

_COST_FACTORS = (0.2, 1.0, 5.0)
_TRIAL_TOLERANCE = 0.05
_TRIAL_CLASSES = 256


class Screens:
    """What `compress` builds from a rank and a shortlist, without starting afresh for each."""

    def __init__(
        self,
        head: LinearHead,
        train: Dataset,
        validation: Dataset,
        highest: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        weights = weights_of(head).in_float32
        self.head = LinearHead(weights, None, head.classes, head.link, temperature=head.temperature)
        self.train, self.validation = train, validation
        self._context = TuningContext(
            weights, Builder(weights, validation.X, rng, n_jobs), Request()
        )
        self.factors = self._context.builder.factors(highest)
        self._screens: dict[tuple[str, int], Screen] = {}

    def at(self, kind: str, rank: int, shortlist: int) -> CompressedHead:
        if (kind, rank) not in self._screens:
            self._screens[kind, rank] = (
                self._ranking_rows.fixed(rank)
                if kind == "ranking"
                else self._context.builder.projected(self.factors, LowRank(rank))
            )
        rule = shortlist_of(min(shortlist, self.head.n_classes))
        index = self._context.plain.with_screen(self._screens[kind, rank].keeping(rule))
        return certified(self.head, index, Request(None, 1, rank, shortlist, kind), Certificate())

    @cached_property
    def _ranking_rows(self) -> RankingRows:
        train, validation = (
            Sample(part.X, indices_among(self.head.classes, part.require_labels()))
            for part in (self.train, self.validation)
        )
        shuffled = validation[self._context.builder.rng.permutation(len(validation))]
        training = Subset(train, np.arange(len(train)))
        return RankingRows(self._context, shuffled, None, training, use_labels=True)


class Rivals:
    """Trees and codes, which take their confusion matrix and their verifiers from the head."""

    def __init__(
        self, head: LinearHead, train: Dataset, validation: Dataset, parameters: dict[str, Any]
    ) -> None:
        self.head, self.train, self.parameters = head, train, parameters
        y = indices_among(head.classes, validation.require_labels())
        self.validation, y = validation.take(np.flatnonzero(y >= 0)), y[y >= 0]
        asked = Examples(self.validation.X, y, np.ones(len(y)), head.n_classes)
        self.affinity = confusion_of(head, asked, parameters["n_jobs"])
        parts = (train, self.validation)
        labels = np.concatenate([part.require_labels() for part in parts])
        self.both = Dataset(stack_rows([part.X for part in parts]), labels)
        self._costs: dict[str, float] = {}

    def tuned(self, method: str, **size: Any) -> Any:
        """Return the method, not yet fitted, with the C that does best on the validation rows."""
        model = self._make(method, size)
        if method not in self._costs:
            costs = [model.C * factor for factor in _COST_FACTORS]
            self._costs[method] = max(costs, key=partial(self._on_few_classes._trial, method, size))
        return model.set_params(C=self._costs[method])

    def fit(self, model: Any, rows: Dataset | None = None) -> Any:
        rows = rows or self.both
        fit_on_confusion(model, rows.X, rows.require_labels(), self.affinity)
        if isinstance(model, OutputCodeClassifier):
            model.verifiers_ = Scorers(self.head.weights, self.head.bias)
            model.set_params(shortlist=catalogue.VERIFIED)
        return model

    def _make(self, method: str, size: dict[str, Any]) -> Any:
        return catalogue.make(method, self.train.X, **self.parameters, **size)

    @cached_property
    def _on_few_classes(self) -> "Rivals":
        """Trials on thousands of classes would take longer than all else together."""
        head, rng = self.head, np.random.default_rng(self.parameters["random_state"])
        kept = np.sort(rng.permutation(head.n_classes)[:_TRIAL_CLASSES])
        head = LinearHead(head.weights[kept], head.bias[kept], head.classes[kept])
        rows = np.flatnonzero(indices_among(head.classes, self.train.require_labels()) >= 0)
        return Rivals(head, self.train.take(rows), self.validation, self.parameters)

    def _trial(self, method: str, size: dict[str, Any], C: float) -> float:
        """A method that cannot run says why when it is measured."""
        model = self._make(method, size)
        with suppress(MemoryError, ValueError), warnings.catch_warnings(action="ignore"):
            self.fit(model.set_params(C=C, tol=_TRIAL_TOLERANCE), self.train)
            return float(model.score(self.validation.X, self.validation.y))
        return 0.0
