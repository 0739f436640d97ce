"""A sentence model, run by Sentence Transformers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any, Self

import numpy as np

from ..runtime.blocks import slices
from ..runtime.caches import memory_of
from ..runtime.pretrained import pinned, refusing_pickles, require_torch
from ..runtime.progress import track
from ..runtime.rows import Array
from ..runtime.services import Stored

_POSITION_TABLES = ("position_embeddings", "position_embedding", "embed_positions", "wpe")
_RUNNING = Lock()  # a tokenizer cannot serve two threads


@dataclass(frozen=True)
class Embedder(Stored):
    """The fitted part of an `EmbeddingEncoder`: which model to run, and how."""

    source: str
    revision: str | None
    batch_size: int
    device: str | None

    takes_text = True

    @classmethod
    def pinning(cls, model: str, revision: str | None, batch_size: int, device: str | None) -> Self:
        cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")  # where the library will look
        return cls(*pinned(model, revision, cache), batch_size, device)

    def encode(self, texts: Sequence[str], n_jobs: int | None = None) -> Array:
        known = memory_of(self)
        new = sorted((text for text in dict.fromkeys(texts) if text not in known), key=len)
        for batch in track(slices(len(new), self.batch_size), "Embedding"):  # of like lengths
            known.update(zip(new[batch], self.encode_batch(new[batch]), strict=True))
        return np.array([known[text] for text in texts])

    def n_known_tokens(self, texts: Sequence[str], rows: Array) -> Array:
        """Each text's letters and digits."""
        return np.array([sum(map(str.isalnum, text)) for text in texts])

    def encode_batch(self, texts: list[str]) -> Array:
        # Blank texts may have no tokens, and a network cannot run on none at all.
        batch = texts if any(map(str.strip, texts)) else [*texts, "a"]
        batch = [text.encode(errors="replace").decode() for text in batch]  # half of an emoji
        with _RUNNING:
            rows = _network(self).encode(batch, batch_size=len(batch), show_progress_bar=False)
        return rows[: len(texts)]

    def fetch(self) -> None:
        """Raise now if the model cannot be run."""
        if self.revision is None:
            _network.cache_clear()  # a folder may hold another model by now
        self.encode_batch(["a"])

    def load(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Transformer

        network = SentenceTransformer(
            self.source,
            revision=self.revision,
            device=self.device,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "dtype": "float32"},
        )
        for module in network.modules():
            if isinstance(module, Transformer) and module.tokenizer is not None:
                _pad_on_the_right(module)
                cap_at_usable_positions(module)
                _read_only_text(module)
        return network


@lru_cache(maxsize=4)  # a model may have several
def _network(embedder: Embedder) -> Any:
    require_torch("sentence_transformers")
    with refusing_pickles(embedder.source):
        return embedder.load()


def _pad_on_the_right(transformer: Any) -> None:
    """Padding on the left moves a text's positions, by as much as its batch decides."""
    tokenizer = transformer.tokenizer
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if transformer.transformer_task not in ("text-generation", "any-to-any"):  # which refuse it
        tokenizer.padding_side = "right"
        for settings in transformer.processing_kwargs.values():
            settings.pop("padding_side", None)


def cap_at_usable_positions(transformer: Any) -> None:
    """A model may declare more tokens than it has learned positions for."""
    declared = getattr(transformer.config.get_text_config(), "max_position_embeddings", None)
    for name, table in transformer.model.named_modules():
        size = getattr(table, "num_embeddings", 0)
        if name.endswith(_POSITION_TABLES) and declared and size >= declared:
            first = 0 if table.padding_idx is None else table.padding_idx + 1  # as in RoBERTa
            usable = min(declared, size - first)
            transformer.max_seq_length = min(transformer.max_seq_length, usable)
            for settings in transformer.processing_kwargs.values():
                if settings.get("max_length"):
                    settings["max_length"] = min(settings["max_length"], usable)


def _read_only_text(transformer: Any) -> None:
    """A model that also takes pictures would open a text that looks like the address of one."""
    formatter = transformer.input_formatter
    formatter.supported_modalities = [
        modality for modality in formatter.supported_modalities if modality in ("text", "message")
    ]
