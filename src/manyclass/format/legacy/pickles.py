"""Pickles of 47a800a and before, which hold each private object's attributes.

Most attributes have the names of their records' fields, so the forms read them.
"""

from typing import Any

from ...index.weights.dense import dense_weights
from ..pickles import form_for, restore
from ..records import build
from .format1 import RECORDS

State = dict[str, Any]


def upgrade(part: Any, state: State) -> None:
    """Fill in an object whose class is still where the pickle says."""
    vars(part).update(vars(_read(form_for(type(part)).tag, state)))


def stand_in(tag: str) -> type:
    """Return a class whose objects turn into today's as they are unpickled."""

    def turn(old: Any, state: State) -> None:
        vars(old).update(vars(part := _read(tag, state)))
        old.__class__ = type(part)

    def as_record(old: Any, state: State) -> None:
        """Format 1 stored the same attributes. Its search holds what a compressed head needs."""
        fields = {name: getattr(part, "record", part) for name, part in state.items()}
        old.record = RECORDS[tag](
            fields | ({"plan": vars(state["plan"])} if "plan" in state else {})
        )
        if tag == "Search":
            old.screen, old.tail_margin = build(old.record["screen"]), state["tail_margin"]

    return type(tag, (), {"__setstate__": as_record if tag in RECORDS else turn})


def _read(tag: str, state: State) -> Any:
    match tag:
        case "dense_weights":
            return dense_weights(state["_matrix"], state["bias"])
        case "linear_head":
            state = {"weights": state.get("stored"), "feature_names": state.get("_names")} | state
        case "compressed_head":
            state = state | vars(state["_search"])
    return restore(tag, state)
