"""The evaluation of the score decomposition paper: its tables and its three figures."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..classifiers import catalogue
from ..classifiers.catalogue import VERIFIED
from ..classifiers.trees.label_tree import tree_shape
from ..datasets.dataset import Dataset
from ..heads.compressed import CompressedHead
from ..heads.linear import LinearHead
from ..tuning.measure.timing import seconds_a_row
from .comparison import Judge, Result
from .contenders import Rivals, Screens
from .metrics import mean_class_accuracy

DEPTHS = (2, 3, 4)
SCREENS = ("scores", "ranking")
_TREES = ("tree-embedding", "tree-fast-balanced", "tree-probabilistic", "tree-relaxed")
_CODES = ("code-dense", "code-sparse", "code-spectral")
_RANKS = (5, 10, 20, 50, 100, 200)
_SHORTLISTS = (1, 2, 5, 10, 20, 50)
_BATCHES = (1, 10, 100, 1000, 10_000, 50_000)
_MAX_BATCH_VALUES = 2**26

Curves = dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class Findings:
    """The paper's tables, and the curves of its three figures."""

    tables: dict[str, list[Result]]
    one_vs_all: float  # mean per-class accuracy, as on the first two figures
    by_shortlist: Curves
    by_rank: Curves
    seconds_by_batch: Curves


class Experiments:
    """As in the paper, one set of one-vs-all scorers serves every method that needs one."""

    def __init__(
        self, parts: list[Dataset], announce: Callable[[str], None], **parameters: Any
    ) -> None:
        self.train, self.validation, self.test = parts
        self.announce, self.parameters = announce, parameters
        self.rng = np.random.default_rng(parameters["random_state"])
        self.n_classes = len(np.unique(self.train.require_labels()))
        self.judge = Judge(self.test, self.n_classes)

        flat = self._flat()
        self.flat_result = self._measure("ova", partial(flat.fit, self.train.X, self.train.y))
        if self.flat_result.accuracy is None:
            raise ValueError(self.flat_result.note)
        self.screens = self._screens(flat.head_, self.train, self.validation)
        self.rivals = Rivals(self.screens.head, self.train, self.validation, parameters)
        self._first_tree: tuple[Any, int] | None = None

    def run(self) -> Findings:
        tables = self.tables()
        self.announce("Figures")
        timings = self._seconds_by_batch(*self._first_tree) if self._first_tree else {}
        accuracy = self.flat_result.mean_class_accuracy or 0.0
        return Findings(tables, accuracy, self._by_shortlist(), self._by_rank(), timings)

    def tables(self, without: Container[str] = ()) -> dict[str, list[Result]]:
        tables = {}
        for depth in reversed(DEPTHS):  # rivals are tuned at their first budget, the cheapest
            branching, _ = tree_shape(self.n_classes, None, depth)
            shape = {"branching": branching, "depth": depth}
            tree = self.rivals.tuned("tree-spectral", **shape)
            first = self._measure("tree-spectral", partial(self.rivals.fit, tree))
            budget = max(VERIFIED + 1, round(first.dot_products or branching * depth))
            title = f"T({branching}, {depth}): {budget} dot products a row"
            tables[title] = self._table(first, shape, budget, without)
            self._first_tree = None if first.accuracy is None else (tree, budget)
        return dict(reversed(tables.items()))

    def _table(
        self, first: Result, shape: dict[str, int], budget: int, without: Container[str]
    ) -> list[Result]:
        results = [self._measure(name, build) for name, build in self._ours(budget).items()]
        results.append(first)
        rivals = {method: (method, shape | {"n_components": budget}) for method in _TREES}
        for method in _CODES:
            rivals[f"{method} + {VERIFIED}"] = method, {"n_bits": budget - VERIFIED}
        rivals["attributes"] = "attributes", {"n_attributes": budget}
        for name, (method, size) in rivals.items():
            if method not in without:
                model = self.rivals.tuned(method, **size)
                results.append(self._measure(name, partial(self.rivals.fit, model)))
        return [*results, self.flat_result]

    def _ours(self, budget: int) -> dict[str, Callable[[], CompressedHead]]:
        return {
            f"decomposition, {screen}, {name}": partial(self.screens.at, screen, budget - k, k)
            for screen in SCREENS
            for name, k in (("L", 0), (f"L + {VERIFIED}", VERIFIED))
        }

    def _by_shortlist(self) -> Curves:
        ranks = self._ranks(self.screens)[-4::2]
        return {
            f"{screen}, L = {rank}": [
                (k, self._accuracy(self.screens.at(screen, rank, k)))
                for k in _SHORTLISTS
                if k <= self.n_classes
            ]
            for screen in SCREENS
            for rank in ranks
        }

    def _by_rank(self) -> Curves:
        fewer, half = (
            part.divide([0.5, 0.5], self.rng)[0] for part in (self.train, self.validation)
        )
        variants = [
            self._screens(self._flat().fit(fewer.X, fewer.y).head_, fewer, self.validation),
            self._screens(self.screens.head, self.train, half),
            self.screens,
        ]
        curves = {}
        for screen, screens in product(SCREENS, variants):
            sizes = (
                round(len(part) / self.n_classes, 1) for part in (screens.train, screens.validation)
            )
            curves["{}: {:g} to train, {:g} to validate".format(screen, *sizes)] = [
                (float(rank), self._accuracy(screens.at(screen, rank, 0)))
                for rank in self._ranks(screens)
            ]
        return curves

    def _seconds_by_batch(self, tree: Any, budget: int) -> Curves:
        """Test rows are repeated where a batch needs more."""
        X = self.test.X.astype(np.float32)
        models = {name.partition(", ")[2]: build() for name, build in self._ours(budget).items()}
        models["tree-spectral (Label Tree-R1)"] = tree
        curves: Curves = {name: [] for name in models}
        for size in [n for n in _BATCHES if n * X.size / X.shape[0] <= _MAX_BATCH_VALUES]:
            starts = range(0, min(X.shape[0], 100 * size), size)
            batches = [X[np.arange(start, start + size) % X.shape[0]] for start in starts]
            for name, model in models.items():
                with threadpool_limits(1):
                    model.predict(X[:1])
                    curves[name].append((size, size * seconds_a_row(model.predict, batches, 0.2)))
        return curves

    def _flat(self) -> Any:
        return catalogue.make("ova", self.train.X, **self.parameters)

    def _screens(self, head: LinearHead, train: Dataset, validation: Dataset) -> Screens:
        highest = max(_RANKS[-1], 4 * tree_shape(self.n_classes, None, DEPTHS[0])[0])
        return Screens(head, train, validation, highest, self.rng, self.parameters["n_jobs"])

    def _ranks(self, screens: Screens) -> list[int]:
        return sorted({min(rank, screens.factors.rank) for rank in _RANKS})

    def _measure(self, name: str, fit: Callable[[], Any]) -> Result:
        self.announce(name)
        return self.judge.measure(name, fit)

    def _accuracy(self, model: CompressedHead) -> float:
        return mean_class_accuracy(
            model.predict(self.test.X, self.parameters["n_jobs"]), self.judge.y
        )
