"""An encoder of texts and a classifier, as one model."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..classifiers.base import bare
from ..classifiers.multi_label import LabelSets, share_right
from ..classifiers.views import Read, View, text_coder, view_of
from ..confidence.out_of_vocabulary import doubted
from ..heads.base import for_each_row, is_head
from ..heads.compressed import for_search
from ..heads.label_sets import AS_LISTS, in_form, passing
from ..runtime.caches import remembering
from ..runtime.inputs import inputs_of, named_columns, set_inputs, text_columns
from ..runtime.labels import single_labels
from ..runtime.rows import Array, Rows
from .blend import blended
from .corpus import Corpus
from .defaults import default_estimator, rounded
from .encoders import JoinedEncoder, NgramEncoder
from .strings import as_texts


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Labels raw text. The defaults need no tuning, and :func:`manyclass.save` writes one file.

    Parameters
    ----------
    encoder : a transformer of texts, or a list of ours, default `NgramEncoder()`
        Of several, each gives a score, and how much each counts is learned on held-out texts.
    estimator : a classifier of its rows, optional
        For n-grams the default is one-vs-all; with many classes its weights are pruned, and then
        rounded to int8. For embeddings it is `ScoreDecompositionClassifier()`; but beside other
        encoders or a code list, the cosine to a class's mean.
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    classes_, encoder_ : the labels, and the fitted encoder
    model_ : what labels its rows: a head, or an estimator that does not end in one
    encoder_weights_ : with several encoders, how much each counts; those of n-grams come first

    Examples
    --------
    >>> titles = ["night nurse", "ward nurse", "bus driver", "lorry driver"]
    >>> model = TextClassifier().fit(titles, ["care", "care", "transport", "transport"])
    >>> model.predict(["Taxi drivers"]).tolist()
    ['transport']
    """

    model_: Any
    label_form_: str | None  # of the training labels, if a row could have several

    def __init__(
        self, encoder: Any = None, estimator: Any = None, n_jobs: int | None = None
    ) -> None:
        self.encoder = encoder
        self.estimator = estimator
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, descriptions: Any = None) -> Self:
        """Fit on texts, and for each a label, a list of labels, or a row of an indicator matrix.

        `descriptions` is a code list: a dict of each label to a text, or to several. Every code in
        it can be predicted, with few examples or none. With it, X and y may be empty.
        """
        set_inputs(self, {})
        if descriptions is not None or isinstance(self.encoder, list | tuple):
            return self._blend(Corpus.of(X, y, sample_weight, descriptions))
        texts, sets = as_texts(X), LabelSets.of(y)
        y = y if sets else single_labels(y)
        encoder = self._cloned(NgramEncoder() if self.encoder is None else self.encoder)
        rows = encoder.fit_transform(texts, y)
        is_default = self.estimator is None
        estimator = self._cloned(default_estimator(rows, y) if is_default else self.estimator)
        estimator.fit(
            rows, y, **({} if sample_weight is None else {"sample_weight": sample_weight})
        )
        self.__dict__.pop("encoder_weights_", None)
        self.encoder_, self.label_form_ = encoder, sets.form if sets else None
        self.model_ = rounded(bare(estimator)) if is_default else bare(estimator)
        return self

    def _blend(self, corpus: Corpus) -> Self:
        given = NgramEncoder() if self.encoder is None else self.encoder
        encoders = list(map(clone, given if isinstance(given, list | tuple) else [given]))
        with remembering():
            self.encoder_, self.model_, mix = blended(encoders, self.estimator, corpus, self.n_jobs)
        self.label_form_, self.encoder_weights_ = corpus.label_form, mix.weights
        return self

    @property
    def classes_(self) -> Array:
        return self.model_.classes if is_head(self.model_) else self.model_.classes_

    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> Any:
        """Return each text's best label: (n,). The other arguments are a head's.

        After a fit on several labels a row, return all that reach `min_score`, by default 0, in
        the form that `y` had.
        """
        (rows, n_known_tokens), model = self._read(X), self.model_
        limits = _given(
            allowed=allowed,
            exclude=exclude,
            min_score=_barring(min_score, n_known_tokens),
            unknown=unknown,
        )
        if not is_head(model):
            return model.predict(rows, **limits)
        if self.label_form_ is None:
            return model.predict(rows, self.n_jobs, **limits)
        found = passing(
            model, rows, self.n_jobs, limits.get("min_score"), allowed=allowed, exclude=exclude
        )
        return in_form(self.label_form_, *found, model.classes)

    def top_k(
        self, X: Any, k: int = 5, probabilities: bool = False, **limits: Any
    ) -> tuple[Array, Array]:
        """Return each text's k best labels and their scores or probabilities: (n, k) each.

        It takes `allowed`, `exclude`, `min_score` and `unknown`, as a head does.
        """
        (rows, n_known_tokens), model = self._read(X), self.model_
        if "min_score" in limits:
            limits["min_score"] = _barring(limits["min_score"], n_known_tokens)
        threads = {"n_jobs": self.n_jobs} if is_head(model) else {}
        labels, scores = model.top_k(rows, k, probabilities, **threads, **limits)
        return labels, self._doubted(scores, n_known_tokens) if probabilities else scores

    def predict_proba(self, X: Any) -> Array:
        """Return every class's probability: (n, n_classes)."""
        rows, n_known_tokens = self._read(X)
        return self._doubted(self.model_.predict_proba(rows), n_known_tokens)

    def decision_function(self, X: Any) -> Array:
        """Return every class's score: (n, n_classes), or (n,) for two that exclude each other."""
        rows = self._read(X)[0]
        scores = self.model_.decision_function(rows)
        is_binary = scores.shape[1:] == (2,) and self.label_form_ is None
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of texts whose label, or whole set of labels, is right."""
        if getattr(self, "label_form_", None) == AS_LISTS:
            return share_right(self.predict(X), y, sample_weight)
        return super().score(X, single_labels(y), sample_weight)

    def _cloned(self, part: Any) -> Any:
        part = clone(part)
        return part.set_params(n_jobs=self.n_jobs) if getattr(part, "n_jobs", 1) is None else part

    def _read(self, X: Any) -> tuple[Rows, Array]:
        """Return the texts' rows, and how much of each is known to the encoder."""
        if not hasattr(self, "model_"):
            raise NotFittedError("This TextClassifier is not fitted yet: call fit first.")
        texts = self._texts(X)
        if coder := text_coder(self.encoder_):
            rows = coder.encode(texts, self.n_jobs)
            return for_search(self.model_, rows), coder.n_known_tokens(texts, rows)
        rows = self.encoder_.transform(texts)
        return rows, np.ravel((rows != 0).sum(axis=1))

    def _doubted(self, probabilities: Array, n_known_tokens: Array) -> Array:
        return doubted(text_coder(self.encoder_), probabilities, n_known_tokens, len(self.classes_))

    def _texts(self, X: Any) -> list[str]:
        return as_texts(text_columns(X, named_columns(inputs_of(self).get("text"))))


