"""The nearest centroid: how a gallery learns its members, and follows their changes."""

from dataclasses import KW_ONLY, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..confidence.calibrator import MIN_HELD_OUT
from ..heads.base import link_of
from ..heads.compressed import (
    CompressedHead,
    certified,
    index_of,
    request_of,
    weights_of,
    with_edit,
)
from ..heads.edits import Edit
from ..heads.linear import LinearHead, with_link
from ..heads.promise import Request
from ..index.links import Link
from ..index.weights.base import Weights
from ..index.weights.dense import MAX_FLOAT64_WEIGHTS
from ..index.weights.edited import edited
from ..index.weights.validation import weights_for
from ..runtime.labels import bearers, present
from ..runtime.rows import Array, frozen, is_sparse, to_dense
from ..solvers.data import Examples
from ..solvers.held_out import link_for, spare_held_out
from .base import check_choice, with_parameters
from .distances import origin_for, radius_of
from .gallery import Gallery
from .gallery_screen import is_large, screened
from .rebuild import Rebuild
from .snapshots import changes

# Every row scans the classes that came after its screen, so these many changes begin a new one.
_STALE_SHARE, _STALE_CHANGES = 1 / 32, 256
_BULK_SHARE = 1 / 4  # a call that changes this many of the classes waits for its new screen
# Were every probability wrong for the classes that changed, their mean would be off by this much.
_MOST_UNCALIBRATED = 0.1


