"""Models from a hub or a folder, which a saved encoder names but does not hold."""

from pathlib import Path


def pinned(model: str, revision: str | None) -> tuple[str, str | None]:
    """Return a folder's full path, or a hub id and its commit."""
    require_torch()
    if Path(model).is_dir():
        return str(Path(model).resolve()), None
    from huggingface_hub import hf_hub_download

    config = hf_hub_download(str(model), "config.json", revision=revision)
    return str(model), Path(config).parent.name


def require_torch() -> None:
    try:
        import torch  # noqa: F401
        import transformers  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "A pretrained model needs PyTorch: install manyclass's [torch] extra."
        ) from error