@view_of.register(TextClassifier)
class _TextView(View):
    """An encoder, and the classifier of its rows."""

    def __init__(self, model: TextClassifier) -> None:
        super().__init__(model)
        self.n_jobs = model.n_jobs

    @property
    def classifier(self) -> Any:
        return self.model.model_

    def around(self, classifier: Any) -> Any:
        (other := copy(self.model)).model_ = classifier
        return other

    def read(self, X: Any) -> Read:
        rows, n_known_tokens = self.model._read(X)
        return Read(rows, n_known_tokens, text_coder(self.model.encoder_))

    def identities(self, X: Any) -> tuple[Any, Any]:
        return self.model._texts(X), text_coder(self.model.encoder_) or self.model.encoder_


def assembled(encoder: Any, model: Any) -> TextClassifier:
    """Return a classifier of these fitted parts."""
    whole = TextClassifier(
        clone(encoder.encoders if isinstance(encoder, JoinedEncoder) else encoder)
    )
    whole.encoder_, whole.model_ = encoder, model
    whole.label_form_ = AS_LISTS if getattr(model, "link", None) == "sigmoid" else None
    return whole


def _barring(min_score: Any, n_known_tokens: Array) -> Any:
    """A text that gives nothing to go by passes no `min_score`."""
    if min_score is None or n_known_tokens.all():
        return min_score
    return np.where(n_known_tokens == 0, np.inf, for_each_row(min_score, len(n_known_tokens)))


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