@with_parameters
class CentroidClassifier(Gallery):
    """Gives a row the class whose examples' mean is nearest. One example a class is enough.

    Scores are cosines, or negative distances, so ``min_score=`` tells strangers apart. A large
    gallery is screened, so that a row need not meet every centroid. Changes take effect at
    once. As they mount up, a new screen is built in the background, and a later change adopts it.

    It has probabilities if its first fit has enough classes with several examples. It keeps no
    examples to calibrate on, so they end once a tenth of it has changed. A call that itself brings
    nine tenths of the classes, each with several examples, calibrates them again.

    Threads may share a gallery. Changes take turns, and each takes effect whole or not at all.
    Predictions, copies and saves do not wait for them.

    The centroids are the model: a saved gallery holds them, and one example is its own centroid.

    Parameters
    ----------
    metric : "cosine" or "euclidean"
        For cosine, examples are scaled to unit length before they are averaged.
    agreement : float in (0, 1], default 0.99
        With the exact nearest centroid. At 1.0 the answers are exact.
    proved : bool, optional
        By default that agreement is proved for any rows. With False it is only measured, on rows
        that are simulated from the centroids, and the search may be faster.
    random_state, n_jobs
        As for :func:`manyclass.compress`.

    Attributes
    ----------
    compressed_, report_, head_ : the search, its report and the exact head. For cosine, they
        take rows of unit length.

    Examples
    --------
    >>> gallery = CentroidClassifier().fit([[1, 0], [0, 1]], ["Ada", "Bo"])
    >>> gallery = gallery.partial_fit([[-1, -1]], ["Cy"])
    >>> gallery.predict([[-2, -3], [1, -1]], min_score=0.9, unknown="?").tolist()
    ['Cy', '?']
    """

    metric: str = "cosine"
    _: KW_ONLY
    agreement: float | None = None
    proved: bool | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    sizes_: Array = field(init=False)
    n_changes_: int = field(init=False)
    uncalibrated_: float = field(init=False)  # the share that its probabilities do not speak for

    @changes
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        self._forget()
        return self.partial_fit(X, y, sample_weight=sample_weight)

    @changes
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add examples of old classes and of new ones, which go last in `classes_`.

        `classes` is never needed.
        """
        check_choice("metric", self.metric, ("cosine", "euclidean"))
        Request(self.agreement, proved=self.proved)
        present(classes, "classes")
        is_first = not self.__sklearn_is_fitted__()
        labels, examples = self._labelled(X, y, sample_weight, reset=is_first)
        if is_first:
            self._start(labels, examples.local())
        else:
            self._enrol(labels, examples.local(), keep_old=True)
        return self

    @changes
    def add_classes(self, X: Any, y: Any, *, replace: bool = False) -> Self:
        """Add new classes. With `replace`, an old class in y forgets its earlier examples."""
        check_is_fitted(self)
        labels, examples = self._labelled(X, y, None, reset=False)
        self._enrol(labels, examples.local(), keep_old=False, replace=replace)
        return self

    @changes
    def remove_classes(self, labels: Any) -> Self:
        """Forget these classes."""
        check_is_fitted(self)
        edit = Edit.removing(self.classes_, labels, fewest=1)
        self._outgrow(n_removed := len(self.classes_) - len(edit.classes))
        self._apply(edit, self.sizes_, None, n_removed)
        return self

    def _start(self, labels: Array, examples: Examples) -> None:
        self.origin_ = None if self.metric == "cosine" else np.zeros(self.n_features_in_)
        sums, counts, labels = self._sums(labels, examples)
        centroids, self.sizes_ = self._centroids(sums, counts)
        self._build(centroids, labels, is_double=examples.X.dtype != np.float32)
        self.uncalibrated_ = 0.0
        if len(labels) == examples.n_classes:
            self._set_link(self._link(examples))

    def _enrol(
        self, labels: Array, examples: Examples, keep_old: bool, replace: bool = True
    ) -> None:
        sums, counts, seen = self._sums(np.arange(len(labels)), examples)
        labels, kept = labels[seen], np.zeros(len(seen))
        added = self._centroids(sums, counts)[1].copy()
        for row, old in enumerate(bearers(self.classes_, labels).values() if keep_old else ()):
            for index in old:
                sums[row] += self._stored(np.array([index]))[0] * self.sizes_[index]
                counts[row] += self.sizes_[index]
                kept[row] += self.sizes_[index]
        centroids, sizes = self._centroids(sums, counts)
        weights, bias = self._scorers(centroids)
        edit = Edit.adding(self.classes_, self.n_features_in_, weights, bias, labels, replace)
        self.radius_ = max(self.radius_, radius_of(weights))
        remainders = _remainders(centroids - self.origin_) if self.remainders_ else None
        self._outgrow(np.divide(added, added + kept, out=np.ones(len(seen)), where=kept > 0).sum())
        self._apply(edit, np.append(self.sizes_, sizes), remainders, len(labels))
        # An old class's rows are not held out: its centroid may have seen them in an earlier call.
        can_spare = (kept == 0) & (examples.n_rows()[seen] > 1)
        self._calibrate_again(labels[can_spare], examples, seen[can_spare])

    def _outgrow(self, n_changed: float) -> None:
        """A class that only gains examples counts by their share of its centroid."""
        if self._has_probabilities():
            self.uncalibrated_ += float(n_changed) / len(self.classes_)
            if self.uncalibrated_ > _MOST_UNCALIBRATED:
                self._set_link(None)

    def _calibrate_again(self, labels: Array, examples: Examples, classes: Array) -> None:
        """On these classes of the examples, which have these labels, if they are nearly all."""
        if (left_out := 1 - len(labels) / len(self.classes_)) > _MOST_UNCALIBRATED:
            return
        if self.origin_ is not None and self.n_changes_:  # a link needs scores from a near origin
            self._rebuild()
        places = np.array([found[0] for found in bearers(self.classes_, labels).values()])
        some = examples.of_classes(classes)
        if link := self._link(Examples(some.X, places[some.y], some.weight, len(self.classes_))):
            self._set_link(link)
            self.uncalibrated_ = left_out

    def _link(self, examples: Examples) -> Link | None:
        """The examples are numbered as `classes_`, and are all that their classes have had."""
        held_out = spare_held_out(examples, np.random.default_rng(self.random_state))
        if len(held_out) < MIN_HELD_OUT or examples.n_classes < 2:
            return None
        sums, counts, places = self._sums(np.arange(examples.n_classes), examples.without(held_out))
        centroids = self._stored(slice(None))
        centroids[places] = self._centroids(sums, counts)[0]
        weights, bias = self._scorers(centroids)
        scores = self._scaled(examples.X[held_out]) @ weights.T + bias
        return link_for(scores, examples, held_out, None)

    def _set_link(self, link: Link | None) -> None:
        fast = self.compressed_
        head = LinearHead(weights_of(fast), None, fast.classes, None)
        head = with_link(head, link) if link else head
        self._adopt(certified(head, index_of(fast), request_of(fast), fast.report))

    def _sums(self, labels: Array, examples: Examples) -> tuple[Array, Array, Array]:
        """Return the sum, the weight and the label of each class that has any weight."""
        X = self._scaled(examples.X if is_sparse(examples.X) else examples.X.astype(float))
        seen = (counts := examples.counts()) > 0
        return to_dense(examples.membership() @ X, float)[seen], counts[seen], labels[seen]

    def _centroids(self, sums: Array, counts: Array) -> tuple[Array, Array]:
        """Return centroids, and what each is multiplied by to give its sum again."""
        sizes = np.linalg.norm(sums, axis=1) if self.origin_ is None else counts
        return sums / np.where(sizes > 0, sizes, 1)[:, None], sizes

    def _stored(self, classes: Array | slice) -> Array:
        offsets = self._distances().offsets(classes)
        return offsets if self.origin_ is None else offsets + self.origin_

    def _scorers(self, centroids: Array) -> tuple[Array, Array]:
        if self.origin_ is None:
            return centroids, np.zeros(len(centroids))
        weights = centroids - self.origin_
        return weights.astype(np.float32), -np.vecdot(weights, weights / 2 + self.origin_)

    def _apply(self, edit: Edit, sizes: Array, remainders: Weights | None, n_changes: int) -> None:
        self._adopt(with_edit(self.compressed_, edit))
        self.sizes_, self.n_changes_ = sizes[edit.source], self.n_changes_ + n_changes
        if self.remainders_:
            self.remainders_ = LinearHead(
                edited(weights_of(self.remainders_), edit.source, remainders)
            )
        if n_changes > _BULK_SHARE * len(self.classes_) and is_large(self.head_):
            self._rebuild()
        else:
            self._rebuild_if_stale(edit, n_changes)

    def _rebuild_if_stale(self, edit: Edit, n_changes: int) -> None:
        rebuild, head = self.__dict__.pop("_pending_rebuild", None), self.head_
        is_stale = self.n_changes_ > max(_STALE_SHARE * head.n_classes, _STALE_CHANGES)
        if rebuild:
            followed = rebuild.after(edit, n_changes)
            fresh, rebuild = followed.advanced(self.compressed_)
            if fresh:
                self._adopt(fresh)
                self._set_link(link_of(head) if head.link else None)  # it may have changed since
                self.n_changes_ = followed.n_changes
        elif is_stale and is_large(head):
            rebuild = Rebuild.begun(partial(self._compressed, head, None), head.n_classes)
        if rebuild:
            self._pending_rebuild = rebuild

    def _rebuild(self) -> None:
        self._build(self._stored(slice(None)), self.classes_, is_double=bool(self.remainders_))

    def _build(self, centroids: Array, labels: Array, is_double: bool) -> None:
        """`is_double` says whether the examples had more digits than float32 holds."""
        if rebuild := self.__dict__.pop("_pending_rebuild", None):
            rebuild.job.cancel()
        self.remainders_ = None
        if self.origin_ is not None:
            if not self._has_probabilities():  # which were calibrated on scores from this origin
                self.origin_ = origin_for(centroids)
            self.remainders_ = (
                LinearHead(_remainders(centroids - self.origin_)) if is_double else None
            )
        weights, bias = self._scorers(centroids)
        if weights.size > (MAX_FLOAT64_WEIGHTS if is_double else 1024):
            weights = weights.astype(np.float32, copy=False)
        head = LinearHead(weights_for(frozen(weights), bias), None, labels, None)
        if self._has_probabilities():
            head = with_link(head, link_of(self.head_))
        self.radius_ = radius_of(weights)
        self._adopt(self._compressed(head, self.n_jobs))
        self.n_changes_ = 0

    def _compressed(self, head: LinearHead, n_jobs: int | None) -> CompressedHead:
        def as_rows(points: Array) -> Array:
            return self._scaled(points) if self.origin_ is None else points + self.origin_

        return screened(head, as_rows, self.agreement, self.proved, self.random_state, n_jobs)

    def _why_no_probabilities(self) -> str:
        why = "its classes had too few examples to calibrate them on"
        if getattr(self, "uncalibrated_", 0) > _MOST_UNCALIBRATED:
            why = "over a tenth of it has changed since they were calibrated"
        return (
            f"This gallery has no probabilities: {why}. Use its scores, or fit it on all "
            "examples at once, with several for each class."
        )

    def _verify(self) -> None:
        super()._verify()
        origin = (self.n_features_in_,) if self.origin_ is None else self.origin_.shape
        if (*self.sizes_.shape, *origin) != (len(self.classes_), self.n_features_in_):
            raise ValueError("The sizes or the origin do not match their gallery.")
        if self.remainders_ and weights_of(self.remainders_).shape != weights_of(self.head_).shape:
            raise ValueError("The remainders do not match their gallery.")


def _remainders(offsets: Array) -> Weights:
    return weights_for((offsets - offsets.astype(np.float32)).astype(np.float32))
