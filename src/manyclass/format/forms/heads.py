"""Heads, their screens and their reports."""

import numpy as np
from numpy import ndarray

from ...heads.appendix import Appendix
from ...heads.compressed import CompressedHead, named, request_of, search_of, weights_of
from ...heads.decoding_plan import AfterHead, DecodingPlan
from ...heads.edited import EditedWeights
from ...heads.linear import LinearHead
from ...heads.narrow import HalfWeights, Int8Weights, NarrowWeights, ScatteredWeights
from ...heads.plan import Plan
from ...heads.questions import LongList, Tail
from ...heads.ranker import names_of
from ...heads.report import ClassMisses, Report
from ...heads.request import Request
from ...heads.screen import Screen
from ...heads.search import Search
from ...heads.sparse import SparseWeights
from ...heads.stages import (
    Balancer,
    Encoder,
    PackedTable,
    Projector,
    RankingScan,
    Refine,
    RoundedProjector,
    Route,
    Scan,
    Stage,
    Table,
    TableProjector,
)
from ...heads.usual import UsualRows
from ...heads.weights import DroppedWeights, Weights
from ...runtime.names import as_names
from .form import Fields, Form, Stored, field

_Number = int | float


def _write_linear(head: LinearHead) -> Fields:
    stored = weights_of(head).tidied()
    is_record = isinstance(stored, DroppedWeights | ScatteredWeights | SparseWeights)
    return Fields(
        weights=stored if is_record else stored.to_array(),
        bias=None if is_record else head.bias,
        classes=head.classes,
        link=head.link,
        temperature=head.temperature,
        feature_names=None if (names := names_of(head)) is None else np.array(names, object),
    )


def _read_linear(stored: Stored) -> LinearHead:
    weights, labels = stored["weights"], stored["classes"]
    if not isinstance(weights, Weights):
        weights = Weights.as_stored(weights, stored["bias"])
    head = LinearHead(weights, None, labels, stored["link"], temperature=stored["temperature"])
    return named(head, as_names(stored.get("feature_names")))


def _write_search(search: Search, report: Report) -> Fields:
    return Fields(
        screen=search.screen and search.screen.tidied(),
        tail_margin=search.tail_margin,
        tail=search.tail,
        long_lists=list(search.long_lists),
        usual=search.usual,
        report=report,
    )


def _read_search(stored: Stored, weights: Weights) -> tuple[Search, Report]:
    screen = field(stored, "screen", Screen | None)
    newer = {"tail": Tail | None, "long_lists": tuple[LongList, ...], "usual": UsualRows | None}
    parts = {name: field(stored, name, holds) for name, holds in newer.items() if name in stored}
    repr(report := field(stored, "report", Report))  # raises if figures that go together do not
    return Search(weights, screen, field(stored, "tail_margin", _Number), **parts), report


def _write_compressed(fast: CompressedHead) -> Fields:
    return Fields(
        head=fast.head, request=request_of(fast), **_write_search(search_of(fast), fast.report)
    )


def _read_compressed(stored: Stored) -> CompressedHead:
    head = field(stored, "head", LinearHead)
    search, report = _read_search(stored, weights_of(head))
    return CompressedHead(head, search.checked(), report, stored.get("request"))


def _write_decoding(plan: DecodingPlan) -> Fields:
    own = {"checksum": plan.checksum, "after": plan.after, "top_k": plan.top_k}
    return Fields(weights=plan.search.weights, **_write_search(plan.search, plan.report), **own)


def _read_decoding(stored: Stored) -> DecodingPlan:
    own = {"checksum": int, "after": AfterHead, "top_k": int | None}
    return DecodingPlan(
        *_read_search(stored, field(stored, "weights", DroppedWeights)),
        **{name: field(stored, name, holds) for name, holds in own.items()},
    )


