"""Choose and certify a plan of fixed shapes for a head."""

from dataclasses import replace
from functools import partial

from ..heads.certificate import Certificate
from ..heads.compressed import CompressedHead, compressed_part, request_of, weights_of
from ..heads.linear import LinearHead, like
from ..heads.promise import Request
from ..heads.report import Report
from ..index.index import Index
from ..index.screen.screen import nbytes
from ..index.weights.dense import dense_weights
from ..runtime.rows import Array
from ..screens.fixed import FixedScreen
from ..tuning.candidates.fixed import Runtime
from ..tuning.prices import share_of_plain
from ..tuning.rows.sample import Sample
from ..tuning.tuner import Tuner


def fixed_plan(
    head: LinearHead | CompressedHead,
    rows: Sample | None,
    k: int,
    runtime: Runtime | None = None,
    in_int8: bool = True,
) -> tuple[FixedScreen | None, Report]:
    """Keep the head's own promise, or else the usual one. The runtime is by default a graph's,
    with its scan `in_int8` or in float32."""
    weights, fast = weights_of(head), compressed_part(head)
    if weights.by_class is not None:  # fixed shapes gather dense rows
        weights = dense_weights(weights.to_array(), weights.bias)
    before = fast.report if fast else Certificate()

    def find(screen: FixedScreen, X: Array, k: int) -> Array:
        return screen.best(weights.in_float32, X, k)[0]

    runtime = runtime or Runtime(
        find, partial(share_of_plain, weights.shape, in_int8), sizes_rows=False
    )
    is_measured = fast is not None and not request_of(fast).wants_proof
    request = Request(before.promise or before.promise_before_edits, k, proved=not is_measured)
    screen, shown = Tuner(like(head, weights), request, rows, 0, -1).of_fixed_shapes(runtime)
    if before.score_error is not None:
        shown = replace(shown, note=f"{shown.note} Agreement is with the int8 weights.".strip())
    report = Report.of(Index(weights.in_float32), shown)
    return screen, replace(
        report, plan=screen.plan, proved=False, screen_bytes=nbytes(screen)
    ) if screen else report
