"""The head of a model that a user already has."""

import os
import re
from pathlib import Path
from typing import Any

from ...heads.compressed import exact_part
from ...heads.linear import LinearHead
from ..errors import ForeignFileError
from ..file import load
from .arrays import read_head
from .layers import head_of_torch
from .liblinear import is_liblinear, read_liblinear

_HUB_ID = re.compile(r"\w[\w-]*(/\w[\w.-]*)?")
_FILE_SUFFIXES = (".npz", ".npy", ".safetensors", ".model", ".json", ".txt", ".onnx", ".gguf")
_PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib")


def load_head(source: Any, *, tensor: str | None = None) -> LinearHead:
    """Return the last linear layer of a model, with its bias and labels.

    Parameters
    ----------
    source
        A fitted scikit-learn linear classifier, a ``torch.nn.Linear``, a Hugging Face hub id, or
        the path of a safetensors checkpoint (a file or a folder), an .onnx or .gguf file, a
        LIBLINEAR model, an .npz file (``weights``, ``bias``, ``classes``) or a manyclass model.
        Nothing is ever unpickled.
    tensor : str, optional
        The name of the weights, in a checkpoint where several tensors could be the head. In an ONNX
        graph, it may also name an output.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> load_head(LogisticRegression().fit([[0], [1]], ["low", "high"]))
    <LinearHead: 2 classes, 1 features>
    """
    if isinstance(source, str | os.PathLike):
        source = read_scaled(source, tensor)[0]
    if head := exact_part(source):
        return head
    if hasattr(source, "state_dict"):
        return head_of_torch(source)

    from ...classifiers.linear_models import head_of

    return head_of(source)


def read_scaled(source: str | os.PathLike[str], tensor: str | None) -> tuple[Any, float]:
    """Return a head, or whatever a manyclass file holds, and the logit scale that it includes."""
    from .checkpoints import Checkpoint

    path, suffix = Path(source), Path(source).suffix.lower()
    if isinstance(source, str) and _is_hub_id(source):
        return Checkpoint.on_hub(source).head(tensor)
    if suffix in (".npz", ".npy"):
        return read_head(path, tensor), 1.0
    if suffix == ".onnx":
        from .onnx_graphs import Graph

        return Graph(path).head(tensor).head, 1.0
    if suffix == ".gguf":
        from .gguf_files import read_gguf

        return read_gguf(path, tensor)
    if path.is_dir() or path.name.endswith(".safetensors.index.json"):
        return Checkpoint.at(path).head(tensor)
    if is_liblinear(path):
        return read_liblinear(path), 1.0
    try:
        return load(path), 1.0
    except ForeignFileError as error:
        if error.is_safetensors:
            return Checkpoint.at(path).head(tensor)
        advice = " Files are never unpickled: save it as safetensors." * (suffix in _PICKLES)
        raise ValueError(
            f"{path} is not a manyclass model, a safetensors file or a LIBLINEAR model.{advice}"
        ) from error


def _is_hub_id(name: str) -> bool:
    local = Path(name.partition("/")[0]).exists() or name.endswith(_FILE_SUFFIXES + _PICKLES)
    return bool(_HUB_ID.fullmatch(name)) and not local
