from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from . import options
from .printing import print_figures


def inspect(
    path: Annotated[Path, Argument(metavar="MODEL_OR_DATA")],
    label: options.Label = None,
    labels_as_typed: options.LabelsAsTyped = False,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model file or a data set."""
    from ..datasets.data import is_data
    from ..format.errors import ForeignFileError
    from ..format.foreign.liblinear import is_liblinear
    from ..model.files import read_verified
    from ..model.model import Model

    try:
        whole = None if is_data(path) else Model.in_file(read_verified(path))
    except ForeignFileError as error:
        if error.is_safetensors or is_liblinear(path):
            raise ValueError(f"{error} Give it to manyclass compress.") from error
        whole = None
    if whole is None:
        return print_figures(_describe_data(path, label, encoding, labels_as_typed), as_json)
    figures: dict[str, Any] = {
        "model": type(whole.classifier).__name__,
        "classes": len(whole.classes),
        "features": whole.n_features,
        "encoder": whole.encoder and repr(whole.encoder),
    }
    fast = whole.compressed
    if whole.acceptance and as_json:
        figures["acceptance"] = whole.acceptance.report.to_dict()
    print_figures(figures | (fast.report.to_dict() if fast and as_json else {}), as_json)
    if fast and not as_json:
        print(fast.report)
    if whole.acceptance and not as_json:
        print(whole.acceptance.report)
    return None


def _describe_data(
    path: Path, label: str | None, encoding: str | None, as_typed: bool
) -> dict[str, Any]:
    from ..datasets.data import read_data
    from ..datasets.dataset import PARTS, Schema
    from ..datasets.spellings import in_one_spelling
    from ..runtime.labels import are_sets

    dataset = read_data(path, label, Schema(encoding=encoding, labels_as_typed=as_typed))
    (dataset,) = in_one_spelling([(path, dataset)], as_typed=as_typed)
    figures: dict[str, Any] = {
        "rows": len(dataset),
        "features": None if dataset.needs_encoding else dataset.X.shape[1],
        "label_column": dataset.schema.label,
    }
    for name in PARTS:
        if part := dataset.part(name):
            figures[f"{name}_rows"] = len(part)
    if dataset.y is not None:
        y = dataset.labelled().require_labels()
        if len(y) < len(dataset):
            figures["unlabelled_rows"] = len(dataset) - len(y)
        labels = chain.from_iterable(y) if are_sets(y) else y.tolist()
        counts = list(Counter(labels).values()) or [0]
        figures |= {"classes": len(counts), "smallest_class": min(counts)}
        figures |= {"largest_class": max(counts)}
    return figures
