"""An encoder of texts and a classifier, as one model."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..classifiers.catalogue import bare
from ..classifiers.multi_label import LabelSets, share_right
from ..heads.base import is_head
from ..heads.compressed import for_search
from ..heads.label_sets import AS_LISTS, in_form, passing
from ..runtime.labels import single_labels
from ..runtime.rows import Array, Rows
from .defaults import default_estimator, rounded
from .encoders import NgramEncoder
from .strings import as_texts


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Labels raw text. The defaults need no tuning, and :func:`manyclass.save` writes one file.

    Parameters
    ----------
    encoder : a transformer of texts, default `NgramEncoder()`
    estimator : a classifier of its rows, optional
        For n-grams the default is one-vs-all; with many classes its weights are pruned, and then
        rounded to int8. For embeddings it is `ScoreDecompositionClassifier()`.
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    classes_, encoder_ : the labels, and the fitted encoder
    model_ : what labels its rows: a head, or an estimator that does not end in one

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on texts, and for each a label, a list of labels, or a row of an indicator matrix."""
        texts, sets = as_texts(X), LabelSets.of(y)
        y = y if sets else single_labels(y)
        encoder = self._cloned(NgramEncoder() if self.encoder is None else self.encoder)
        rows = encoder.fit_transform(texts, y)
        is_default = self.estimator is None
        estimator = self._cloned(default_estimator(rows, y) if is_default else self.estimator)
        estimator.fit(
            rows, y, **({} if sample_weight is None else {"sample_weight": sample_weight})
        )
        self.encoder_, self.label_form_ = encoder, sets.form if sets else None
        self.model_ = rounded(bare(estimator)) if is_default else bare(estimator)
        return self

    @property
    def classes_(self) -> Array:
        return self.model_.classes if is_head(self.model_) else self.model_.classes_

    def predict(
        self, X: Any, *, allowed: Any = None, min_score: Any = None, unknown: Any = None
    ) -> Any:
        """Return each text's best label: (n,). The other arguments are a head's.

        After a fit on several labels a row, return all that reach `min_score`, by default 0, in
        the form that `y` had.
        """
        rows, model = self._rows(X), self.model_
        if not is_head(model):
            return model.predict(
                rows, **_given(allowed=allowed, min_score=min_score, unknown=unknown)
            )
        if self.label_form_ is None:
            return model.predict(
                rows, self.n_jobs, allowed=allowed, min_score=min_score, unknown=unknown
            )
        found = passing(model, rows, self.n_jobs, allowed, min_score)
        return in_form(self.label_form_, *found, model.classes)

    def top_k(
        self, X: Any, k: int = 5, probabilities: bool = False, **limits: Any
    ) -> tuple[Array, Array]:
        """Return each text's k best labels and their scores or probabilities: (n, k) each.

        It takes `allowed`, `min_score` and `unknown`, as a head does.
        """
        rows = self._rows(X)
        threads = {"n_jobs": self.n_jobs} if is_head(self.model_) else {}
        return self.model_.top_k(rows, k, probabilities, **threads, **limits)

    def predict_proba(self, X: Any) -> Array:
        """Return every class's probability: (n, n_classes)."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows)

    def decision_function(self, X: Any) -> Array:
        """Return every class's score: (n, n_classes), or (n,) for two that exclude each other."""
        rows = self._rows(X)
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

    def _rows(self, X: Any) -> Rows:
        if not hasattr(self, "model_"):
            raise NotFittedError("This TextClassifier is not fitted yet: call fit first.")
        if coder := getattr(self.encoder_, "coder_", None):
            return for_search(self.model_, coder.encode(as_texts(X), self.n_jobs))
        return self.encoder_.transform(as_texts(X))


def assembled(encoder: Any, model: Any) -> TextClassifier:
    """Return a classifier of these fitted parts."""
    whole = TextClassifier(clone(encoder))
    whole.encoder_, whole.model_ = encoder, model
    whole.label_form_ = AS_LISTS if getattr(model, "link", None) == "sigmoid" else None
    return whole


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
