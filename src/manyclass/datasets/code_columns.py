"""Which columns of a published code list hold its codes, their names and their parents."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .columns import folded
from .dataset import Schema
from .text import listing, quoted

# From the surest sign to the weakest. A column is taken by the first that any column shows.
_CODE = (r"code", r"(.*_)?code|code_.*", r".*codes?", r"(.*_)?(id|key|notation|number|no\.?)")
_NAME = (r"name", r".*(name|title|label).*", r".*(desc|text|term|definition).*")
_DESCRIPTION = (r"description", r".*(description|definition).*")
_PARENT = (r"parent", r".*parent.*(code|id)|(code|id).*parent.*", r"(?!.*(name|title)).*parent.*")
_LIKE_A_CODE = re.compile(r"(?=.*\d)\S{1,16}")


class Picked(NamedTuple):
    """The names of the columns that a list is read from."""

    code: str
    name: str
    description: str | None
    parent: str | None


@dataclass(frozen=True)
class CodeColumns:
    """The columns that the user has named, if any. Any other is taken only if one reading fits."""

    code: str | None = None
    name: str | None = None
    parent: str | None = None

    def pick(
        self, source: str, names: list[str], samples: Sequence[Sequence[str]], schema: Schema
    ) -> tuple[Picked, Schema]:
        """Return the columns, and the schema that reads them as its ids."""
        cells = {
            name: [cell.strip() for cell in column if cell.strip()]
            for name, column in zip(names, samples, strict=True)
        }
        given = {folded(name) for name in (self.code, self.name, self.parent) if name}
        free = [name for name in names if folded(name) not in given]

        def take(option: str, signs: Sequence[str], *tests: Callable[[str], bool]) -> str | None:
            """Where several columns show a sign, the tests may leave one."""
            shown = ([n for n in free if re.fullmatch(sign, folded(n))] for sign in signs)
            found = next(filter(None, shown), [])
            for test in tests:
                found = list(filter(test, found)) or found
            if len(found) > 1 and option:
                fault = f"has several columns that may hold the {option}s"
                raise _refusal(source, fault, found, f"--{option}-column")
            return free.pop(free.index(found[0])) if len(found) == 1 else None

        def differs(name: str) -> bool:
            """A heading's code or title, repeated beside each of its codes, does not."""
            return len(set(cells[name])) == len(cells[name])

        def by_cells(option: str, holds: Callable[[str], bool]) -> str:
            found = [n for n in free if cells[n] and differs(n) and all(map(holds, cells[n]))]
            if len(found) != 1:
                fault = f"does not show which column holds the {option}s"
                raise _refusal(source, fault, names, "--code-column and --name-column")
            return free.pop(free.index(found[0]))

        parent = self.parent or take("parent", _PARENT)
        free[:] = [name for name in free if "parent" not in folded(name)]
        code = self.code or take("code", _CODE, differs)
        code = code or by_cells("code", lambda cell: bool(_LIKE_A_CODE.fullmatch(cell)))
        stem = re.sub(r"_?codes?_?", "", folded(code))
        name = self.name or take("name", _NAME, differs, lambda name: stem in folded(name))
        name = name or by_cells("name", lambda cell: not _LIKE_A_CODE.fullmatch(cell))
        description = take("", _DESCRIPTION, differs)
        ids = tuple(column for column in (code, name, description, parent) if column)
        return Picked(code, name, description, parent), replace(schema, text=(name,), ids=ids)


def _refusal(source: str, fault: str, names: list[str], options: str) -> ValueError:
    return ValueError(
        f"{source} {fault}: choose among {listing(list(map(quoted, names)))} with {options}. A "
        "list's columns are named by --code-column, --name-column and --parent-column."
    )
