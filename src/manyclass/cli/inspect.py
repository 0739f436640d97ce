from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from . import options
from .printing import print_figures


def inspect(
    path: Annotated[Path, Argument(metavar="MODEL_OR_DATA")], as_json: options.Json = False
) -> None:
    """Describe a model file or a data set."""
    from ..persistence.file import ForeignFileError
    from ..readers.data import is_data
    from .models import Predictor

    try:
        predictor = None if is_data(path) else Predictor.load(path)
    except ForeignFileError:
        predictor = None
    if predictor is None:
        return print_figures(_describe_data(path), as_json)
    figures: dict[str, Any] = {
        "model": type(predictor.model).__name__,
        "classes": len(predictor.classes),
        "features": predictor.n_features,
    }
    fast = predictor.compressed
    print_figures(figures | (fast.report.to_dict() if fast and as_json else {}), as_json)
    if fast and not as_json:
        print(fast.report)
    return None


def _describe_data(path: Path) -> dict[str, Any]:
    import numpy as np

    from ..readers.data import read_data

    dataset = read_data(path)
    figures: dict[str, Any] = {"rows": dataset.X.shape[0], "features": dataset.X.shape[1]}
    if dataset.y is not None:
        counts = np.unique(dataset.y, return_counts=True)[1].tolist()
        figures |= {"classes": len(counts), "smallest_class": min(counts)}
        figures |= {"largest_class": max(counts)}
    return figures
