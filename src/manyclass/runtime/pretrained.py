"""Models from a hub or a folder, which a saved encoder names but does not hold."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_LOADING = threading.RLock()
# Whatever can be loaded has one of these at its top: a network, a sentence model or an adapter.
_ENTRY_FILES = ("config.json", "modules.json", "adapter_config.json")


def pinned(model: str, revision: str | None, cache: str | None = None) -> tuple[str, str | None]:
    """Return a folder's full path, or a hub id and its commit."""
    require_torch()
    if Path(model).is_dir():
        return str(Path(model).resolve()), None
    from huggingface_hub import errors, hf_hub_download

    absences = []
    for name in _ENTRY_FILES:
        try:
            path = hf_hub_download(str(model), name, revision=revision, cache_dir=cache)
        except errors.EntryNotFoundError as error:
            absences.append(error)
        else:
            return str(model), Path(path).parent.name
    if isinstance(absences[0], errors.LocalEntryNotFoundError):  # the hub could not be asked
        raise absences[0]
    raise ValueError(f"{model} is not a model: it has none of {', '.join(_ENTRY_FILES)}.")


def require_torch(*others: str) -> None:
    for package in ("torch", "transformers", *others):
        if find_spec(package) is None:
            raise ImportError(
                f"A pretrained model needs {package}: install manyclass's [torch] extra."
            )


@contextmanager
def refusing_pickles(source: str) -> Iterator[None]:
    """Bar `torch.load` in this thread. A model's later steps fall back on it, with no option."""
    import torch

    def guarded(*arguments: Any, **options: Any) -> Any:
        if threading.current_thread() is loader:
            raise ValueError(f"{source} has pickled weights, and only safetensors are read.")
        return load(*arguments, **options)

    with _LOADING:
        loader, load = threading.current_thread(), torch.load
        torch.load = guarded
        try:
            yield
        finally:
            torch.load = load
