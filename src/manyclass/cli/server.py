"""The HTTP interface of one model."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from .. import __version__
from ..runtime.labels import as_text
from .answers import Answer, Question
from .body_limit import MAX_BYTES, BodyLimit
from .encoding import kind_for
from .live import rows_of
from .models import Predictor

MAX_ROWS = 1000
MAX_TOP = 100
_FILTERS = ("allowed", "exclude")

Label = str | bool | int | float
_Flat = Annotated[list[Label], Field(fail_fast=True)]
Labels = _Flat | Annotated[list[_Flat], Field(fail_fast=True)]
_SOME = Field(min_length=1, max_length=MAX_ROWS, fail_fast=True)


class Asked(BaseModel):
    """How many labels each row gets, and from among which."""

    model_config = ConfigDict(strict=True, extra="forbid")

    top: Annotated[int, Field(ge=1, le=MAX_TOP)] | None = Field(
        None, description="Labels a row: by default 1, or from a multi-label model all likely ones."
    )
    allowed: Labels | None = Field(None, description="Only these: for all rows, or for each.")
    exclude: Labels | None = Field(None, description="None of these, given in the same way.")


class Texts(Asked):
    """Texts to label."""

    texts: Annotated[list[str], _SOME]


class Rows(Asked):
    """Rows of numbers to label, each with the model's features in their order."""

    rows: Annotated[list[Annotated[list[float], Field(fail_fast=True)]], _SOME]


class Prediction(BaseModel):
    """One row's best labels, best first."""

    labels: list[Label]
    scores: list[float]
    probabilities: list[float] | None = Field(description="Null if the model has none.")
    names: list[str | None] | None = Field(None, description="Of the labels, from a code list.")
    accepted: bool | None = Field(
        None, description="With a promise on precision: whether the first label can go unread."
    )
    parent: Label | None = Field(None, description="Or else its nearest ancestor that can.")


class Predictions(BaseModel):
    """In the order of the request's rows."""

    predictions: list[Prediction]


class Description(BaseModel):
    """What the model takes and promises, and the server's limits."""

    takes: Literal["texts", "rows"]
    classes: int
    features: int
    feature_names: list[str] | None
    multi_label: bool
    min_precision: float | None
    max_bytes: int = MAX_BYTES
    max_rows: int = MAX_ROWS
    max_top: int = MAX_TOP


class Health(BaseModel):
    """The server is up, and its model is loaded."""

    status: Literal["ok"]


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: str


def application(predictor: Predictor) -> FastAPI:
    # The interactive pages would load scripts from elsewhere.
    app = FastAPI(title="manyclass", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(BodyLimit)
    app.add_exception_handler(RequestValidationError, _explain)
    takes_text, acceptance = kind_for(predictor.encoder) == "text", predictor.acceptance
    body: Any = Texts if takes_text else Rows
    refusals: Any = {status: {"model": Refusal} for status in (400, 413, 422)}

    @app.post("/predict", responses=refusals, response_model_exclude_unset=True)
    def predict(asked: body) -> Predictions:
        """Label texts or rows, as `manyclass predict` does."""
        given: Any = asked
        try:
            return _predictions(predictor, given.texts if takes_text else given.rows, given)
        except ValueError as error:
            raise HTTPException(422, str(error)) from error

    @app.get("/model")
    async def model() -> Description:
        return Description(
            takes="texts" if takes_text else "rows",
            classes=len(predictor.classes),
            features=predictor.n_features,
            feature_names=list(predictor.schema.features or ()) or None,
            multi_label=predictor.is_multi_label,
            min_precision=acceptance.report.min_precision if acceptance else None,
        )

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok")

    return app


def _predictions(predictor: Predictor, given: list[Any], asked: Asked) -> Predictions:
    filters = {name: labels for name in _FILTERS if (labels := getattr(asked, name)) is not None}
    question, rows = Question(predictor, asked.top, filters=filters), rows_of(predictor, given)
    answers, chances = list(question.answers(*rows)), list[Any]([None] * len(given))
    if (replace(predictor, acceptance=None) if filters else predictor).has_probabilities:
        chances = list(map(_aligned, answers, replace(question, probabilities=True).answers(*rows)))
    found = []
    for answer, probabilities in zip(answers, chances, strict=True):
        more: dict[str, Any] = {"labels": list(map(_plain, answer.labels))}
        more["scores"] = [score if math.isfinite(score) else -3.4e38 for score in answer.scores]
        if predictor.names:
            more["names"] = [predictor.names.get(as_text(label)) for label in answer.labels]
        if predictor.acceptance:
            more["accepted"] = answer.accepted
        if answer.parent is not None:
            more["parent"] = _plain(answer.parent)
        found.append(Prediction(probabilities=probabilities, **more))
    return Predictions(predictions=found)


def _aligned(scored: Answer, probable: Answer) -> list[float]:
    """Behind a screen the two searches may end their lists differently."""
    known = dict(zip(probable.labels, probable.scores, strict=True))
    return [known.get(label, min(probable.scores, default=0)) for label in scored.labels]


def _plain(label: Any) -> Label:
    return label if isinstance(label, Label) else as_text(label)


async def _explain(request: Request, error: Any) -> JSONResponse:
    """In words, and without the input, which may be large or no JSON at all."""
    errors = error.errors()[:5]
    if "json" not in request.headers.get("content-type", ""):
        detail = "The body must be JSON, with the header Content-Type: application/json"
    elif errors[0]["type"] == "json_invalid" or errors[0]["loc"] == ("body",):
        detail = "The body must be one whole JSON object"
    else:
        found = ((".".join(map(str, one["loc"][1:])), one["msg"]) for one in errors)
        detail = "; ".join(f"{where:.60}: {what}".removeprefix(": ") for where, what in found)
    return JSONResponse({"detail": f"{detail}.".encode(errors="replace").decode()}, 422)
