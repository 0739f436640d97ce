"""One interface to every fitted model that ends in a head or in one of our classifiers.

Each kind of model that holds others has a view of its own, which it registers with `view_of`.
"""

from copy import copy
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..confidence.out_of_vocabulary import doubted
from ..heads.base import is_head, names_of
from ..heads.compressed import adjustable_link, relinked
from ..heads.label_sets import AS_LISTS, in_form, passing
from ..index.links import Link
from ..runtime.hashes import row_hashes, text_hashes
from ..runtime.inputs import feature_columns, inputs_of, named_columns
from ..runtime.names import by_name
from ..runtime.rows import Array
from .base import Classifier


class Read(NamedTuple):
    """Rows as a classifier takes them, and for texts their coder and how much it knew of each."""

    rows: Any
    n_known_tokens: Array | None = None
    coder: Any = None


class Found(NamedTuple):
    """Each row's best labels, their scores or probabilities, and how much of it could be read."""

    labels: Array
    scores: Array
    n_known_tokens: Array


class View:
    """A model that is its own classifier. Other views hand their rows on to one."""

    n_jobs: int | None = None  # for a head, which has none of its own

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def classifier(self) -> Any:
        if not (is_head(self.model) or isinstance(self.model, Classifier)):
            raise TypeError(f"{type(self.model).__name__} is not a manyclass model: see load_head.")
        return self.model

    def around(self, classifier: Any) -> Any:
        """Return a model like this one, with another classifier."""
        return classifier

    def read(self, X: Any) -> Read:
        return Read(X)

    def identities(self, X: Any) -> tuple[Any, Any]:
        """Return what tells rows apart: texts with their coder, or features with None."""
        if is_head(self.classifier):
            return by_name(X, names_of(self.model)), None
        return feature_columns(X, named_columns(inputs_of(self.model).get("features"))), None

    def hashes(self, X: Any) -> Array:
        rows, coder = self.identities(X)
        return row_hashes(rows) if coder is None else text_hashes(rows, coder)

    @property
    def classes(self) -> Array:
        own = self.classifier
        return own.classes if is_head(own) else own.classes_

    @property
    def has_probabilities(self) -> bool:
        own = self.classifier
        return own.link is not None if is_head(own) else own._has_probabilities()

    @property
    def link(self) -> Link | None:
        """The link behind its probabilities, if a calibration can make those true."""
        own = self.classifier
        return adjustable_link(own) if is_head(own) else own._adjustable_link()

    def with_link(self, link: Link) -> Any:
        """Return the model with this link. The model itself, which may be a user's, stays."""
        own = self.classifier
        return self.around(relinked(own, link) if is_head(own) else own._relinked(link))

    def top_k(self, read: Read, k: int, probabilities: bool = False) -> Found:
        own, n_known_tokens = self.classifier, read.n_known_tokens
        threads = {"n_jobs": self.n_jobs} if is_head(own) else {}
        labels, scores = map(np.asarray, own.top_k(read.rows, k, probabilities, **threads))
        if n_known_tokens is None:
            return Found(labels, scores, np.ones(len(labels)))
        if probabilities:
            scores = doubted(read.coder, scores, n_known_tokens, len(self.classes))
        return Found(labels, scores, n_known_tokens)

    def link_scores(self, read: Read, scores: Array) -> Array:
        """Given each row's best scores, return them as its link reads them."""
        own = self.classifier
        return scores if is_head(own) else own._link_scores(read.rows, scores)

    def likely_labels(self, read: Read) -> list[Any] | None:
        """Return all of each row's labels, if it may have several."""
        own = self.classifier
        if not is_head(own):
            return own._likely_labels(read.rows)
        if own.link != "sigmoid":
            return None
        return in_form(AS_LISTS, *passing(own, read.rows, self.n_jobs), own.classes)


class Wrapper(View):
    """A model that hands its rows to an inner one as they are."""

    def __init__(self, model: Any, inner: Any) -> None:
        super().__init__(model)
        self.inner = view_of(inner)
        self.n_jobs = self.inner.n_jobs

    @property
    def classifier(self) -> Any:
        return self.inner.classifier

    def around(self, classifier: Any) -> Any:
        return self.inner.around(classifier)

    def read(self, X: Any) -> Read:
        return self.inner.read(X)

    def identities(self, X: Any) -> tuple[Any, Any]:
        return self.inner.identities(X)


class _FrozenView(Wrapper):
    """scikit-learn's mark on an estimator that is not to be trained again."""

    def around(self, classifier: Any) -> Any:
        return FrozenEstimator(self.inner.around(classifier))


class _PipelineView(Wrapper):
    """Its first step, and then the others."""

    def __init__(self, model: Pipeline) -> None:
        self._first = model[:1] if len(model) > 1 else None
        super().__init__(model, model[1:] if len(model) > 1 else model[0])

    def around(self, classifier: Any) -> Any:
        other, (name, last) = copy(self.model), self.model.steps[-1]
        other.steps = [*other.steps[:-1], (name, view_of(last).around(classifier))]
        return other

    def read(self, X: Any) -> Read:
        if self._first is None:
            return self.inner.read(X)
        read = self.inner.read(rows := self._first.transform(X))
        if (coder := text_coder(self._first[0])) is None:
            return read
        return Read(read.rows, coder.n_known_tokens(joined_texts(X), rows), coder)

    def identities(self, X: Any) -> tuple[Any, Any]:
        """An array of numbers is taken before the steps, whose last digits may vary with the
        batch. Anything else is taken after them, since they choose its columns or open its files.
        """
        if self._first is None:
            return self.inner.identities(X)
        if coder := text_coder(first := self._first[0]):
            return joined_texts(X), coder
        takes_array = hasattr(first, "n_features_in_") and not hasattr(first, "feature_names_in_")
        if takes_array and (X if issparse(X) else np.asarray(X)).dtype.kind in "biuf":
            return X, None
        return self.inner.identities(self._first.transform(X))


@singledispatch
def view_of(model: Any) -> View:
    return View(model)


view_of.register(Pipeline, _PipelineView)
view_of.register(FrozenEstimator, lambda model: _FrozenView(model, model.estimator))


@singledispatch
def text_coder(encoder: Any) -> Any:
    """Return the part that runs of one of our text encoders, or None for any other transformer."""
    return None


def joined_texts(X: Any) -> list[str]:
    """A table's columns are joined, as the encoders join them."""
    is_table = len(getattr(X, "shape", ())) == 2
    return list(map("\n".join, np.asarray(X, object).tolist()) if is_table else X)
