"""From texts and image paths to rows. A cache lets an interrupted run over images go on."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..datasets import arrays
from ..datasets.dataset import Dataset
from ..format.file import load, save, stored_form
from ..heads.compressed import for_search
from ..runtime.blocks import slices
from ..runtime.files import replacing
from ..runtime.notes import logger
from ..runtime.progress import track
from ..runtime.rows import Rows, is_sparse, stack_rows
from .parts import kind_for

SIFT = "sift-llc"
_CACHED_FROM = 32  # images


def fit_encoder(train: Dataset, name: str | None, seed: int, n_jobs: int) -> Any:
    """Return the encoder that --encoder names, or None for rows that need none."""
    if not train.needs_encoding:
        if name is not None:
            raise ValueError(
                "--encoder is for images and text, but this data has features already."
            )
        return None
    if train.kind == "text":
        return text_encoder(name or "ngrams").fit(train.X)
    from ..vision.backbone import BackboneEncoder
    from ..vision.sift_llc import SiftLlcEncoder

    if name is not None and name.lower() not in (SIFT, "sift"):
        return (BackboneEncoder() if name.lower() == "backbone" else BackboneEncoder(name)).fit()
    cached = _cache() / f"{_digest([str(seed), *_stamps(train.X)])}.encoder"
    try:
        return load(cached)
    except (OSError, ValueError):
        logger.info("Learning the codebook...")
        encoder = SiftLlcEncoder(random_state=seed, n_jobs=n_jobs).fit(train.X)
        save(encoder.set_params(n_jobs=None), cached)
        return load(cached)


def text_encoder(name: str) -> Any:
    from ..text.encoders import EmbeddingEncoder, NgramEncoder

    if name.lower() in ("ngrams", "ngram"):
        return NgramEncoder()
    return EmbeddingEncoder() if name.lower() == "embedding" else EmbeddingEncoder(name)


def encoded(dataset: Dataset, encoder: Any, n_jobs: int, model: Any = None) -> Dataset:
    """Return the dataset as rows. If they are only for `model` to search, they may be plainer."""
    if dataset.kind != (wanted := kind_for(encoder)):
        raise ValueError(f"This model takes {wanted}, but the data holds {dataset.kind}.")
    if wanted != "text":
        return dataset if encoder is None else _encoded_images(dataset, encoder, n_jobs)
    coder, texts = getattr(encoder, "coder_", encoder), dataset.X.tolist()
    n_known_tokens = coder.n_known_tokens(texts, X := coder.encode(texts, n_jobs))
    if n_blank := np.count_nonzero(n_known_tokens == 0):
        logger.warning(f"texts that are empty, or have no known word or part of one: {n_blank:,}.")
    return replace(dataset, X=for_search(model, X), n_known_tokens=n_known_tokens)


def _encoded_images(dataset: Dataset, encoder: Any, n_jobs: int) -> Dataset:
    """Those that cannot be read are named and skipped."""
    from ..vision.batches import BLOCK_IMAGES
    from ..vision.coder import coder_of

    coder = coder_of(encoder)
    key, rows, faults = _fingerprint(coder), [], dict[int, str]()
    for block in track(slices(len(dataset), BLOCK_IMAGES), "Encoding"):
        X, block_faults = _encode_block(coder, key, dataset.X[block].tolist(), n_jobs)
        rows += [X] * (X.shape[0] > 0)
        faults |= {block.start + at: fault for at, fault in block_faults.items()}
    if not rows:
        raise ValueError(faults[0] if len(faults) == 1 else f"No image can be read. {faults[0]}")
    for fault in faults.values():
        logger.warning(f"{fault}")
    if faults:
        logger.info(f"Skipped {len(faults):,} of {len(dataset):,} files.")
    readable = dataset.take(np.delete(np.arange(len(dataset)), list(faults)))
    return replace(readable, X=stack_rows(rows))


def _encode_block(
    coder: Any, key: str, paths: list[str], n_jobs: int
) -> tuple[Rows, dict[int, str]]:
    if len(paths) < _CACHED_FROM:
        return coder.encode(paths, n_jobs)
    cached = _cache() / f"{_digest([key, *_stamps(paths)])}.npz"
    try:
        stored = arrays.read_dataset(cached)
    except (OSError, ValueError):
        X, faults = coder.encode(paths, n_jobs)
        _store(X, np.delete(np.arange(len(paths)), list(faults)), cached)
        return X, faults
    # What could not be read is tried again, which also gives the reason.
    unread = np.delete(np.arange(len(paths)), stored.require_labels()).tolist()
    faults = coder.encode([paths[at] for at in unread], n_jobs)[1] if unread else {}
    if len(faults) == len(unread):
        return stored.X, {unread[at]: fault for at, fault in faults.items()}
    cached.unlink()
    return _encode_block(coder, key, paths, n_jobs)


def _store(X: Rows, positions: Any, path: Path) -> None:
    names = ("data", "indices", "indptr", "shape", "format")
    parts: Any = {name: getattr(X, name) for name in names} if is_sparse(X) else {"X": X}
    with replacing(path) as file:
        np.savez(file, y=positions, **parts)


def _cache() -> Path:
    folder = Path(os.environ.get("MANYCLASS_CACHE") or Path.home() / ".cache" / "manyclass")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _fingerprint(coder: Any) -> str:
    metadata, _ = stored_form(coder.identity)  # which has every tensor's checksum
    source = Path(getattr(coder, "source", "\0"))
    files = sorted(source.iterdir()) if source.is_absolute() else []  # a backbone in a folder
    return _digest([*metadata.values(), *_stamps(files)])


def _stamps(paths: Iterable[Any]) -> Iterable[str]:
    for path in map(Path, paths):
        status = path.stat() if path.exists() else None
        yield f"{path.absolute()} {status and (status.st_size, status.st_mtime_ns)}"


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(json.dumps([__version__, *parts]).encode()).hexdigest()[:32]
