"""A stand-in for a network's last `nn.Linear`."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ..format.foreign.layers import require_linear
from ..format.legacy.layers import upgrade_layer
from ..heads.compressed import CompressedHead, index_of
from ..heads.linear import LinearHead
from ..heads.report import Report
from ..index.plan import Plan
from ..index.screen.rounding import CACHED_VALUES
from ..runtime.blocks import blocks
from ..runtime.rows import Array, check_count
from ..tuning.compress import compress
from ..tuning.rows.sample import Sample
from . import exported, operator
from .device_screen import DeviceScreen, obstacle, plan_for_device
from .watch import Watch, layout_of

__all__ = ["FastLinear"]

_CHANGED = "The layer's weights have changed, so it scores exactly: calibrate again."
_NO_INT8 = "A layer keeps its own weights, so precision='int8' would save nothing: leave it out."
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
    _export_plan: exported.ExportPlan | None = None
    _watch: Watch | None = None
    _checked: list[object] | None = None  # the stamp when all the weights were last compared
    _current = True

    def __init__(self, linear: nn.Linear, compressed: CompressedHead) -> None:
        require_linear(linear)
        super().__init__(linear.in_features, linear.out_features, bias=False, device="meta")
        self.weight, self.bias, self.training = linear.weight, linear.bias, linear.training
        self.compressed = compressed
        self._require_same_weights()
        self._key = operator.register(self)
        self._settle(True)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: state[name] for name in state.keys() - {"_watch", "_checked", "_assigned"}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_layer(state, exported.plan_for) | {"_checked": None})
        self._key = operator.register(self)
        for name, parameter in self.named_parameters(recurse=False):
            self._note_assigned(name, parameter)

    def __setattr__(self, name: str, value: Any) -> None:
        """What was checked and planned for one calibration does not hold for another."""
        if name == "compressed" and value.report is not vars(self).get(name, value).report:
            self._checked = self._export_plan = self._device_screen = self._device_report = None
        super().__setattr__(name, value)

    @classmethod
    def calibrate(
        cls, linear: nn.Linear, inputs: Tensor, *, groups: Any = None, **request: Any
    ) -> Self:
        """Compress the layer on inputs like those to come, (..., in_features). None is kept.

        Other arguments go to :func:`manyclass.compress`, but for `precision`. Move the layer to
        its device first.
        """
        if request.get("precision") is not None:
            raise ValueError(_NO_INT8)
        require_linear(linear)
        weights = to_numpy(linear.weight).copy()
        weights.flags.writeable = False  # so that the head needs no second copy
        head = LinearHead(weights, _bias_of(linear.weight, linear.bias).copy())
        X = to_numpy(torch.as_tensor(inputs).flatten(0, -2))
        groups, y = _one_a_row(groups), _one_a_row(request.pop("y", None))
        layer = cls(linear, compress(head, X, groups=groups, y=y, **request))
        layer._plan_for_its_device(rows := Sample(X, None, groups), request)
        layer._export_plan = exported.plan_for(layer.compressed, rows)
        return layer

    def train(self, mode: bool = True) -> Self:
        """Either way, all the weights are compared before the next fast call."""
        self._checked = None
        return super().train(mode)

    def register_parameter(self, name: str, param: nn.Parameter | None) -> None:
        super().register_parameter(name, param)
        self._note_assigned(name, param)

    @property
    def report(self) -> Report:
        """Of the plan for the device that the layer is on."""
        on_cpu = self.compressed.report
        if self.weight.is_cpu:
            return on_cpu
        note = obstacle(self.weight) if self._device_screen else ""  # as on another machine
        if self._device_report is not None and not note:
            return self._device_report
        note = note or "The layer has no plan for this device: calibrate it there."
        return Report(
            Plan("plain"), on_cpu.head_bytes, 0, agreement_at=on_cpu.agreement_at, note=note
        )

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
                return screen.topk(input, self.weight, self.bias, k, self._watch)
        values, indices = nn.Linear.forward(self, input).topk(k)
        return values, indices

    def _note_assigned(self, name: str, parameter: Tensor | None) -> None:
        """An export swaps the parameters for stand-ins with no values, so it needs these."""
        assigned = vars(self).setdefault("_assigned", WeakValueDictionary())
        assigned.pop(name, None)
        if parameter is not None:
            assigned[name] = parameter

    def _real(self, name: str) -> Tensor | None:
        is_parameter = name in dict(self.named_parameters(recurse=False))
        return vars(self).get("_assigned", {}).get(name) if is_parameter else None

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
            return screen.logits(input, self.weight, self.bias, self._watch)
        return super().forward(input)

    def _is_learning(self, input: Tensor) -> bool:
        return self.training or (
            torch.is_grad_enabled() and any(t.requires_grad for t in (input, *self.parameters()))
        )

    def _must_be_exact(self, input: Tensor) -> bool:
        casts = torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
        return self._is_learning(input) or casts or input.dtype != self.weight.dtype

    def _may_estimate(self, input: Tensor) -> bool:
        """What `nn.Linear` would refuse or cast is left to it."""
        if self._must_be_exact(input):
            if self._is_learning(input):  # a step may follow, even in evaluation mode
                self._checked = None
            return False
        fits = input.shape[-1:] == (self.in_features,) and input.numel() > 0 and not input.is_meta
        return fits and self._is_current(input.numel() // self.in_features)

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
            classes, scores = (np.take_along_axis(found, order, 1) for found in (classes, scores))
        outputs = torch.from_numpy(self._outputs(classes, scores)).to(dtype)
        return outputs, torch.from_numpy(classes).long()

    def _search(self, rows: Array, k: int) -> tuple[Array, Array]:
        index = index_of(self.compressed)
        return index.best(rows, min(k, index.n_competing), torch.get_num_threads())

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

    def _is_current(self, n_rows: int = 1) -> bool:
        """All the weights are compared only after some sign of a change."""
        if self._stamp() != self._checked or (
            self._current and self._watch and self._watch.sees_change(n_rows)
        ):
            was_current = self._current
            self._settle(self._has_same_weights())
            if was_current and not self._current:
                warnings.warn(_CHANGED, stacklevel=2)
        return self._current

    def _settle(self, is_same: bool) -> None:
        """A watch lasts while the parameters stay in place, since a CUDA graph may point to it."""
        weight, bias, watch = self.weight, self.bias, self._watch
        if watch and watch.layout == layout_of(weight, bias):
            watch.settle(is_same, weight, bias)
        else:
            self._watch = Watch(weight, bias) if is_same else None
        self._current, self._checked = is_same, self._stamp()

    def _stamp(self) -> list[object]:
        """What PyTorch has noted: moves, and most writes."""
        weight, bias = self.weight, self.bias
        writes = (p._version for p in (weight, bias) if p is not None and not p.is_inference())
        return [*layout_of(weight, bias), *writes]

    def _require_same_weights(self) -> None:
        if self.compressed.report.score_error is not None:
            raise ValueError(_NO_INT8)
        if not self._has_same_weights():
            raise ValueError("compressed was built from other weights than this layer's.")

    def _has_same_weights(self) -> bool:
        return _has_parameters(self.compressed.head, self.weight, self.bias)


@torch.compiler.assume_constant_result
def _export_tables(key: str) -> tuple[tuple[Tensor, ...], int]:
    layer = operator.layers[key]
    if layer._export_plan is None:
        return (), 0
    screen, report = layer._export_plan
    if screen is None:
        if report.note:
            warnings.warn(f"The exported layer scores every class. {report.note}", stacklevel=2)
        return (), 0
    weight, bias = layer._real("weight"), layer._real("bias")
    with ThreadPoolExecutor(1) as untraced:  # on this thread, an operation would only be recorded
        is_same = untraced.submit(_has_parameters, layer.compressed.head, weight, bias).result()
    if not is_same:
        warnings.warn(_CHANGED, stacklevel=2)
        return (), 0
    return exported.tables_of(screen), screen.shortlist


def to_numpy(tensor: Tensor) -> Array:
    return tensor.detach().cpu().float().contiguous().numpy()


def _has_parameters(head: LinearHead, weight: Tensor | None, bias: Tensor | None) -> bool:
    kept = head.weights
    if weight is None or weight.shape != kept.shape:
        return False
    row_blocks = blocks(len(weight), weight.size(1), CACHED_VALUES)
    parts = ((to_numpy(weight[at]), kept[at]) for at in row_blocks)
    pairs = chain([(_bias_of(weight, bias), head.bias)], parts)
    return all(np.array_equal(now, before.astype(np.float32, copy=False)) for now, before in pairs)


def _bias_of(weight: Tensor, bias: Tensor | None) -> Array:
    return np.zeros(len(weight)) if bias is None else to_numpy(bias)


def _one_a_row(values: Any) -> Array | None:
    if values is None:
        return None
    return np.ravel(values.cpu() if isinstance(values, Tensor) else values)
