"""What is learnt about a generative model's head. The weights stay with the model."""

from dataclasses import dataclass, replace

from ..index.index import Index
from ..runtime.rows import Array
from ..runtime.services import Stored
from .compressed import CompressedHead, weights_of
from .linear import LinearHead
from .promise import Request
from .report import Report


@dataclass(frozen=True, eq=False)
class AfterHead(Stored):
    """A model makes its head's output x into cap * tanh(scale * x / cap) + offset."""

    scale: float = 1.0
    cap: float | None = None
    offset: Array | None = None  # minus infinity bars a token


@dataclass(frozen=True, eq=False)
class DecodingPlan(Stored):
    """A compressed head without its weights, and what the model does to their scores."""

    index: Index  # over dropped weights
    report: Report
    checksum: int  # of the layer that it was made for
    after: AfterHead
    top_k: int | None

    def applied_to(self, head: LinearHead) -> CompressedHead:
        index = replace(self.index, weights=weights_of(head))
        return CompressedHead(head, index.checked(), Request(self.report.promise), self.report)
