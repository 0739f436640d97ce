"""Save a model to one file, and read it back in whichever format it has."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..confidence.acceptance import Acceptance
from ..heads.base import is_head
from ..heads.compressed import exact_part, linear_part, named, without_head
from ..heads.decoding_plan import DecodingPlan
from ..runtime.files import replacing
from ..runtime.inputs import inputs_of, named_columns, set_inputs
from ..runtime.memory import require_memory
from ..runtime.rows import Array
from . import container, format2
from .errors import NewerFileError, naming
from .forms.form import field
from .legacy import format1
from .records import build, form_of, to_record

FORMAT_VERSION = format2.VERSION
_LARGE_BYTES = 2**28  # from here on, free memory is worth asking for
_READERS: dict[int, Any] = {1: format1.Reader, 2: format2.Reader}


def save(model: Any, path: str | os.PathLike[str], *, drop_head: bool = False) -> None:
    """Save a head, a compressed head, a fitted estimator, or a Pipeline of manyclass estimators.

    The file appears whole or not at all. An older file of that name survives a failure, and
    passes its permissions on. A pipe or a device is written through.

    `drop_head` leaves the exact weights out of a compressed head with ``shortlist=0``. It then
    predicts as before, but has no exact scores and cannot be compressed again.
    """
    if hasattr(model, "answer"):  # a Model, which knows its own parts
        model.save(path, drop_head=drop_head)
        return
    model = without_head(model) if drop_head else model
    save_part(model, Path(path), inputs_of(_holder(_checked(model))))


def save_with_inputs(model: Any, path: str | os.PathLike[str], inputs: dict[str, Any]) -> None:
    """`inputs` says how data files for this model are laid out."""
    save_part(_checked(model), Path(path), inputs)


def _checked(model: Any) -> Any:
    form_of(model)
    if not is_head(model):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    return model


def _holder(model: Any) -> Any:
    """Return the part that keeps a file's `inputs`: the one that a new fit replaces or clears."""
    if "steps" in vars(model):
        return _holder(model.steps[-1][1])
    return _holder(model.estimator_) if "acceptance_" in vars(model) else model


def save_part(part: Any, path: Path, inputs: dict[str, Any] | None = None) -> None:
    metadata, tensors = stored_form(part, inputs)
    with replacing(path) as file:
        container.write(file, metadata, tensors)


def stored_form(
    value: Any, inputs: dict[str, Any] | None = None
) -> tuple[dict[str, str], dict[str, Array]]:
    """Return what a file would hold: its metadata, checksums included, and its tensors."""
    writer = format2.Writer()
    return writer.metadata(to_record(value), inputs or {}), writer.tensors


def load(path: str | os.PathLike[str], mmap: bool | None = None) -> Any:
    """Load what :func:`save` wrote. No code in a file is run.

    Parameters
    ----------
    path : str or path
    mmap : bool, optional
        By default the whole file is read, and its checksums are verified. True maps it, which is
        quicker and lets processes share its memory; but the weights are not verified, and the file
        must not be overwritten in place while it is in use.
    """
    if mmap not in (None, True, False):
        raise ValueError(f"mmap must be None, True or False, not {mmap!r}.")
    return read(Path(path), bool(mmap)).model()


def load_decoding_plan(path: Path) -> DecodingPlan:
    file = read(path)
    if not file.is_decoding_plan:
        raise ValueError(f"{path} is a model, and not a head that save_head wrote.")
    with naming(path):
        return build(file.record)


@dataclass(frozen=True)
class ModelFile:
    """A file's records, from which a caller builds what it needs."""

    path: Path
    version: int
    record: Any
    inputs: dict[str, Any]

    @property
    def is_decoding_plan(self) -> bool:
        return isinstance(self.record, dict) and self.record.get("type") == "decoding_plan"

    @classmethod
    def holding(cls, model: Any) -> "ModelFile":
        """Return what saving this model and reading the file would."""
        inputs = inputs_of(_holder(_checked(model)))
        return cls(Path(type(model).__name__), FORMAT_VERSION, to_record(model), inputs)

    @property
    def code_names(self) -> dict[str, Any]:
        if not isinstance(names := self.inputs.get("names", {}), dict):
            raise ValueError(f"{self.path} is damaged: its codes' names make no sense.")
        return names

    def model(self) -> Any:
        """Return the head or estimator, which keeps the file's `inputs`."""
        model = self.step(self.record, bare=False)
        with naming(self.path):
            features = named_columns(self.inputs.get("features"))
            if linear_part(model):
                model = named(model, features)
            elif linear_part(getattr(model, "estimator_", None)):  # under a promise on precision
                model.estimator = model.estimator_ = named(model.estimator_, features)
            set_inputs(_holder(model), self.inputs)
            if head := exact_part(getattr(model, "estimator_", None) or model):
                set_inputs(head, self.inputs)  # from which edits and compression take them
        return model

    def parts(self) -> tuple[list[Any], Any]:
        """Return the records of a model's steps, and its promise on precision if it has one."""
        with naming(self.path):
            steps, acceptance = _parts(self.record)
            return steps, acceptance and field(
                {"acceptance": build(acceptance)}, "acceptance", Acceptance
            )

    def step(self, record: Any, bare: bool) -> Any:
        """Build a step. `bare` takes just the part that runs, if that needs no scikit-learn."""
        if self.is_decoding_plan:
            raise ValueError(f"{self.path} has no weights: give it to accelerate(model, head=).")
        with naming(self.path):
            fitted = record.get("fitted") or {}
            inner = [fitted[name] for name in ("coder", "compressed", "head") if name in fitted]
            is_enough = inner and record["type"] != "centroid"  # which scales rows and scores
            model = build(inner[0] if bare and is_enough else record)
            if not any(hasattr(model, use) for use in ("top_k", "fit", "encode")):
                raise ValueError("it holds no model")
            if "parameters" in record and not fitted:
                raise ValueError("its estimator is not fitted")
            return model


def _parts(record: Any) -> tuple[list[Any], Any]:
    if record["type"] == "selective_classifier":
        return _parts(record["fitted"]["estimator"])[0], record["fitted"]["acceptance"]
    if record["type"] == "text_classifier":
        return [dict(record["fitted"][name]) for name in ("encoder", "model")], None
    if record["type"] != "pipeline":
        return [record], None
    if not record["steps"]:
        raise ValueError("the pipeline has no steps")
    *first, last = (dict(step["model"]) for step in record["steps"])
    steps, acceptance = _parts(last)
    return first + steps, acceptance


def read(path: Path, mmap: bool = False) -> ModelFile:
    with path.open("rb") as file, naming(path):
        header = container.read_header(file, path)
        description = json.loads(header.metadata["manyclass"])
        if (version := description["format"]) > FORMAT_VERSION:
            raise NewerFileError(f"format {version}")
        if version != 1 or "manyclass.crc32" in header.metadata:
            format2.check_description(header.metadata)
        if not mmap and (n_bytes := os.fstat(file.fileno()).st_size) > _LARGE_BYTES:
            require_memory(n_bytes, f"Reading {path}", "mmap=True maps it instead.")
        reader = _READERS[version](description, container.read_tensors(file, path, header, mmap))
        if not mmap:
            reader.verify()
        return ModelFile(path, version, reader.record(), dict(description["inputs"]))
