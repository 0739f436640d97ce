"""Notice that a layer's parameters may have changed, for far less than reading them all.

PyTorch counts writes, but not a fused optimizer's, nor those through `.data` or NumPy. So a watch
also keeps marks: the whole bias, and of each class the one weight on the wrapped diagonal.
"""

import numpy as np
import torch
from torch import Tensor

from ..runtime.rows import Array

# On a CPU each mark is a cache miss, so a call takes its turn of them: this many, or so many a row.
_MARKS_A_CALL, _MARKS_A_ROW = 128, 32
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def layout_of(weight: Tensor, bias: Tensor | None) -> list[object]:
    return [(p.data_ptr(), p.dtype, p.shape, p.stride()) for p in (weight, bias) if p is not None]


class Watch:
    """Of parameters as they are now, for as long as they stay where they are."""

    @torch.inference_mode(False)  # its tensors are written later, in any mode
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.layout, self._is_cpu = layout_of(weight, bias), weight.is_cpu
        n_classes, n_features = weight.shape
        # Shuffled, so that a change to a run of classes shows in any turn.
        self._order = order = np.random.default_rng(0).permutation(n_classes)
        self._places = order * weight.stride(0) + order % n_features * weight.stride(1)
        marks = weight.new_empty(n_classes * (1 if bias is None else 2))
        alarm = torch.zeros(1, dtype=torch.int32, device=weight.device)
        host_alarm = torch.zeros(1, dtype=torch.int32, pin_memory=weight.is_cuda)
        self.for_kernels, self._heard = (marks, alarm, host_alarm), host_alarm.numpy()
        self.settle(True, weight, bias)

    @torch.no_grad()
    def settle(self, is_same: bool, weight: Tensor, bias: Tensor | None) -> None:
        """Take note of what comparing all the weights has shown."""
        (marks, alarm, _), (n_classes, n_features) = self.for_kernels, weight.shape
        alarm.fill_(not is_same)
        self._heard[0] = 0
        if not is_same:
            return
        every = torch.arange(n_classes, device=weight.device)
        torch.cat([weight[every, every % n_features], *([] if bias is None else [bias])], out=marks)
        if self._is_cpu:
            self._weights = _bits(weight.detach().as_strided((self._places.max() + 1,), (1,)))
            self._marks, self._turn = _bits(marks)[self._order], 0
            self._bias = np.empty(0) if bias is None else _bits(bias.detach())
            self._bias_before = bytearray(self._bias.tobytes())  # which compares with no copy

    def sees_change(self, n_rows: int) -> bool:
        """On a GPU the kernels compare all the marks, and tell the host, which never waits."""
        if not self._is_cpu:
            return bool(self._heard[0])
        n_marks = max(_MARKS_A_CALL, _MARKS_A_ROW * n_rows)
        start = max(0, min(self._turn, len(self._marks) - n_marks))
        turn = slice(start, start + n_marks)
        self._turn = turn.stop if turn.stop < len(self._marks) else 0
        # Not `take`, which first copies all the weights if they lie at an odd address.
        same = self._weights[self._places[turn]].tobytes() == self._marks[turn].tobytes()
        return not same or self._bias_before != np.ascontiguousarray(self._bias).data


def _bits(tensor: Tensor) -> Array:
    """A view, of any floating-point type."""
    return tensor.view(_BITS[tensor.element_size()]).numpy()
