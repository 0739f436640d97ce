"""Stand-ins for the types of release 0.1.0 whose fields have changed.

Its pickles hold the same fields as format 1 does, so that reader converts them.
"""

from typing import Any

from .format1 import RECORDS
from .records import build


class _Part:
    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = {name: getattr(part, "record", part) for name, part in state.items()}
        self.record = RECORDS[type(self).__name__](fields)


class Balancer(_Part):
    pass


class Projector(_Part):
    pass


class Screen(_Part):
    pass


class Search(_Part):
    """Has what a compressed head takes from its search when it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"plan": vars(state["plan"])})
        self.screen, self.tail_margin = build(self.record["screen"]), state["tail_margin"]
