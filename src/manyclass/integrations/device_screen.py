"""The paper's method in PyTorch operations, for a GPU.

Every shape is known beforehand and no value is read back, so the host never waits. That rules out
the margin rule, so the shortlist is fixed, and is certified here on its own.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from ..heads.compressed import CompressedHead, weights_of
from ..heads.search import Search
from ..heads.weights import Weights
from ..runtime.blocks import blocks
from ..runtime.rows import Array
from ..screens.factorise import Factors, factorise
from ..tuning.split import Split, rows_to_tune
from ..tuning.truth import Truth

_RANKS = (64, 128, 192, 256, 384)
# A rough model of a GPU, in weights read: a product is bound by memory up to this many rows, and
# a dozen more kernels cost as much as reading this many weights.
_MEMORY_BOUND_ROWS, _LAUNCHES = 150, 4e7


class DeviceScreen(nn.Module):
    projection: Tensor
    shift: Tensor
    decoder: Tensor
    offset: Tensor

    def __init__(self, weights: Weights, factors: Factors, rank: int, like: Tensor) -> None:
        super().__init__()
        self.shortlist = weights.n_classes
        # The last output is the mean class's score. It is added after ranking, since in half
        # precision it would drown the differences.
        projection = np.column_stack([factors.projection[:, :rank], factors.mean_class])
        shift = -factors.mean_row @ projection
        offset = weights.bias + weights @ factors.mean_row
        shift[-1] += offset.mean()
        parts = {
            "projection": (projection, torch.float32),
            "shift": (shift, torch.float32),
            "decoder": (factors.decoder[:, :rank], like.dtype),
            "offset": (offset - offset.mean(), like.dtype),
        }
        for name, (array, dtype) in parts.items():
            tensor = torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=like.device)
            self.register_buffer(name, tensor, persistent=False)

    @classmethod
    def certified(
        cls, fast: CompressedHead, X: Array, groups: Array | None, like: Tensor
    ) -> Self | None:
        """Return the cheapest screen that keeps the promise of `fast`, if the rows can show one."""
        weights, promise = weights_of(fast).in_float32, fast.report.promise
        if promise is None or promise == 1 or len(X) < rows_to_tune(promise):
            return None
        split = Split.to_tune(len(X), promise, groups, rng := np.random.default_rng(0))
        if not (len(split.fit) and len(split.tune) and len(split.certify)):
            return None
        factors = factorise(weights, X[split.fit], _RANKS[-1], rng)
        screens = [cls(weights, factors, r, like) for r in {min(r, factors.rank) for r in _RANKS}]
        k = fast.report.agreement_at
        winners = weights.best(X[split.tune], k, -1)[0]
        for screen in screens:
            places = screen._places(X[split.tune], winners)
            screen.shortlist = int(np.quantile(places, (1 + promise) / 2, method="higher"))
        screen = min(screens, key=lambda screen: screen._cost(16))

        member_of = None if groups is None else groups[split.certify]
        truth = Truth.of(X[split.certify], k, Search(weights), -1, member_of)
        places = screen._places(truth.X, truth.winners)
        # A longer shortlist misses fewer rows, so the order from longest down is a fixed one.
        lengths = np.unique(places)[::-1].tolist()
        if not (passed := truth.certifier.certify(lengths, lambda n: places > n, 1 - promise)):
            return None
        screen.shortlist = passed[-1]
        return screen

    def pays(self, n_rows: int) -> bool:
        plain = len(self.offset) * len(self.projection) * max(1, n_rows / _MEMORY_BOUND_ROWS)
        return self._cost(n_rows) + _LAUNCHES < plain

    def forward(self, X: Tensor, weight: Tensor, bias: Tensor | None, k: int) -> Tensor:
        """Return (n, n_classes): exact on the shortlist, and elsewhere below the k best."""
        estimates, mean_scores = self._estimate(X)
        chosen = estimates.topk(self.shortlist, sorted=False).indices
        exact = torch.bmm(weight[chosen], X[:, :, None])[:, :, 0]
        if bias is not None:
            exact += bias[chosen]
        estimates += mean_scores
        return merge(estimates, chosen, exact, exact.topk(k).values[:, -1:])

    def _estimate(self, X: Tensor) -> tuple[Tensor, Tensor]:
        outputs = torch.addmm(self.shift.float(), X.float(), self.projection.float())
        outputs = outputs.to(self.decoder.dtype)
        return torch.addmm(self.offset, outputs[:, :-1], self.decoder.T), outputs[:, -1:]

    def _places(self, X: Array, winners: Array) -> Array:
        """Return the shortlist that each row needs."""
        places = []
        for rows in blocks(len(X), len(self.offset)):
            estimates, _ = self._estimate(torch.tensor(X[rows], device=self.offset.device))
            own = torch.tensor(winners[rows], dtype=torch.int64, device=self.offset.device)
            places.append((estimates >= estimates.gather(1, own).amin(1, keepdim=True)).sum(1))
        return torch.cat(places).cpu().numpy()

    def _cost(self, n_rows: int) -> float:
        gathered = 3 * self.shortlist * len(self.projection)
        scan = self.decoder.numel() * max(1, n_rows / _MEMORY_BOUND_ROWS)
        return scan + n_rows * (8 * len(self.offset) + gathered)


def merge(estimates: Tensor, classes: Tensor, scores: Tensor, ceiling: Tensor) -> Tensor:
    """Put exact scores among estimates, which are made finite and strictly below the ceiling."""
    lowest = torch.full_like(ceiling, torch.finfo(ceiling.dtype).min)
    return estimates.clamp_(lowest, torch.nextafter(ceiling, lowest)).scatter_(1, classes, scores)
