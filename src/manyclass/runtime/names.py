"""The names of features, by which a data frame's columns are put in a head's order."""

from typing import Any, TypeAlias

Names: TypeAlias = tuple[str, ...] | None


def as_names(names: Any) -> Names:
    """Columns count as named only if each has text of its own."""
    names = () if names is None else tuple(names)
    is_named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return tuple(map(str, names)) if names and is_named else None


def column_names(X: Any) -> Names:
    return as_names(getattr(X, "column_names", None) or getattr(X, "columns", None))


def by_name(X: Any, names: Names, what: str = "X") -> Any:
    """Return a data frame's columns of these names, in this order. Other rows stay as they are."""
    if names is None or not hasattr(X, "columns"):
        return X
    columns = list(getattr(X, "column_names", X.columns))
    if tuple(columns) == names or not any(isinstance(name, str) for name in columns):
        return X
    if missing := sorted(set(names) - set(columns)):
        raise ValueError(
            f"{what} lacks {len(missing):,} of the model's feature columns, such as "
            f"{missing[0]!r}. To take columns by their order, pass an array."
        )
    return X.select(list(names)) if hasattr(X, "column_names") else X[list(names)]
