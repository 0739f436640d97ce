"""Estimators: their public parameters, and what they have learned."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ...classifiers.base import check_parts
from ...classifiers.centroid import CentroidClassifier
from ...classifiers.codes.attributes import AttributeClassifier
from ...classifiers.codes.output_code import OutputCodeClassifier
from ...classifiers.discriminant import DiscriminantClassifier
from ...classifiers.one_vs_all import OneVsAllClassifier
from ...classifiers.one_vs_one import OneVsOneClassifier
from ...classifiers.score_decomposition import ScoreDecompositionClassifier
from ...classifiers.selective import SelectiveClassifier
from ...classifiers.snapshots import snapshot
from ...classifiers.trees.label_tree import LabelTreeClassifier
from ...classifiers.trees.tree import Tree
from ...classifiers.views import view_of
from ...confidence.acceptance import Acceptance
from ...heads.base import Head, is_head
from ...heads.linear import LinearHead
from ...solvers.class_means import ClassMeans
from ...solvers.data import Statistics
from ...solvers.lda import Metric
from ...solvers.scorers import Scorers
from ...text.classifier import TextClassifier
from ...text.embeddings import Embedder
from ...text.encoders import EmbeddingEncoder, JoinedEncoder, NgramEncoder
from ...text.joined import JoinedCoders
from ...text.vocabulary import Vocabulary
from ...vision.backbone import BackboneEncoder
from ...vision.coder import Coder, coder_of
from ...vision.sift_llc import SiftLlcEncoder
from ..legacy.estimators import RETIRED_FIELDS, upgrade_estimator
from .form import Fields, Form, Found, field

_ATTRIBUTES = {"background": "class_means"}  # where a field's name is older than its attribute's


def _estimator(
    tag: str, kind: type, write: Callable[[Any], Fields], restore: Callable[[Any, Found], None]
) -> Form:
    """`write` and `restore` see to what a fitted estimator has learned."""

    def write_all(model: Any) -> Fields:
        model = snapshot(model)  # another thread may be changing it
        return Fields(
            parameters=_parameters(model), fitted=write(model) if _is_fitted(model) else None
        )

    def read(found: Found) -> Any:
        model = kind()  # so that a parameter newer than the file has its default
        vars(model).update({n: v for n, v in found["parameters"].items() if not hasattr(kind, n)})
        if (fitted := found["fitted"]) is not None:
            restore(model, fitted)
        return model

    return Form(tag, kind, write_all, read)


def _parameters(model: Any) -> Fields:
    """The constructor's arguments, and any attribute that the user has set beside them."""
    parameters = Fields({n: v for n, v in vars(model).items() if "_" not in (n[0], n[-1])})
    if "type" in parameters:
        raise ValueError("An attribute named type cannot be saved: the file's tags have that name.")
    if not isinstance(parameters.get("random_state"), int | np.integer | None):
        parameters["random_state"] = None  # a generator has moved on since the fit
    if type(parameters.get("estimator")) not in (type(None), LinearHead, Pipeline, *_ESTIMATORS):
        check_is_fitted(model)
        # Another library's linear model is kept as its weights.
        parameters["estimator"] = model.head_ if hasattr(model, "compressed_") else None
    return parameters


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _classifier(tag: str, kind: type, *learned: str) -> Form:
    """Each field is stored if the classifier has the attribute of that name and an underscore."""
    names = ("classes", "n_features_in", "feature_names_in", *learned)

    def write(model: Any) -> Fields:
        own = {name: f"{_ATTRIBUTES.get(name, name)}_" for name in names}
        return Fields({name: vars(model)[own[name]] for name in names if own[name] in vars(model)})

    def restore(model: Any, fitted: Found) -> None:
        for name in filter(fitted.__contains__, (*names, *RETIRED_FIELDS)):
            setattr(model, f"{name}_", fitted[name])
        if "compressed" in names:
            model.head_ = model.compressed_.head
        upgrade_estimator(model)
        check_parts(model)

    return _estimator(tag, kind, write, restore)


def _restore_sift_llc(encoder: SiftLlcEncoder, fitted: Found) -> None:
    coder = field(fitted, "coder", Coder)
    encoder.framing_, encoder.codebook_ = coder.framing, coder.codebook
    encoder.pyramid_ = coder.pyramid


def _restore_backbone(encoder: BackboneEncoder, fitted: Found) -> None:
    encoder.source_ = field(fitted, "source", str)
    encoder.revision_ = field(fitted, "revision", str | None)
    coder_of(encoder)  # which checks the parameters


def _text_encoder(tag: str, kind: type, coder: type) -> Form:
    def restore(encoder: Any, fitted: Found) -> None:
        encoder.coder_ = field(fitted, "coder", coder)

    return _estimator(tag, kind, lambda encoder: Fields(coder=encoder.coder_), restore)


