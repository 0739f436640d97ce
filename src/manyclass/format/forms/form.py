"""A type's stored form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Self, TypeAlias, Union, get_args, get_origin, get_type_hints

Found: TypeAlias = Mapping[str, Any]  # a record's fields, as they are read


class Fields(dict[str, Any]):
    """Named parts of a record, unlike a user's own dict, whose keys may be anything."""


@dataclass(frozen=True)
class Form:
    """How a type becomes a record of this tag, and back."""

    tag: str
    kind: type
    write: Callable[[Any], Fields]
    read: Callable[[Found], Any]  # raises if the parts do not fit together
    suits: Callable[[Any], bool] = lambda _: True  # where a type has several tags

    @classmethod
    def listing(cls, tag: str, kind: type, names: str, **options: Any) -> Self:
        """For a type with attributes and arguments of these names. A tuple becomes a list."""

        def write(part: Any) -> Fields:
            values = {name: getattr(part, name) for name in names.split()}
            return Fields({n: list(v) if isinstance(v, tuple) else v for n, v in values.items()})

        return cls(tag, kind, write, lambda found: kind(**arguments(found, kind, names)), **options)


def arguments(found: Found, kind: type, names: str) -> dict[str, Any]:
    """Return these fields as a type's annotations want them. A newer one keeps its default."""
    return {name: field(found, name, _hints(kind)[name]) for name in names.split() if name in found}


def field(found: Found, name: str, holds: Any) -> Any:
    value, is_list = found[name], get_origin(holds) is tuple
    items, holds = (value, get_args(holds)[0]) if is_list else ([value], holds)
    if not all(isinstance(item, _classes(holds)) for item in items):
        raise ValueError(f"{name} is of the wrong type")
    return tuple(value) if is_list else value


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind.__init__)


def _classes(hint: Any) -> Any:
    """Return what `isinstance` takes for an annotation."""
    if get_origin(hint) in (Union, UnionType):
        return tuple(map(_classes, get_args(hint)))
    hint = get_origin(hint) or hint
    return {Any: object, float: (int, float), Literal: str}.get(
        hint, getattr(hint, "__value__", hint)
    )
