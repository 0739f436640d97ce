"""An estimator's fit parameters, as scikit-learn passes them: `name`, or `step__name`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..runtime.rows import Array


def given_to_a_step(options: Mapping[str, Any], name: str) -> Any:
    """Return what a pipeline's steps are given under this name, if anything."""
    found = [np.asarray(value) for key, value in options.items() if key.endswith(f"__{name}")]
    if not all(np.array_equal(found[0], other) for other in found[1:]):
        raise ValueError(f"The steps differ in their {name}: say which to certify by, as {name}=.")
    return found[0] if found else None


def addressed(model: Any, weight: Array | None, groups: Array | None) -> dict[str, Any]:
    """Return the options that take weights and groups to the step that classifies."""
    prefix, is_routed = "", get_config()["enable_metadata_routing"] and isinstance(model, Pipeline)
    while isinstance(model, Pipeline):
        prefix, model = f"{prefix}{model.steps[-1][0]}__", model[-1]
    groups = groups if has_fit_parameter(model, "groups") else None
    given = {"sample_weight": weight, "groups": groups}
    prefix = "" if is_routed else prefix
    return {prefix + name: value for name, value in given.items() if value is not None}


def for_rows(options: Mapping[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Cut each option that has a value for every row down to these rows."""

    def cut(value: Any) -> Any:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return _safe_indexing(value, rows) if shape[:1] == (n_rows,) else value

    return {name: cut(value) for name, value in options.items()}
