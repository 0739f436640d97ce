"""What codes and attributes share: train a scorer a column, and find the nearest rows."""

from typing import Any

import numpy as np

from ...heads.compressed import index_of
from ...heads.linear import LinearHead
from ...index.best import Best
from ...runtime.labels import as_labels, indices_among, present
from ...runtime.rows import Array, Rows
from ...solvers import losses
from ...solvers.data import Examples
from ..rule import RuleClassifier


class CodeClassifier(RuleClassifier):
    """Class c scores −Σ_j loss(code[c, j] · score_j), which is linear in the bits' losses.

    So decoding is one more `LinearHead`, and uses its native search.
    """

    decoder_: LinearHead
    decoding_loss_: str  # one of the solver's losses, or "hamming"
    classes: Any

    def _place_rows(self, matrix: Array, examples: Examples, name: str) -> tuple[Array, Examples]:
        """Match a user's matrix with the classes, which may then include some without examples."""
        labels = (
            self.classes_ if self.classes is None else as_labels(present(self.classes, "classes"))
        )
        if matrix.ndim != 2 or not matrix.size or labels.shape != matrix.shape[:1]:
            raise ValueError(
                f"{name} has shape {matrix.shape}, but it needs a row for each of the "
                f"{labels.size} classes. classes= names its rows."
            )
        ordered, rows = np.unique(labels, return_index=True)
        if len(ordered) < len(labels):
            raise ValueError("classes names a class twice.")
        if unknown := set(self.classes_.tolist()) - set(ordered.tolist()):
            raise ValueError(f"y has labels that are not in classes, such as {min(unknown)!r}.")
        y, self.classes_ = indices_among(ordered, self.classes_)[examples.y], ordered
        return matrix[rows], Examples(examples.X, y, examples.weight, len(ordered))

    def _set_decoder(self, code: Array, loss: str, temperature: float = 1.0) -> None:
        self.decoding_loss_ = loss
        weights = -np.hstack([code > 0, code < 0], dtype=float) if np.any(code == 0) else code
        # With four significant bits, equal Hamming distances stay exactly equal.
        mantissa, exponent = np.frexp(1 / temperature)
        self.decoder_ = LinearHead(weights * np.ldexp(np.round(16 * mantissa), exponent - 4))

    def _bit_losses(self, scores: Array) -> tuple[Array, Array]:
        """Each bit's loss if it should be 1, and if −1, less the loss of a zero."""
        if self.decoding_loss_ == "hamming":
            return -np.sign(scores) / 2, np.sign(scores) / 2
        at_zero = float(losses.value(self.decoding_loss_, np.zeros(1))[0])
        if_one, if_minus_one = (losses.value(self.decoding_loss_, s) for s in (scores, -scores))
        return if_one - at_zero, if_minus_one - at_zero

    def _evidence(self, scores: Array) -> Array:
        """The decoder's input. Without zeros, half as wide a one gives the same ranking."""
        if_one, if_minus_one = self._bit_losses(scores)
        if self.decoder_.n_features == scores.shape[1]:
            return (if_minus_one - if_one) / 2
        return np.hstack([if_one, if_minus_one])

    def _has_probabilities(self) -> bool:
        return True

    def _decoding_multiply_adds(self) -> int:
        return self.decoder_.n_classes * self.decoder_.n_features

    def _row_values(self) -> int:
        return 4 * len(self.scorers_)

    def _scores(self, X: Rows) -> Array:
        return self.decoder_.decision_function(self._evidence(self.scorers_.scores(X)))

    def _best(self, X: Rows, k: int) -> Best:
        return index_of(self.decoder_).best(self._evidence(self.scorers_.scores(X)), k)
