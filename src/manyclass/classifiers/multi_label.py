"""Several labels a row. Each distinct set of them is then one class to the solvers."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..heads.label_sets import AS_LISTS, AS_SPARSE
from ..runtime.labels import COLLECTIONS, as_labels, cells, numbered, present
from ..runtime.rows import Array, Rows
from ..solvers.problems import Bank
from .base import encode_labels


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Each row's labels, and the form in which y gave them."""

    classes: Array
    members: Rows  # sparse, (n_rows, n_labels)
    form: str

    @classmethod
    def of(cls, y: Any) -> Self | None:
        """Return None if a row has one label, as in a single column."""
        if scipy.sparse.issparse(y):
            return cls._of_matrix(y, AS_SPARSE)
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1:
            return cls._of_matrix(y := np.asarray(present(y, "y")), y.dtype.str)
        rows = cells(present(y, "y"))
        if not any(are_sets := [isinstance(row, COLLECTIONS) for row in rows]):
            return None
        if not all(are_sets):
            raise ValueError(f"Row {are_sets.index(False)} of y is not a list, as others are.")
        flat, sizes = list(chain.from_iterable(rows)), list(map(len, rows))
        if len(set(sizes)) == 1 and not isinstance(rows[0], set | frozenset):
            if sizes[0] == 1:
                return None
            if flat and set(flat) <= {0, 1}:
                return cls.of(np.array(rows))
        if not flat:
            raise ValueError("No row of y has a label.")
        classes, indices = encode_labels(as_labels(flat))
        members = scipy.sparse.csr_array((np.ones(len(flat)), indices, np.cumsum([0, *sizes])))
        members.sum_duplicates()
        return cls(classes, members, AS_LISTS)

    @classmethod
    def _of_matrix(cls, Y: Any, form: str) -> Self:
        members = scipy.sparse.csr_array(Y, copy=True) if Y.dtype.kind in "biuf" else None
        if members is None or not np.isin(members.data, (0, 1)).all():
            raise ValueError("A matrix y must hold only 0 and 1, with a column for each label.")
        members.eliminate_zeros()
        members.sum_duplicates()
        return cls(np.arange(Y.shape[1]), members, form)

    def as_problems(self) -> tuple[Array, Bank]:
        """Return the number of each row's set, and for each label the sets that hold it."""
        if len(self.classes) < 2:
            raise ValueError("Training needs at least two labels, but y has only one.")
        keys = [self.members.indices[a:b].tobytes() for a, b in pairwise(self.members.indptr)]
        sets = numbered(np.array(keys, object))[1]
        holders = self.members[np.unique(sets, return_index=True)[1]].T != 0
        return sets, Bank(holders.astype(np.int8).tocsr(), rest=-1)


def share_right(predicted: Any, y: Any, sample_weight: Any) -> float:
    """Of rows whose whole set of labels is right. Both are lists of labels."""
    same = [set(ours) == set(true) for ours, true in zip(predicted, present(y, "y"), strict=True)]
    return float(np.average(same, weights=sample_weight))
