"""The evaluation of the score decomposition paper: its tables and its three figures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..classifiers import catalogue
from ..classifiers.affinity import confusion_of, fit_on_confusion
from ..classifiers.catalogue import VERIFIED
from ..classifiers.trees.label_tree import tree_shape
from ..datasets.dataset import Dataset
from ..heads.compressed import CompressedHead, weights_of
from ..heads.linear import LinearHead
from ..runtime.rows import Rows
from ..screens.builder import Builder
from ..screens.factorise import Factors, factorise
from ..solvers.data import Examples
from ..solvers.scorers import Scorers
from ..tuning.measure import Outcome, finish
from ..tuning.timing import seconds_a_row
from .comparison import Judge, Result
from .metrics import mean_class_accuracy

DEPTHS = (2, 3, 4)
_TREES = ("tree-embedding", "tree-fast-balanced", "tree-probabilistic", "tree-relaxed")
_CODES = ("code-dense", "code-sparse", "code-spectral")
_RANKS = (5, 10, 20, 50, 100, 200, 400)
_SHORTLISTS = (1, 2, 5, 10, 20, 50)
_BATCHES = (1, 10, 100, 1000, 10_000, 50_000)
_MAX_BATCH_VALUES = 2**26

Curves = dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class Findings:
    tables: dict[str, list[Result]]
    one_vs_all: float  # mean per-class accuracy, as on the first two figures
    by_shortlist: Curves
    by_rank: Curves
    seconds_by_batch: Curves


class Experiments:
    """As in the paper, one set of one-vs-all scorers serves every method that needs one."""

    def __init__(
        self,
        parts: list[Dataset],
        announce: Callable[[str], None],
        **parameters: Any,
    ) -> None:
        self.train, self.validation, self.test = parts
        self.announce, self.parameters = announce, parameters
        self.rng = np.random.default_rng(parameters["random_state"])
        self.n_classes = len(np.unique(self.train.require_labels()))
        self.judge = Judge(self.test, self.n_classes)

        flat = self._make("ova")
        self.flat_result = self._measure("ova", partial(flat.fit, self.train.X, self.train.y))
        if self.flat_result.accuracy is None:
            raise ValueError(self.flat_result.note)
        self.head: LinearHead = _in_float32(flat.head_)
        self.factors = self._factorise(self.head, self.validation.X)
        known = self.validation.take(np.isin(self.validation.require_labels(), flat.classes_))
        y = np.searchsorted(flat.classes_, known.require_labels())
        asked = Examples(known.X, y, np.ones(len(y)), self.n_classes)
        self.affinity = confusion_of(self.head, asked, parameters["n_jobs"])

    def run(self) -> Findings:
        tables, timings = {}, Curves()
        for depth in DEPTHS:
            branching, _ = tree_shape(self.n_classes, None, depth)
            shape = {"branching": branching, "depth": depth}
            tree = self._make("tree-spectral", **shape)
            first = self._measure("tree-spectral", partial(self._fit, tree))
            budget = max(VERIFIED + 1, round(first.dot_products or branching * depth))
            title = f"T({branching}, {depth}): {budget} dot products a row"
            tables[title] = self._table(first, shape, budget)
            if depth == DEPTHS[0] and first.accuracy is not None:
                timings = self._seconds_by_batch(tree, budget)
        self.announce("Figures")
        accuracy = self.flat_result.mean_class_accuracy or 0.0
        return Findings(tables, accuracy, self._by_shortlist(), self._by_rank(), timings)

    def _table(self, first: Result, shape: dict[str, int], budget: int) -> list[Result]:
        results = [
            self._measure(name, partial(_decomposed, self.head, self.factors, budget - k, k))
            for name, k in (("decomposition, L", 0), (f"decomposition, L + {VERIFIED}", VERIFIED))
        ]
        results.append(first)
        for method in _TREES:
            tree = self._make(method, **shape, n_components=budget)
            results.append(self._measure(method, partial(self._fit, tree)))
        for method in _CODES:
            code = self._make(method, n_bits=budget - VERIFIED)
            results.append(self._measure(f"{method} + {VERIFIED}", partial(self._verified, code)))
        model = self._make("attributes", n_attributes=budget)
        results.append(self._measure("attributes", partial(model.fit, self.train.X, self.train.y)))
        return [*results, self.flat_result]

    def _by_shortlist(self) -> Curves:
        ranks = [rank for rank in _RANKS if rank <= self.factors.rank][-4:] or [self.factors.rank]
        return {
            f"L = {rank}": [
                (k, self._accuracy(self.head, self.factors, rank, k))
                for k in _SHORTLISTS
                if k <= self.n_classes
            ]
            for rank in ranks
        }

    def _by_rank(self) -> Curves:
        fewer = self.train.divide([0.5, 0.5], self.rng)[0]
        heads = [(self._make("ova").fit(fewer.X, fewer.y).head_, fewer), (self.head, self.train)]
        curves = {}
        for head, train in heads:
            for validation in (self.validation.divide([0.5, 0.5], self.rng)[0], self.validation):
                factors = self._factorise(head, validation.X)
                sizes = (round(len(part) / self.n_classes, 1) for part in (train, validation))
                ranks = sorted({min(rank, factors.rank) for rank in _RANKS})
                curves["{:g} to train, {:g} to validate".format(*sizes)] = [
                    (float(rank), self._accuracy(head, factors, rank, 0)) for rank in ranks
                ]
        return curves

    def _seconds_by_batch(self, tree: Any, budget: int) -> Curves:
        """Test rows are repeated where a batch needs more."""
        X = self.test.X.astype(np.float32)
        models = {
            "decomposition, L": _decomposed(self.head, self.factors, budget, 0),
            f"decomposition, L + {VERIFIED}": _decomposed(
                self.head, self.factors, budget - VERIFIED, VERIFIED
            ),
            "tree-spectral (Label Tree-R1)": tree,
        }
        curves: Curves = {name: [] for name in models}
        for size in [n for n in _BATCHES if n * X.size / X.shape[0] <= _MAX_BATCH_VALUES]:
            starts = range(0, min(X.shape[0], 100 * size), size)
            batches = [X[np.arange(start, start + size) % X.shape[0]] for start in starts]
            for name, model in models.items():
                with threadpool_limits(1):
                    model.predict(X[:1])
                    curves[name].append((size, size * seconds_a_row(model.predict, batches, 0.2)))
        return curves

    def _make(self, method: str, **parameters: Any) -> Any:
        return catalogue.make(method, self.train.X, **self.parameters, **parameters)

    def _measure(self, name: str, fit: Callable[[], Any]) -> Result:
        self.announce(name)
        return self.judge.measure(name, fit)

    def _fit(self, model: Any) -> Any:
        return fit_on_confusion(model, self.train.X, self.train.require_labels(), self.affinity)

    def _verified(self, code: Any) -> Any:
        self._fit(code).verifiers_ = Scorers(self.head.weights, self.head.bias)
        return code.set_params(shortlist=VERIFIED)

    def _factorise(self, head: LinearHead, X: Rows) -> Factors:
        rank = max(_RANKS[-1], 4 * tree_shape(self.n_classes, None, DEPTHS[0])[0])
        return factorise(weights_of(head).in_float32, X, rank, self.rng)

    def _accuracy(self, head: LinearHead, factors: Factors, rank: int, shortlist: int) -> float:
        model = _decomposed(head, factors, rank, shortlist)
        labels = model.predict(self.test.X, self.parameters["n_jobs"])
        return mean_class_accuracy(labels, self.judge.y)


def _decomposed(head: LinearHead, factors: Factors, rank: int, shortlist: int) -> CompressedHead:
    """What `compress` builds from these arguments, without factorising again."""
    builder = Builder(weights_of(head), None, np.random.default_rng(0))
    search = builder.shortlisted(builder.low_rank(factors, rank), min(shortlist, head.n_classes))
    return finish(head, Outcome(search), None, 1, None)


def _in_float32(head: LinearHead) -> LinearHead:
    weights = weights_of(head).in_float32
    return LinearHead(weights, None, head.classes, head.link, temperature=head.temperature)
