"""Heads, with their requests and reports."""

from dataclasses import replace

import numpy as np

from ...confidence.acceptance import Acceptance, PrecisionReport
from ...confidence.known_rows import KnownRows
from ...heads.base import calibration_of, link_of, names_of
from ...heads.certificate import ClassMisses
from ...heads.compressed import CompressedHead, index_of, named, request_of, weights_of
from ...heads.decoding_plan import AfterHead, DecodingPlan
from ...heads.linear import LinearHead, with_link
from ...heads.promise import Request
from ...heads.report import Report
from ...index.links import Calibration, Link
from ...index.plan import Plan
from ...index.two_blocks import TwoBlockWeights
from ...index.weights.base import Weights
from ...index.weights.dense import DroppedWeights, Float32Weights, Float64Weights, dense_weights
from ...index.weights.sparse import SparseWeights
from ...runtime.names import as_names
from ..legacy.requests import implied_request
from .form import Fields, Form, Found, arguments, field
from .indexes import read_index, write_index

_ACCEPTANCE = "labels lineage numbers thresholds temperature rival_share report gives_probabilities"
_REPORT = """plan promise agreement_at head_bytes screen_bytes agreement agreement_bound n_rows
    worst_classes probability_error speedup row_speedup dot_products note max_accuracy_loss
    accuracy_loss accuracy_loss_bound multiply_adds score_error n_repeats promise_before_edits
    proved n_groups probability_speedup list_speedup"""
_REQUEST = """agreement agreement_at rank shortlist screen max_accuracy_loss batch_size precision
    proved"""


def _write_linear(head: LinearHead) -> Fields:
    weights = weights_of(head).tidied()
    is_matrix = isinstance(weights, Float32Weights | Float64Weights)
    return Fields(
        weights=weights.to_array() if is_matrix else weights,
        bias=weights.bias if is_matrix else None,
        classes=head.classes,
        link=link_of(head) if calibration_of(head) else head.link,
        temperature=head.temperature,
        feature_names=None if (names := names_of(head)) is None else np.array(names, object),
    )


def _read_linear(found: Found) -> LinearHead:
    if not isinstance(weights := found["weights"], Weights):
        weights = dense_weights(weights, found["bias"])
    if isinstance(link := found["link"], Link):
        head = with_link(LinearHead(weights, None, found["classes"]), link)
    else:
        head = LinearHead(weights, None, found["classes"], link, temperature=found["temperature"])
    return named(head, as_names(found.get("feature_names")))


def _write_compressed(fast: CompressedHead) -> Fields:
    index = write_index(index_of(fast))
    return Fields(head=fast.head, **index, report=fast.report, request=request_of(fast))


def _read_compressed(found: Found) -> CompressedHead:
    head, report = field(found, "head", LinearHead), field(found, "report", Report)
    repr(report)  # which raises if figures that go together do not
    request = field(found, "request", Request) if "request" in found else implied_request(report)
    index = read_index(found, weights_of(head)).checked()
    if index.plan.mode == "exact" and report.probability_error is None and not index.profile:
        index = replace(index, tail_margin=None)  # with no rows, its estimates were never tried
    return CompressedHead(head, index, request, report)


def _write_two_blocks(weights: TwoBlockWeights) -> Fields:
    dense = weights.dense
    return Fields(
        sparse=weights.sparse, dense=dense.weights.tidied().to_array(), **write_index(dense)
    )


def _read_two_blocks(found: Found) -> TwoBlockWeights:
    matrix = field(found, "dense", np.ndarray)
    dense = read_index(found, dense_weights(matrix, np.zeros(len(matrix), np.float32))).checked()
    return TwoBlockWeights(field(found, "sparse", SparseWeights), dense)


def _write_decoding(plan: DecodingPlan) -> Fields:
    parts = {name: getattr(plan, name) for name in ("report", "checksum", "after", "top_k")}
    return Fields(weights=DroppedWeights(*plan.index.shape), **write_index(plan.index), **parts)


def _read_decoding(found: Found) -> DecodingPlan:
    index = read_index(found, field(found, "weights", DroppedWeights))
    return DecodingPlan(index, **arguments(found, DecodingPlan, "report checksum after top_k"))


FORMS = (
    Form("linear_head", LinearHead, _write_linear, _read_linear),
    Form("compressed_head", CompressedHead, _write_compressed, _read_compressed),
    Form("two_block_weights", TwoBlockWeights, _write_two_blocks, _read_two_blocks),
    Form("decoding_plan", DecodingPlan, _write_decoding, _read_decoding),
    Form.listing("calibrated_link", Link, "name temperature calibration"),
    Form.listing("calibration", Calibration, "intercept of_best of_gap of_root"),
    # A reader that passed over the known rows would accept answers that were not certified.
    Form.listing(
        "acceptance_by_kind",
        Acceptance,
        f"{_ACCEPTANCE} known",
        suits=lambda part: part.known is not None,
    ),
    Form.listing("acceptance", Acceptance, _ACCEPTANCE),
    Form.listing("known_rows", KnownRows, "hashes starts classes votes numbers thresholds"),
    Form.listing(
        "precision_report",
        PrecisionReport,
        "min_precision precision precision_bound coverage n_rows coverage_by_level note",
    ),
    Form.listing("after_head", AfterHead, "scale cap offset"),
    Form.listing("request", Request, _REQUEST),
    Form.listing("report", Report, _REPORT),
    Form.listing(
        "plan", Plan, "mode rank shortlist margin route_margin refine ranking bits sieved"
    ),
    Form.listing("class_misses", ClassMisses, "label missed rows"),
)
