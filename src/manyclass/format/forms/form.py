"""A type's stored form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

Stored: TypeAlias = Mapping[str, Any]  # a record's fields, as they are read


class Fields(dict[str, Any]):
    """Named parts of a record, unlike a user's own dict, whose keys may be anything."""


@dataclass(frozen=True)
class Form:
    tag: str
    kind: type
    write: Callable[[Any], Fields]
    read: Callable[[Stored], Any]  # raises if the parts do not fit together

    @classmethod
    def listing(cls, tag: str, kind: type, /, **fields: Any) -> Self:
        """For a type whose attributes and arguments have the names of these fields.

        Each is given with what it must hold. A `tuple[X, ...]` is stored as a list.
        """

        def write(part: Any) -> Fields:
            values = {name: getattr(part, name) for name in fields}
            return Fields({n: list(v) if isinstance(v, tuple) else v for n, v in values.items()})

        def read(stored: Stored) -> Any:
            # A field that is newer than the file keeps its default.
            return kind(
                **{n: field(stored, n, holds) for n, holds in fields.items() if n in stored}
            )

        return cls(tag, kind, write, read)


def field(stored: Stored, name: str, holds: Any) -> Any:
    value, is_list = stored[name], getattr(holds, "__origin__", None) is tuple
    items, kind = (value, holds.__args__[0]) if is_list else ([value], holds)
    if not all(isinstance(item, kind) for item in items):
        raise ValueError(f"{name} is of the wrong type")
    return tuple(value) if is_list else value