FORMS = (
    Form("linear_head", LinearHead, _write_linear, _read_linear),
    Form.listing("dropped_weights", DroppedWeights, n_classes=int, n_features=int),
    Form.listing("half_weights", HalfWeights, bits=ndarray, bias=ndarray, kind=str),
    Form.listing(
        "int8_weights",
        Int8Weights,
        codes=ndarray,
        bias=ndarray,
        scale=ndarray,
        gain=ndarray,
        centre=ndarray,
    ),
    Form.listing(
        "sparse_weights",
        SparseWeights,
        starts=ndarray,
        classes=ndarray,
        values=ndarray,
        scales=ndarray | None,
        bias=ndarray,
    ),
    Form.listing(
        "edited_weights",
        EditedWeights,
        base=NarrowWeights,
        added=ndarray,
        places=ndarray,
        bias=ndarray,
    ),
    Form("compressed_head", CompressedHead, _write_compressed, _read_compressed),
    Form("decoding_plan", DecodingPlan, _write_decoding, _read_decoding),
    Form.listing(
        "request",
        Request,
        agreement=_Number | None,
        agreement_at=int,
        rank=int | None,
        shortlist=int | None,
        screen=str | None,
        max_accuracy_loss=_Number | None,
        batch_size=int | None,
        precision=str | None,
    ),
    Form.listing("after_head", AfterHead, scale=_Number, cap=_Number | None, offset=ndarray | None),
    Form.listing("tail", Tail, depth=int, margin=_Number, bucket_weight=_Number),
    Form.listing("long_list", LongList, k=int, margin=_Number, route_margin=_Number | None),
    Form.listing(
        "screen",
        Screen,
        mean_class=ndarray,
        order=ndarray,
        stages=tuple[Stage, ...],
        appendix=Appendix | None,
    ),
    Form.listing("appendix", Appendix, table=Table, order=ndarray),
    Form.listing(
        "usual_rows",
        UsualRows,
        mean=ndarray,
        deviation=ndarray,
        correlation=ndarray | None,
        shrinkage=_Number,
        is_sparse=bool,
        distance=_Number | None,
        gap=_Number | None,
    ),
    Form.listing(
        "route", Route, table=Table, bucket_size=int, margin=_Number, order_margin=_Number | None
    ),
    Form.listing("scan", Scan, encoder=Encoder, table=Table, margin=_Number, shortlist=int | None),
    Form.listing(
        "ranking_scan",
        RankingScan,
        encoder=Encoder,
        table=Table,
        margin=_Number,
        shortlist=int | None,
        limit=int,
    ),
    Form.listing(
        "refine", Refine, encoder=Encoder, table=Table, entries=ndarray | None, margin=_Number
    ),
    Form.listing("int8_table", Table, codes=ndarray, scale=ndarray, offset=ndarray, spread=ndarray),
    Form.listing(
        "packed_table",
        PackedTable,
        codes=ndarray,
        scale=ndarray,
        offset=ndarray,
        spread=ndarray,
        packed=int,
        bits=int,
    ),
    Form.listing(
        "table_projector",
        TableProjector,
        rank=int,
        balancer=Balancer,
        table=Table,
        spread_weights=ndarray,
        balanced_weight=_Number,
    ),
    Form.listing(
        "projector", Projector, rank=int, weights=ndarray, bias=ndarray, spread_weights=ndarray
    ),
    Form.listing(
        "int8_projector", RoundedProjector, rank=int, codes=ndarray, grids=ndarray, bias=ndarray
    ),
    Form.listing("balancer", Balancer, mean=ndarray, gain=ndarray, error_weight=_Number),
    Form.listing(
        "report",
        Report,
        plan=Plan,
        promise=_Number | None,
        agreement_at=int,
        head_bytes=int,
        screen_bytes=int,
        agreement=_Number | None,
        agreement_bound=_Number | None,
        n_rows=int,
        worst_classes=tuple[ClassMisses, ...],
        probability_error=_Number | None,
        speedup=_Number | None,
        row_speedup=_Number | None,
        dot_products=_Number | None,
        note=str,
        max_accuracy_loss=_Number | None,
        accuracy_loss=_Number | None,
        accuracy_loss_bound=_Number | None,
        multiply_adds=_Number | None,
        score_error=_Number | None,
        n_repeats=int,
        promise_before_edits=_Number | None,
    ),
    Form.listing(
        "plan",
        Plan,
        mode=str,
        rank=int | None,
        shortlist=int | None,
        margin=_Number | None,
        route_margin=_Number | None,
        refine=bool,
        ranking=bool,
        bits=int,
    ),
    Form.listing("class_misses", ClassMisses, label=str | _Number, missed=int, rows=int),
)
