"""Ask a model of rows that it has not seen, to certify its precision and test its probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from ..confidence.acceptance import DEPTH, Acceptance
from ..confidence.calibrator import recalibrated
from ..confidence.folds import Folds
from ..confidence.known import HALF_RISK, certified_known, common_votes
from ..confidence.lineage import lineage_of
from ..confidence.near_copies import bigrams, near_copies
from ..confidence.new import HeldOut, certified_new
from ..confidence.report import report_of
from ..confidence.thresholds import rows_to_accept
from ..confidence.traffic import Traffic
from ..index.links import Link
from ..runtime.labels import numbered
from ..runtime.progress import track
from ..runtime.rows import Array
from ..tuning.certifier import RISK
from .views import View, view_of

_MOST_COMMON_ROWS = 16_000  # to calibrate on: as many as the folds hold out


class _Asked(NamedTuple):
    """Some rows' best labels and scores, and those scores as the model's link reads them."""

    best: Array
    scores: Array
    link_scores: Array
    n_known_tokens: Array


@dataclass(frozen=True, eq=False)
class Certification:
    """A fitted model, and the labelled rows that are to certify it."""

    model: View
    X: Any
    traffic: Traffic
    # Returns a model that has learned from just these rows. A frozen one has seen none of them.
    fit_on: Callable[[Array], Any] | None

    def certified(
        self, parents: Mapping[Any, Any], min_precision: float, rng: np.random.Generator
    ) -> tuple[Any, Acceptance]:
        """Return the model, with a truer link if it needs one, and which answers to accept."""
        traffic, classes, is_frozen = self.traffic, self.model.classes, self.fit_on is None
        truths, (answers, on_known_rows) = _places(traffic.y, classes), self._known_answers()
        lineage = lineage_of(classes, parents)[1]
        known, on_known = certified_known(traffic, truths, answers, lineage, min_precision, rng)

        risk = RISK if on_known is None else HALF_RISK
        rare = traffic.rare_rows(rows_to_accept(min_precision, risk))
        folds = Folds.of(traffic, rare, self._copies(), is_frozen, rng)
        rows, new = self._held_out(folds)
        held_out = HeldOut(new.best, new.scores, new.n_known_tokens, traffic.y[rows])
        split = folds.split(rows, risk, rng)
        found, on_new = certified_new(classes, parents, held_out, split, min_precision)

        share = float(np.average(traffic.is_known, weights=traffic.weight))
        report = report_of(min_precision, on_new, on_known, share, split)
        link, model = self.model.link, self.model.model
        if link:
            weight = split.weight * traffic.weight[rare].sum() / split.weight.sum()
            is_right = new.best[:, 0].astype(object) == held_out.y.astype(object)
            parts = [[part[new.n_known_tokens > 0] for part in (new.link_scores, is_right, weight)]]
            voters, is_right, weight = common_votes(traffic, rare, truths, answers, is_frozen)
            some = rng.permutation(np.flatnonzero(answers[voters] >= 0))[:_MOST_COMMON_ROWS]
            if len(some):
                weight = weight[some] * weight.sum() / weight[some].sum()
                parts.append([on_known_rows(voters[some]), is_right[some], weight])
            if (truer := _link_for(link, parts)) is not link:
                model = self.model.with_link(truer)
        return model, replace(found, known=known, report=report, gives_probabilities=not link)

    def _ask(self, model: View, rows: Array) -> _Asked:
        best, scores, n_known = model.top_k(read := model.read(_safe_indexing(self.X, rows)), DEPTH)
        link_scores = model.link_scores(read, scores) if self.model.link else scores
        return _Asked(best, scores, link_scores, n_known)

    def _known_answers(self) -> tuple[Array, Callable[[Array], Array]]:
        """Return the number of the model's class for each known row, and −1 for any other; and a
        function that gives some known rows' link scores."""
        traffic = self.traffic
        firsts = np.unique(traffic.distinct, return_index=True)[1]
        answers, is_known = np.full(len(firsts), -1), traffic.is_known[firsts]
        link_scores, places = np.empty((0, DEPTH)), (is_known.cumsum() - 1)[traffic.distinct]
        if is_known.any():
            best, _, link_scores, n_known_tokens = self._ask(self.model, firsts[is_known])
            numbers = _places(best[:, 0], self.model.classes)
            answers[is_known] = np.where(n_known_tokens > 0, numbers, -1)
        return answers[traffic.distinct], lambda rows: link_scores[places[rows]]

    def _held_out(self, folds: Folds) -> tuple[Array, _Asked]:
        """Ask each fold's rows of a model that has not seen them. Return those rows too."""
        asked, answers = [], []
        for held, kept in track(list(folds), "Holding out"):
            asked.append(held)
            if self.fit_on is None:
                answers.append(self._ask(self.model, held))
            elif len(set(self.traffic.y[kept].tolist())) < 2:
                best = np.tile(self.model.classes[:DEPTH], (len(held), 1))
                scores = np.zeros(best.shape)
                answers.append(_Asked(best, scores, scores, np.zeros(len(held))))
            else:
                answers.append(self._ask(view_of(self.fit_on(kept)), held))
        *tables, n_known_tokens = zip(*answers, strict=True)
        best, scores, link_scores = map(_stacked, tables)
        return np.concatenate(asked), _Asked(best, scores, link_scores, np.hstack(n_known_tokens))

    def _copies(self) -> Array:
        """Return a number for each row that its copies and near copies share."""
        distinct = self.traffic.distinct
        _, firsts, counts = np.unique(distinct, return_index=True, return_counts=True)
        rows, coder = self.model.identities(_safe_indexing(self.X, firsts))
        if coder is not None:
            rows = bigrams(list(map(getattr(coder, "normalised", str), rows)))
        elif not issparse(rows):
            rows = np.asarray(rows)
            rows = rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float32)
        return near_copies(rows, numbered(self.traffic.y[firsts])[1], counts)[distinct]


def _link_for(link: Link, parts: list[list[Array]]) -> Link:
    """Each part has link scores, whether they were right, and weights. The first is of new rows."""
    scores, is_right, weight = zip(*parts, strict=True)
    is_new = np.arange(sum(map(len, weight))) < len(weight[0])
    return recalibrated(link, _stacked(scores), np.hstack(is_right), np.hstack(weight), is_new)


def _stacked(tables: tuple[Array, ...]) -> Array:
    """A fold's model may have fewer classes than the others."""
    depth = min(table.shape[1] for table in tables)
    return np.concatenate([table[:, :depth] for table in tables])


def _places(labels: Array, classes: Array) -> Array:
    numbers = {label: at for at, label in enumerate(classes.tolist())}
    return np.array([numbers.get(label, -1) for label in labels.tolist()])
