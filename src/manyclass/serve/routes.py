"""The HTTP interface of one model."""

import math
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from .. import __version__
from ..model.model import Model
from ..runtime.labels import as_text
from .body_limit import MAX_BYTES, BodyLimit

MAX_ROWS = 1000
MAX_TOP = 100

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


def application(model: Any) -> FastAPI:
    """Return an ASGI application that serves a `Model`, a head or a fitted estimator.

    It has the routes of ``manyclass serve``, and can be mounted in a larger application.
    """
    if (served := Model.of(model)).takes == "images":
        raise ValueError("The server takes texts or numbers, but this model takes images.")
    served.warm_up()
    # The interactive pages would load scripts from elsewhere.
    app = FastAPI(title="manyclass", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(BodyLimit)
    app.add_exception_handler(RequestValidationError, _explain)
    takes_text, acceptance = served.takes == "text", served.acceptance
    body: Any = Texts if takes_text else Rows
    refusals: Any = {status: {"model": Refusal} for status in (400, 413, 422)}

    @app.post("/predict", responses=refusals, response_model_exclude_unset=True)
    def predict(asked: body) -> Predictions:
        """Label texts or rows, as `manyclass predict` does."""
        given: Any = asked
        try:
            return _predictions(served, given.texts if takes_text else given.rows, given)
        except ValueError as error:
            raise HTTPException(422, str(error)) from error

    @app.get("/model")
    async def description() -> Description:
        return Description(
            takes="texts" if takes_text else "rows",
            classes=len(served.classes),
            features=served.n_features,
            feature_names=list(served.schema.features or ()) or None,
            multi_label=served.is_multi_label,
            min_precision=acceptance.report.min_precision if acceptance else None,
        )

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok")

    return app


def _predictions(model: Model, given: list[Any], asked: Asked) -> Predictions:
    data = given if model.takes == "text" else model.rows_of_lists(given)
    answers = model.answer(data, asked.top, allowed=asked.allowed, exclude=asked.exclude)
    found = []
    for record in answers.records():
        record["labels"] = list(map(_plain, record["labels"]))
        record["scores"] = [s if math.isfinite(s) else -3.4e38 for s in record["scores"]]
        if (parent := record.pop("parents", None)) is not None:
            record["parent"] = _plain(parent)
        found.append(Prediction(probabilities=record.pop("probabilities", None), **record))
    return Predictions(predictions=found)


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
