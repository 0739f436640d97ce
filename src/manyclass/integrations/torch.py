"""A stand-in for a network's last `nn.Linear`."""

import warnings
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..format.foreign.layers import require_linear
from ..heads.compressed import CompressedHead, search_of
from ..heads.linear import LinearHead
from ..heads.plan import Plan
from ..heads.report import Report
from ..runtime.rows import Array, check_count
from ..screens.fixed import FixedScreen
from ..tuning.compress import compress
from ..tuning.fixed import portable_plan
from ..tuning.request import Sample
from . import exported, operator
from .device_screen import DeviceScreen, plan_for_device

__all__ = ["FastLinear"]

_EXPORT_ROWS = 8000
_is_exporting = getattr(torch.compiler, "is_exporting", bool)  # from PyTorch 2.7 on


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

    _device_screen: DeviceScreen | None = None
    _device_report: Report | None = None
    _export_rows: Sample | None = None  # few layers are exported, so that plan is made only then

    def __init__(self, linear: nn.Linear, compressed: CompressedHead) -> None:
        require_linear(linear)
        super().__init__(linear.in_features, linear.out_features, bias=False, device="meta")
        self.weight, self.bias, self.training = linear.weight, linear.bias, linear.training
        self.compressed = compressed
        self._require_same_weights()
        self._checked, self._current, self._key = self._stamp(), True, operator.register(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 0.1.0's plan for a GPU was slower than the plain product, which now stands in.
        state["_modules"].pop("device_screen", None)
        super().__setstate__(state)
        self._key = operator.register(self)

    @classmethod
    def calibrate(
        cls, linear: nn.Linear, inputs: Tensor, *, groups: Any = None, **request: Any
    ) -> Self:
        """Compress the layer on inputs like those to come, (..., in_features).

        Other arguments go to :func:`manyclass.compress`. Move the layer to its device first.
        """
        require_linear(linear)
        head = LinearHead(to_numpy(linear.weight).copy(), _bias_of(linear))
        X = to_numpy(torch.as_tensor(inputs).flatten(0, -2))
        groups = None if groups is None else np.ravel(groups)
        layer = cls(linear, compress(head, X, groups=groups, **request))
        layer._plan_for_its_device(rows := Sample(X, None, groups), request)
        layer._export_rows = rows[np.random.default_rng(0).permutation(len(rows))[:_EXPORT_ROWS]]
        return layer

    @property
    def report(self) -> Report:
        """Of the plan for the device that the layer is on."""
        on_cpu = self.compressed.report
        if self.weight.is_cpu:
            return on_cpu
        if self._device_report is not None:
            return self._device_report
        note = "The layer has no plan for this device: calibrate it there."
        return Report(Plan("plain"), None, on_cpu.agreement_at, on_cpu.head_bytes, 0, note=note)

    def forward(self, input: Tensor) -> Tensor:
        if _is_exporting() and not self._must_be_exact(input):
            return self._exported(input)
        if not (torch.compiler.is_compiling() or torch.jit.is_tracing()):
            return self._answer(input)
        if self._must_be_exact(input):
            return super().forward(input)
        return operator.logits(input, self.weight, self.bias, self._key)

    def topk(self, input: Tensor, k: int = 1) -> tuple[Tensor, Tensor]:
        """Return the k largest logits and their indices, as ``layer(input).topk(k)`` would.

        No other logit is written, which is faster still. Past `agreement_at`, it scores exactly.
        """
        promised = check_count(k, "k") <= self.compressed.report.agreement_at
        if promised and self._may_estimate(input):
            if input.is_cpu and self._screens(rows := to_numpy(input.reshape(-1, input.size(-1)))):
                values, indices = self._best_on_cpu(rows, k, input.dtype)
                shape = (*input.shape[:-1], k)
                return values[:, :k].reshape(shape), indices[:, :k].reshape(shape)
            if (screen := self._device_screen) and screen.pays(input, self.weight):
                return screen.topk(input, self.weight, self.bias, k)
        values, indices = nn.Linear.forward(self, input).topk(k)
        return values, indices

    @cached_property
    def _export_plan(self) -> tuple[FixedScreen | None, Report]:
        price = partial(exported.share_of_plain, self.out_features, self.in_features)
        return portable_plan(
            self.compressed, self._export_rows, self.compressed.report.agreement_at, price
        )

    def _exported(self, input: Tensor) -> Tensor:
        tables, shortlist = _export_tables(self._key)
        if not tables:
            return super().forward(input)
        k = self.compressed.report.agreement_at
        return exported.logits(input, self.weight, self.bias, tables, shortlist, k)

    def _plan_for_its_device(self, rows: Sample, request: dict[str, Any]) -> None:
        if not self.weight.is_cpu:
            planned = plan_for_device(self.compressed, rows, self, request)
            self._device_screen, self._device_report = planned

    def _answer(self, input: Tensor) -> Tensor:
        if not self._may_estimate(input):
            return super().forward(input)
        if input.is_cpu:
            logits = self._on_cpu(input.detach().reshape(-1, self.in_features))
            return super().forward(input) if logits is None else logits.view(*input.shape[:-1], -1)
        if (screen := self._device_screen) and screen.pays(input, self.weight):
            return screen.logits(input, self.weight, self.bias)
        return super().forward(input)

    def _must_be_exact(self, input: Tensor) -> bool:
        learning = torch.is_grad_enabled() and any(
            tensor.requires_grad for tensor in (input, *self.parameters())
        )
        casts = torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
        return self.training or learning or casts or input.dtype != self.weight.dtype

    def _may_estimate(self, input: Tensor) -> bool:
        """What `nn.Linear` would refuse or cast is left to it."""
        fits = input.shape[-1:] == (self.in_features,) and input.numel() > 0
        return fits and not self._must_be_exact(input) and self._is_current()

    def _screens(self, rows: Array) -> bool:
        return self.compressed.report.plan.mode != "plain" and bool(np.isfinite(rows).all())

    def _best_on_cpu(self, rows: Array, k: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Half precision rounds scores into ties. All that tie with the k-th follow it."""
        depth = k + (dtype.itemsize < 4)
        while True:
            classes, scores = self._search(rows, depth)
            values = torch.from_numpy(scores).to(dtype)
            if depth == k or classes.shape[1] < depth or (values[:, -1] < values[:, k - 1]).all():
                break
            depth = k + 4 * (depth - k)
        if depth > k:  # the lowest index wins a tie, as in `argmax`
            order = np.lexsort((classes, -values.float().numpy()))
            classes, scores = (np.take_along_axis(own, order, 1) for own in (classes, scores))
        outputs = torch.from_numpy(self._outputs(classes, scores)).to(dtype)
        return outputs, torch.from_numpy(classes).long()

    def _search(self, rows: Array, k: int) -> tuple[Array, Array]:
        search = search_of(self.compressed)
        return search.best(rows, min(k, search.n_competing), torch.get_num_threads())

    def _outputs(self, classes: Array, scores: Array) -> Array:
        return scores

    def _on_cpu(self, X: Tensor) -> Tensor | None:
        if not self._screens(rows := to_numpy(X)):
            return None
        exact, classes = self._best_on_cpu(rows, self.compressed.report.agreement_at, X.dtype)
        return self._logits(rows, classes, exact)

    def _logits(self, rows: Array, classes: Tensor, exact: Tensor) -> Tensor:
        """Put exact scores among estimates, which are made finite and strictly lower."""
        estimates = torch.from_numpy(self.compressed.estimate_scores(rows)).to(exact.dtype)
        lowest = torch.full_like(exact[:, -1:], torch.finfo(exact.dtype).min)
        estimates.clamp_(lowest, torch.nextafter(exact[:, -1:], lowest))
        return estimates.scatter_(1, classes, exact)

    def _is_current(self) -> bool:
        """The weights are compared again only after PyTorch has noted a write or a move."""
        if (stamp := self._stamp()) != self._checked:
            self._checked, self._current = stamp, self._has_same_weights()
            if not self._current:
                message = "The layer's weights have changed, so it scores exactly: calibrate again."
                warnings.warn(message, stacklevel=2)
        return self._current

    def _stamp(self) -> list[tuple[int, int]]:
        parameters = (p for p in (self.weight, self.bias) if p is not None)
        return [(p.data_ptr(), 0 if p.is_inference() else p._version) for p in parameters]

    def _require_same_weights(self) -> None:
        if search_of(self.compressed).shape != self.weight.shape or not self._has_same_weights():
            raise ValueError("compressed was built from other weights than this layer's.")

    def _has_same_weights(self) -> bool:
        head = self.compressed.head
        same = np.array_equal(to_numpy(self.weight), head.weights.astype(np.float32, copy=False))
        return same and np.array_equal(_bias_of(self), head.bias.astype(np.float32))


@torch.compiler.assume_constant_result
def _export_tables(key: str) -> tuple[tuple[Tensor, ...], int]:
    layer = operator.layers[key]
    if not layer._current:
        return (), 0
    screen, report = layer._export_plan
    if screen is None and report.note and layer._export_rows:
        warnings.warn(f"The exported layer scores every class. {report.note}", stacklevel=2)
    return (exported.tables_of(screen), screen.shortlist) if screen else ((), 0)


def to_numpy(tensor: Tensor) -> Array:
    return tensor.detach().cpu().float().contiguous().numpy()


def _bias_of(linear: nn.Linear) -> Array:
    return np.zeros(linear.out_features) if linear.bias is None else to_numpy(linear.bias)
