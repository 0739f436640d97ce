"""A stand-in for a network's last `nn.Linear`."""

import warnings
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..heads.compressed import CompressedHead, search_of
from ..heads.linear import LinearHead
from ..heads.report import Report
from ..runtime.rows import Array
from ..tuning.compress import compress
from .device_screen import DeviceScreen, merge

__all__ = ["FastLinear"]


class FastLinear(nn.Linear):
    """An `nn.Linear` that shares another's parameters, and finds its largest outputs faster.

    In evaluation mode, when no gradient is needed, the best `agreement_at` logits of a row are
    exact and the others are estimates, finite and below them. Otherwise every logit is exact, as
    it is once the parameters have changed.

    Parameters
    ----------
    linear : nn.Linear
    compressed : CompressedHead
        Of the same weights. Most callers use :meth:`calibrate` instead.

    Examples
    --------
    >>> last = nn.Linear(64, 5000)
    >>> fast = FastLinear.calibrate(last, torch.randn(100, 64)).eval()
    >>> with torch.no_grad():
    ...     fast(torch.randn(2, 3, 64)).shape
    torch.Size([2, 3, 5000])
    """

    def __init__(self, linear: nn.Linear, compressed: CompressedHead) -> None:
        super().__init__(linear.in_features, linear.out_features, bias=False, device="meta")
        self.weight, self.bias, self.training = linear.weight, linear.bias, linear.training
        self.compressed = compressed
        self.device_screen: DeviceScreen | None = None
        if compressed.head.weights.shape != self.weight.shape or not self._has_same_weights():
            raise ValueError("compressed was built from other weights than this layer's.")
        self._checked, self._current = self._stamp(), True

    @classmethod
    def calibrate(
        cls, linear: nn.Linear, inputs: Tensor, *, groups: Any = None, **request: Any
    ) -> Self:
        """Compress the layer on inputs like those to come, (..., in_features).

        Other arguments go to :func:`manyclass.compress`. Move the layer to its device first.
        """
        head = LinearHead(_to_numpy(linear.weight).copy(), _bias_of(linear))
        X = _to_numpy(torch.as_tensor(inputs).flatten(0, -2))
        groups = None if groups is None else np.ravel(groups)
        layer = cls(linear, compress(head, X, groups=groups, **request))
        if not linear.weight.is_cpu:
            layer.device_screen = DeviceScreen.certified(layer.compressed, X, groups, linear.weight)
        return layer

    @property
    def report(self) -> Report:
        return self.compressed.report

    def forward(self, input: Tensor) -> Tensor:
        if not self._may_estimate(input):
            return super().forward(input)
        X = input.detach().reshape(-1, self.in_features)
        logits = self._on_cpu(X) if X.is_cpu else self._on_device(X)
        return super().forward(input) if logits is None else logits.view(*input.shape[:-1], -1)

    def _may_estimate(self, input: Tensor) -> bool:
        learning = torch.is_grad_enabled() and any(
            tensor.requires_grad for tensor in (input, *self.parameters())
        )
        # What `nn.Linear` would refuse or cast is left to it.
        usual = input.shape[-1:] == (self.in_features,) and input.dtype == self.weight.dtype
        usual = usual and input.numel() > 0 and not torch.is_autocast_enabled(input.device.type)
        return not (self.training or learning) and usual and self._is_current()

    def _on_cpu(self, X: Tensor) -> Tensor | None:
        fast, rows = self.compressed, _to_numpy(X)
        if fast.report.plan.mode == "plain" or not np.isfinite(rows).all():
            return None
        classes, scores = search_of(fast).best(
            rows, fast.report.agreement_at, torch.get_num_threads()
        )
        exact = torch.from_numpy(scores).to(X.dtype)
        return self._logits(rows, torch.from_numpy(classes).long(), exact)

    def _logits(self, rows: Array, classes: Tensor, exact: Tensor) -> Tensor:
        estimates = torch.from_numpy(self.compressed.estimate_scores(rows)).to(exact.dtype)
        return merge(estimates, classes, exact, exact[:, -1:])

    def _on_device(self, X: Tensor) -> Tensor | None:
        screen = self.device_screen
        if screen is None or not screen.pays(len(X)):
            return None
        return screen(X, self.weight, self.bias, self.report.agreement_at)

    def _is_current(self) -> bool:
        """The weights are compared again only after PyTorch has noted a write or a move."""
        if (stamp := self._stamp()) != self._checked:
            self._checked, self._current = stamp, self._has_same_weights()
            if not self._current:
                message = "The layer's weights have changed, so it scores exactly: calibrate again."
                warnings.warn(message, stacklevel=2)
        return self._current

    def _stamp(self) -> list[tuple[int, int]]:
        return [(p.data_ptr(), 0 if p.is_inference() else p._version) for p in self.parameters()]

    def _has_same_weights(self) -> bool:
        head = self.compressed.head
        same = np.array_equal(_to_numpy(self.weight), head.weights.astype(np.float32, copy=False))
        return same and np.array_equal(_bias_of(self), head.bias.astype(np.float32))


def _to_numpy(tensor: Tensor) -> Array:
    return tensor.detach().cpu().float().contiguous().numpy()


def _bias_of(linear: nn.Linear) -> Array:
    return np.zeros(linear.out_features) if linear.bias is None else _to_numpy(linear.bias)