def _write_text_classifier(model: TextClassifier) -> Fields:
    weights = (
        {"encoder_weights": model.encoder_weights_} if hasattr(model, "encoder_weights_") else {}
    )
    return Fields(
        encoder=model.encoder_, model=model.model_, label_form=model.label_form_, **weights
    )


def _restore_text_classifier(model: TextClassifier, fitted: Found) -> None:
    model.encoder_ = field(fitted, "encoder", NgramEncoder | EmbeddingEncoder | JoinedEncoder)
    model.model_ = field(fitted, "model", (Head, *_ESTIMATORS))
    model.label_form_ = field(fitted, "label_form", str | None)
    if "encoder_weights" in fitted:
        model.encoder_weights_ = field(fitted, "encoder_weights", np.ndarray)


def _write_selective(model: SelectiveClassifier) -> Fields:
    is_frozen = isinstance(model.estimator, FrozenEstimator) or is_head(model.estimator)
    acceptance = model.acceptance_.for_classes(model.classes_)  # or the file would not load
    return Fields(estimator=model.estimator_, acceptance=acceptance, is_frozen=is_frozen)


def _restore_selective(model: SelectiveClassifier, fitted: Found) -> None:
    model.estimator_ = inner = field(fitted, "estimator", (Head, Pipeline, *_ESTIMATORS))
    model.acceptance_ = field(fitted, "acceptance", Acceptance).for_classes(view_of(inner).classes)
    if field(fitted, "is_frozen", bool):
        model.estimator = inner if is_head(inner) else FrozenEstimator(inner)


def _write_pipeline(pipeline: Pipeline) -> Fields:
    return Fields(steps=[Fields(name=name, model=model) for name, model in pipeline.steps])


def _read_pipeline(found: Found) -> Pipeline:
    kinds = (Pipeline, *_ESTIMATORS)
    steps = [(field(step, "name", str), field(step, "model", kinds)) for step in found["steps"]]
    if not steps:
        raise ValueError("the pipeline has no steps")
    return Pipeline(steps)


# An estimator with non-linear scorers has those in place of a head, and is refused for them.
_TO_GO_ON = ("background", "metric", "edited")
_LINEAR = ("head", "scorers", "n_iter", "statistics", "label_form", "usual_gap", *_TO_GO_ON)
_CODE = ("scorers", "decoder", "decoding_loss")
_ESTIMATOR_FORMS = (
    _classifier("discriminant", DiscriminantClassifier, *_LINEAR),
    _classifier("one_vs_all", OneVsAllClassifier, *_LINEAR),
    _classifier(
        "score_decomposition", ScoreDecompositionClassifier, "compressed", "estimator", *_TO_GO_ON
    ),
    _classifier(
        "centroid",
        CentroidClassifier,
        *("compressed", "sizes", "origin", "radius", "remainders", "n_changes", "uncalibrated"),
    ),
    _classifier("one_vs_one", OneVsOneClassifier, "scorers"),
    _classifier("label_tree", LabelTreeClassifier, "scorers", "tree", "embedding", "calibration"),
    _classifier("output_code", OutputCodeClassifier, *_CODE, "code", "verifiers", "calibration"),
    _classifier("attribute_classifier", AttributeClassifier, *_CODE, "attributes", "calibration"),
    _estimator(
        "sift_llc_encoder",
        SiftLlcEncoder,
        lambda encoder: Fields(coder=coder_of(encoder)),
        _restore_sift_llc,
    ),
    _estimator(
        "backbone_encoder",
        BackboneEncoder,
        lambda encoder: Fields(source=encoder.source_, revision=encoder.revision_),
        _restore_backbone,
    ),
    _text_encoder("ngram_encoder", NgramEncoder, Vocabulary),
    _text_encoder("embedding_encoder", EmbeddingEncoder, Embedder),
    _text_encoder("joined_encoder", JoinedEncoder, JoinedCoders),
    _estimator("text_classifier", TextClassifier, _write_text_classifier, _restore_text_classifier),
    _estimator("selective_classifier", SelectiveClassifier, _write_selective, _restore_selective),
)
_ESTIMATORS = tuple(form.kind for form in _ESTIMATOR_FORMS)

FORMS = (
    *_ESTIMATOR_FORMS,
    Form("pipeline", Pipeline, _write_pipeline, _read_pipeline),
    Form.listing("scorers", Scorers, "weights bias n_iter"),
    Form.listing("tree", Tree, "edge_starts targets temperature"),
    Form.listing("metric", Metric, "centre covariance usual_prior"),
    Form.listing("background", ClassMeans, "means mean_of_class levels"),
    Form.listing("statistics", Statistics, "counts means scatter"),
)
