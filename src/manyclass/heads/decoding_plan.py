"""What is learnt about a generative model's head. The weights stay with the model."""

from dataclasses import dataclass, replace

from ..runtime.rows import Array
from .compressed import CompressedHead, weights_of
from .linear import LinearHead
from .report import Report
from .search import Search


@dataclass(frozen=True, eq=False)
class AfterHead:
    """A model makes its head's output x into cap * tanh(scale * x / cap) + offset."""

    scale: float = 1.0
    cap: float | None = None
    offset: Array | None = None  # minus infinity bars a token


@dataclass(frozen=True, eq=False)
class DecodingPlan:
    search: Search  # over dropped weights
    report: Report
    checksum: int  # of the layer that it was made for
    after: AfterHead
    top_k: int | None

    def applied_to(self, head: LinearHead) -> CompressedHead:
        search = replace(self.search, weights=weights_of(head))
        return CompressedHead(head, search.checked(), self.report)
