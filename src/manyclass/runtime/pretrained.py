"""Models from a hub or a folder, which a saved encoder names but does not hold."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_LOADING = threading.RLock()


def pinned(model: str, revision: str | None) -> tuple[str, str | None]:
    """Return a folder's full path, or a hub id and its commit."""
    require_torch()
    if Path(model).is_dir():
        return str(Path(model).resolve()), None
    from huggingface_hub import hf_hub_download

    config = hf_hub_download(str(model), "config.json", revision=revision)
    return str(model), Path(config).parent.name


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
