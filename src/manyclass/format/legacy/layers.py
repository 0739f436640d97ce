"""Bring the state of a layer that an earlier release pickled to today's attributes."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from ...heads.decoding_plan import AfterHead


def upgrade_layer(state: dict[str, Any], plan_for: Callable[..., Any]) -> dict[str, Any]:
    """Older layers hold calibration rows, from which an export's plan was yet to be made."""
    # Release 0.1.0's plan for a GPU was slower than the plain product, which now stands in.
    state["_modules"].pop("device_screen", None)
    if (rows := state.pop("_export_rows", None)) and "_export_plan" not in state:
        state["_export_plan"] = plan_for(state["compressed"], rows)
    return state


def upgrade_decoding_head(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0's head was only greedy, and had a copy of the weights but no checksum."""
    if "_checksum" in state:
        return state
    head = state["compressed"].head
    checksum = crc32(np.ascontiguousarray(head.weights, np.float32).data)
    if state["_parameters"]["bias"] is not None:
        checksum = crc32(head.bias.astype(np.float32).data, checksum)
    newer = dict[str, Any](after=AfterHead(), top_k=None, guard=None, _audit=None, steps=Counter())
    return newer | state | {"_checksum": checksum}
