"""What learns from encoded texts when nothing is asked. docs/benchmarks.md has the figures."""

from typing import Any

import numpy as np

from ..classifiers import catalogue
from ..classifiers.multi_label import LabelSets
from ..classifiers.one_vs_all import OneVsAllClassifier
from ..classifiers.score_decomposition import ScoreDecompositionClassifier
from ..heads.compressed import compressed_part, linear_part, weights_of
from ..heads.linear import like
from ..index.weights.sparse import SparseWeights
from ..runtime.rows import Rows, is_sparse

_FEWEST_PRUNED = 2**22  # weights: fewer are small enough as they are
_C = 2.0
_TOLERANCE = 0.1


def default_estimator(rows: Rows, y: Any, C: float | None = None) -> Any:
    sets = LabelSets.of(y)
    if not is_sparse(rows):
        if sets is None:
            return ScoreDecompositionClassifier(C=C)
        return OneVsAllClassifier(C=catalogue.usual_cost(rows) if C is None else C)
    n_classes = len(sets.classes if sets else set(np.ravel(y).tolist()))
    model = OneVsAllClassifier(C=_C if C is None else C)
    is_small = n_classes * rows.shape[1] < _FEWEST_PRUNED
    return model if is_small else model.set_params(prune="auto", tol=_TOLERANCE)


def rounded(model: Any) -> Any:
    """Pruning has changed a sparse head's weights by more than int8 will."""
    if (
        linear_part(model)
        and not compressed_part(model)
        and isinstance(weights := weights_of(model), SparseWeights)
    ):
        return like(model, weights.in_int8())
    return model
