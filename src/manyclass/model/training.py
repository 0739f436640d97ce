"""Train a whole model on a table, texts or images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..classifiers import catalogue
from ..classifiers.base import bare
from ..classifiers.score_decomposition import ScoreDecompositionClassifier
from ..classifiers.selective import SelectiveClassifier
from ..datasets.code_lists import CodeList
from ..datasets.dataset import Dataset, Schema
from ..heads.compressed import compressed_part, linear_part, weights_of
from ..heads.promise import Request
from ..runtime.cluster import on_cluster
from ..runtime.labels import are_sets, as_text, label_sets, text_labels
from ..runtime.notes import logger
from ..runtime.rows import is_sparse
from ..text.classifier import TextClassifier
from ..text.defaults import default_estimator, rounded
from .encoding import encoded, fit_encoder, text_encoder
from .model import Model


@dataclass(frozen=True)
class Job:
    """The options that shape a model."""

    method: str
    cost: float | None
    encoders: list[str]
    codes: CodeList | None
    min_precision: float | None
    request: Request
    seed: int
    n_jobs: int
    scheduler: str | None

    def __post_init__(self) -> None:
        if not self._is_linear and self.request != Request():
            raise ValueError(
                f"{self.method} is not compressed, so it takes no promise and no option for a plan."
            )
        if self.min_precision is not None and not 0 < self.min_precision < 1:
            raise ValueError(
                f"--min-precision must be in (0, 1), such as 0.95, not {self.min_precision:g}."
            )
        if self.min_precision and self.scheduler:
            raise ValueError("--min-precision trains on one machine, so it takes no --scheduler.")

    @property
    def _is_linear(self) -> bool:
        return not self.method.startswith(("ovo", "tree", "code", "attributes"))

    def trained(self, dataset: Dataset | None) -> tuple[Model, list[Any]]:
        """Return the model, and what there is to report of it."""
        if dataset is None:
            if self.min_precision:
                raise ValueError("--min-precision needs labelled examples to be certified on.")
            dataset = Dataset(np.empty(0, object), np.empty(0, str), schema=Schema(text=()))
        elif self.codes:
            dataset = replace(dataset, y=_as_texts(dataset.require_labels()))
        is_blend = dataset.kind == "text" and (self.codes or len(self.encoders) > 1)
        whole, report = (self._blended if is_blend else self._plain)(dataset)
        if whole.acceptance:
            report.append(whole.acceptance.report)
        return replace(whole, names=self.codes.names if self.codes else {}), report

    def _plain(self, given: Dataset) -> tuple[Model, list[Any]]:
        if len(self.encoders) > 1:
            raise ValueError(f"Only text takes several encoders, but the data holds {given.kind}.")
        if self.codes:
            logger.warning(f"the data holds {given.kind}, so --codes gives only names and parents.")
        encoder = fit_encoder(given, next(iter(self.encoders), None), self.seed, self.n_jobs)
        dataset = encoded(given, encoder, self.n_jobs)
        model, y = self._estimator(dataset), dataset.require_labels()
        compresses = isinstance(model, ScoreDecompositionClassifier)
        if self.min_precision and given.kind == "text":  # a fold must not know the others' n-grams
            text, acceptance = self._fitted(
                TextClassifier(clone(encoder), model, self.n_jobs), given
            )
            encoder, model = text.encoder_, text.model_
        elif self.min_precision:
            model, acceptance = self._fitted(model, dataset)
        else:
            with on_cluster(self.scheduler, dataset.X) as X:
                model, acceptance = (
                    model.fit(X, y, **({"groups": dataset.groups} if compresses else {})),
                    None,
                )
        kept = bare(model)
        kept = rounded(kept) if self.method == "decomposition" else kept
        return Model(kept, encoder, dataset.schema, acceptance), _plan_of(kept)

    def _blended(self, dataset: Dataset) -> tuple[Model, list[Any]]:
        if (
            self.request != Request()
            or self.scheduler
            or self.cost
            or self.method != "decomposition"
        ):
            raise ValueError(
                "A code list and several encoders have a method of their own, so they take no "
                "--method, --C, --scheduler or option for a plan."
            )
        encoders = list(map(text_encoder, self.encoders or ["ngrams"]))
        y = dataset.require_labels()
        coded = set().union(*y) if len(y) and are_sets(y) else set(y.tolist())
        described = self.codes and self.codes.to_learn(coded)
        model, acceptance = self._fitted(
            TextClassifier(encoders, None, self.n_jobs), dataset, descriptions=described
        )
        report = []
        if len(encoders) > 1:
            names = sorted(
                self.encoders, key=lambda name: not hasattr(text_encoder(name), "min_count")
            )
            weights = map("{:.2g} × {}".format, model.encoder_weights_, names)
            report.append(f"Score          {' + '.join(weights)}")
        return Model(model.model_, model.encoder_, dataset.schema, acceptance), report

    def _fitted(self, model: Any, dataset: Dataset, **options: Any) -> tuple[Any, Any]:
        """Return it with its promise on precision, if one was asked for."""
        X, y = dataset.X, dataset.require_labels()
        if self.min_precision is None:
            return model.fit(X, y, **options), None
        parents = self.codes and self.codes.parents
        sure = SelectiveClassifier(model, self.min_precision, parents, random_state=self.seed)
        sure.fit(X, y, dataset.groups, **options)
        return sure.estimator_, sure.acceptance_

    def _estimator(self, dataset: Dataset) -> Any:
        X, y, is_text = dataset.X, dataset.require_labels(), dataset.schema.text is not None
        method, cost, shared = (
            self.method,
            self.cost,
            dict[str, Any](random_state=self.seed, n_jobs=self.n_jobs),
        )
        if are_sets(y) and not method.startswith(("decomposition", "ova")):
            raise ValueError(f"{method} learns one label a row: only one-vs-all learns several.")
        if method != "decomposition" or not (are_sets(y) or (is_text and is_sparse(X))):
            model = catalogue.make(method, X, cost, **shared)
        else:
            cost = cost if is_text or cost is not None else catalogue.usual_cost(X)
            model = default_estimator(X, y, cost).set_params(**shared)
        # A pruned head is fast as it is, and a screen is certified against one label a row.
        if are_sets(y) and self.request != Request():
            raise ValueError("With several labels a row, train first, and then run compress.")
        is_pruned = getattr(model, "prune", None) and self.request == Request()
        if are_sets(y) or is_pruned or not self._is_linear:
            return model
        inner = model.estimator if isinstance(model, ScoreDecompositionClassifier) else model
        return ScoreDecompositionClassifier(inner, **vars(self.request), **shared)


def _as_texts(y: Any) -> Any:
    """A list's codes are text, whatever type a file gives its labels."""
    if are_sets(y):
        return label_sets(map(as_text, labels) for labels in y)
    return text_labels(list(map(as_text, y.tolist())))


def _plan_of(model: Any) -> list[Any]:
    if fast := compressed_part(model):
        return [fast.report]
    if not linear_part(model):
        return []
    if (weights := weights_of(model).by_class) is None:
        return ["Plan           plain scoring of every class"]
    share = weights.nnz / (weights.shape[0] * weights.shape[1])
    return [f"Plan           exact scoring of {weights.nnz:,} weights: pruning kept {share:.2%}"]
