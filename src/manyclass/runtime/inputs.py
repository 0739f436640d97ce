"""What a model file says of its inputs, such as their columns and the names of its codes.

It stays with a loaded model, so that saving or pickling that loses nothing. A new fit drops it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .labels import as_text
from .names import Names, as_names, by_name

ATTRIBUTE = "_inputs"


def inputs_of(model: Any) -> dict[str, Any]:
    return vars(model).get(ATTRIBUTE, {})


def set_inputs(model: Any, inputs: Mapping[str, Any]) -> None:
    """For a model that was just made, and that no one else holds."""
    state = vars(model)
    state.pop(ATTRIBUTE, None)
    if any(value is not None for value in inputs.values()):
        state[ATTRIBUTE] = dict(inputs)


def with_labels(inputs: dict[str, Any], new_labels: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the inputs after classes were renamed, as {old: new}. Each keeps its code's name."""
    if not (names := inputs.get("names")):
        return inputs
    moved = {as_text(old): as_text(new) for old, new in new_labels.items()}
    kept = {code: name for code, name in names.items() if code not in {*moved, *moved.values()}}
    return inputs | {"names": kept | {moved[c]: names[c] for c in moved if c in names}}


def named_columns(columns: Any) -> Names:
    """A table without a header only numbers its columns, as #2."""
    names = as_names(columns)
    return None if names and names[0].startswith("#") else names


def feature_columns(X: Any, names: Names) -> Any:
    """Return a data frame's features as an array, in the model's order."""
    return X if names is None or not hasattr(X, "columns") else np.asarray(by_name(X, names))


def text_columns(X: Any, names: Names) -> Any:
    """Return the columns of a data frame that the model reads. A lone one may have any name."""
    is_lone = getattr(X, "shape", ())[1:] == (1,) and len(names or ()) == 1
    return X if is_lone else by_name(X, names)
