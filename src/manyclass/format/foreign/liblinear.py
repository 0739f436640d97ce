"""LIBLINEAR's model files."""

from array import array
from pathlib import Path

import numpy as np

from ...datasets.text import lines_of
from ...heads.linear import LinearHead

_KEYS = ("solver_type", "nr_class", "label", "nr_feature", "bias")
_LOGISTIC = ("L2R_LR", "L1R_LR", "L2R_LR_DUAL")


def is_liblinear(path: Path) -> bool:
    with path.open("rb") as file:
        return b"solver_type" in file.read(32)


def read_liblinear(path: Path) -> LinearHead:
    """Classes keep the file's order, which is the one in which training first met them."""
    lines, header = enumerate(lines_of(path), 1), {}
    for _, line in lines:
        if (words := line.split()) == ["w"]:
            break
        header[words[0] if words else ""] = words[1:]
    solver = " ".join(header.get("solver_type", []))
    if "SVR" in solver or "ONECLASS" in solver:
        raise ValueError(f"{path} is not a classifier: its solver is {solver}.")
    if missing := [key for key in _KEYS if not header.get(key)]:
        raise ValueError(f"{path} is not a whole LIBLINEAR model: it has no {missing[0]} line.")
    values = array("d")
    try:
        n_classes, n_features = int(header["nr_class"][0]), int(header["nr_feature"][0])
        labels, bias = np.array(header["label"], np.int64), float(header["bias"][0])
        for _, line in lines:
            values.extend(map(float, line.split()))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {str(error)[:100]}.") from error

    n_columns = 1 if n_classes == 2 and solver != "MCSVM_CS" else n_classes
    n_rows = n_features + (bias >= 0)
    if min(n_classes, n_features) < 1 or len(values) != n_rows * n_columns:
        raise ValueError(
            f"{path} is truncated or damaged: it has {len(values):,} weights for {n_classes:,} "
            f"classes of {n_features:,} features."
        )
    if len(np.unique(labels)) != n_classes or not abs(bias) < 1e30:
        raise ValueError(f"{path} is damaged: its labels or its bias make no sense.")
    weights = np.array(values).reshape(n_rows, n_columns).T
    if n_columns < n_classes:  # the one column is positive for the first label
        weights = np.vstack([weights, -weights])
    with np.errstate(over="ignore", invalid="ignore"):
        intercept = bias * weights[:, -1] if bias >= 0 else None
    link = "ovr" if solver in _LOGISTIC else None
    try:
        return LinearHead(weights[:, :n_features], intercept, labels, link)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
