"""Weights and screens."""

from dataclasses import replace
from typing import Any

from numpy import ndarray

from ...index.index import Index
from ...index.profile import RowProfile
from ...index.questions import LongList, Tail
from ...index.screen.added_classes import AddedClasses
from ...index.screen.encoders import (
    Balancer,
    FineProjector,
    Projector,
    RoundedProjector,
    SignEncoder,
    TableProjector,
)
from ...index.screen.screen import Screen
from ...index.screen.sieve import Sieve
from ...index.screen.signs import SignCoder
from ...index.screen.stages import (
    Bound,
    KeepRule,
    Margin,
    NearLeaders,
    Refine,
    ResidualSigns,
    Route,
    Scan,
    Stage,
    shortlist_of,
)
from ...index.screen.table import Table
from ...index.weights.base import Weights
from ...index.weights.dense import DroppedWeights
from ...index.weights.edited import EditedWeights
from ...index.weights.hosted import HostedWeights
from ...index.weights.low_precision import HalfWeights, Int8Weights
from ...index.weights.sparse import SparseWeights
from ..errors import ModelFileError
from .form import Fields, Form, Found, arguments, field

_COLUMNS = "codes scale offset spread"
_INT8 = "codes bias scale gain centre"


def write_index(index: Index) -> Fields:
    """All but the weights. These fields stand in the record of whatever holds the index."""
    return Fields(
        screen=index.screen and index.screen.tidied(),
        tail_margin=index.tail_margin,
        tail=index.tail,
        tolerance=index.tolerance,
        long_lists=list(index.long_lists),
        usual=index.profile,
    )


def read_index(found: Found, weights: Weights) -> Index:
    profile = field(found, "usual", RowProfile | None) if "usual" in found else None
    parts = arguments(found, Index, "screen tail_margin tail tolerance long_lists")
    return Index(weights, **parts, profile=profile)


def _write_screen(screen: Screen) -> Fields:
    stages = [screen.sieve, *screen.stages] if screen.sieve else list(screen.stages)
    return Fields(
        mean_class=screen.mean_class,
        order=screen.order,
        stages=stages,
        appendix=screen.added_classes,
        coder=screen.coder,
    )


def _read_screen(found: Found) -> Screen:
    stages: Any = field(found, "stages", tuple[Sieve | Stage, ...])
    by_kind: Any = (
        tuple(stage for stage in stages if isinstance(stage, kind))
        for kind in (Sieve, Route, Scan, ResidualSigns, Refine)
    )
    sieves, routes, (scan,), residuals, refinements = by_kind
    added_classes = field(found, "appendix", AddedClasses | None) if "appendix" in found else None
    mean_class, order = (field(found, name, ndarray) for name in ("mean_class", "order"))
    coder = arguments(found, Screen, "coder").get("coder")
    screen = Screen(mean_class, order, scan, routes, refinements, added_classes, coder, *sieves)
    if residuals:
        raise ValueError("residual signs belong to a screen for a host")
    return screen


def _scan(tag: str, ranks: bool) -> Form:
    def write(scan: Scan) -> Fields:
        rule = {"margin": scan.rule.margin, "shortlist": scan.rule.shortlist}
        rule |= {"limit": scan.rule.limit} if ranks else {}
        rule |= {} if scan.max_spread is None else {"max_spread": scan.max_spread}
        return Fields(encoder=scan.encoder, table=scan.table, **rule)

    def read(found: Found) -> Scan:
        parts = arguments(found, Scan, "encoder table max_spread")
        return Scan(**parts, rule=_keep_rule(found, parts["encoder"], ranks), ranks=ranks)

    return Form(tag, Scan, write, read, lambda scan: scan.ranks == ranks)


def _keep_rule(found: Found, encoder: Any, ranks: bool) -> KeepRule:
    if (size := field(found, "shortlist", int | None)) is not None:
        return shortlist_of(size)
    margin = field(found, "margin", float)
    if ranks:
        return NearLeaders(margin, field(found, "limit", int))
    return Bound() if isinstance(encoder, Balancer) and margin == 1 else Margin(margin)


def _refuse_hosted(_: Found) -> Weights:
    raise ModelFileError(
        "This file is a screen without its head, from --screen-only. Only the C library can search "
        "it, with a host's weights: for Python, compress the head again without that option."
    )


FORMS = (
    replace(
        Form.listing("hosted_weights", HostedWeights, "n_features bias checksums scale"),
        read=_refuse_hosted,
    ),
    Form.listing("dropped_weights", DroppedWeights, "n_classes n_features"),
    Form.listing("half_weights", HalfWeights, "bits bias kind"),
    Form.listing("int8_weights", Int8Weights, _INT8, suits=lambda kept: kept.fractions is None),
    Form.listing("fine_int8_weights", Int8Weights, f"{_INT8} fractions fine_features"),
    Form.listing("sparse_weights", SparseWeights, "starts classes values scales bias"),
    Form.listing("edited_weights", EditedWeights, "base added places bias"),
    Form("screen", Screen, _write_screen, _read_screen),
    _scan("scan", ranks=False),
    _scan("ranking_scan", ranks=True),
    Form.listing(
        "sieve", Sieve, "table norms ends covered limits least_magnitude scout_planes scout_limits"
    ),
    Form.listing("residual_signs", ResidualSigns, "codes scale spread margin rounding_gain"),
    Form.listing("route", Route, "table bucket_size margin order_margin"),
    Form.listing("refine", Refine, "encoder table entries margin"),
    Form.listing("appendix", AddedClasses, "table order", suits=lambda new: not new.encoder),
    Form.listing("rigorous_appendix", AddedClasses, "table order encoder"),
    Form.listing("int8_table", Table, _COLUMNS, suits=lambda table: table.bits == 8),
    Form.listing("sign_table", Table, f"{_COLUMNS} packed bits", suits=lambda t: t.n_signs > 0),
    Form.listing("packed_table", Table, f"{_COLUMNS} packed bits"),
    Form.listing("projector", Projector, "rank weights bias spread_weights"),
    Form.listing("int16_projector", FineProjector, "mean gain codes scale spread_weights errors"),
    Form.listing("int8_projector", RoundedProjector, "rank codes grids bias"),
    Form.listing(
        "table_projector", TableProjector, "rank balancer table spread_weights balanced_weight"
    ),
    Form.listing(
        "sign_encoder",
        SignEncoder,
        "projector n_signs dither sign_step_weight step_weight size_weights",
    ),
    Form.listing("sign_coder", SignCoder, "mean_row to_whole to_turned size_weights floors"),
    Form.listing("balancer", Balancer, "mean gain error_weight"),
    Form.listing("tail", Tail, "depth margin bucket_weight deviation"),
    Form.listing("long_list", LongList, "k margin route_margin"),
    Form.listing(
        "usual_rows", RowProfile, "mean deviation correlation shrinkage is_sparse distance gap"
    ),
)
