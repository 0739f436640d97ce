"""A sentence model, run as its own files declare."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.blocks import slices
from ..runtime.pretrained import require_torch
from ..runtime.progress import track
from ..runtime.rows import Array

# In the order in which several are joined. Each takes states (n, t, d) and a mask (n, t, 1).
_POOLINGS: dict[tuple[str, str], Callable[[Any, Any], Any]] = {
    ("cls", "cls_token"): lambda states, mask: _at(states, mask.argmax(1)),
    ("max", "max_tokens"): lambda states, mask: states.masked_fill(mask == 0, -np.inf).amax(1),
    ("mean", "mean_tokens"): lambda states, mask: (states * mask).sum(1) / mask.sum(1),
    ("mean_sqrt_len_tokens",) * 2: lambda states, mask: (states * mask).sum(1) / mask.sum(1).sqrt(),
    ("weightedmean", "weightedmean_tokens"): lambda states, mask: (
        (states * mask * mask.cumsum(1)).sum(1) / (mask * mask.cumsum(1)).sum(1)
    ),
    ("lasttoken",) * 2: lambda states, mask: _at(states, mask.cumsum(1).argmax(1)),
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")
_LONGEST_TOKEN = 64  # characters: a text is cut there before it is split, as a huge one is slow


@dataclass(frozen=True)
class SentenceModel:
    source: str
    revision: str | None
    batch_size: int
    device: str | None

    takes_text = True

    def encode(self, texts: Sequence[str], n_jobs: int | None = None) -> Array:
        network = load(self.source, self.revision, self.device)
        order = np.argsort(list(map(len, texts)), kind="stable")  # which spares padding
        batches = track(slices(len(texts), self.batch_size), "Encoding")
        rows = np.concatenate([network.rows([texts[at] for at in order[own]]) for own in batches])
        return rows[np.argsort(order)]


@lru_cache(maxsize=1)
def load(source: str, revision: str | None, device: str | None) -> "_Network":
    require_torch()
    return _Network(source, revision, device)


class _Network:
    def __init__(self, source: str, revision: str | None, device: str | None) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer

        self._source, self._revision = source, revision
        where: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        self._tokenizer = AutoTokenizer.from_pretrained(source, **where)
        model = AutoModel.from_pretrained(
            source, use_safetensors=True, dtype=torch.float32, **where
        )
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._model = model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")).eval()

        settings, asked = map(
            self._json, ("sentence_bert_config.json", "config_sentence_transformers.json")
        )
        limit = min(
            self._tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512)
        )
        self._longest, self._lowers = (
            settings.get("max_seq_length") or limit,
            settings.get("do_lower_case"),
        )
        self._prompt = (asked.get("prompts") or {}).get(asked.get("default_prompt_name"), "")
        self._poolings: list[Any] = []
        self._layers: list[Any] = []
        for module in self._json("modules.json"):
            self._add(module["type"].rpartition(".")[2], module["path"])
        if not self._poolings:
            warnings.warn(f"{source} declares no pooling, so tokens are averaged.", stacklevel=2)
            self._poolings = [_POOLINGS["mean", "mean_tokens"]]

    def rows(self, texts: list[str]) -> Array:
        import torch

        texts = [(self._prompt + text.strip())[: self._longest * _LONGEST_TOKEN] for text in texts]
        texts = [text.lower() for text in texts] if self._lowers else texts
        inputs = self._tokenizer(
            texts, padding=True, truncation=True, max_length=self._longest, return_tensors="pt"
        ).to(self._model.device)
        with torch.inference_mode():
            states, mask = self._model(**inputs)[0], inputs["attention_mask"][:, :, None].float()
            rows = torch.cat([pool(states, mask) for pool in self._poolings], 1).cpu().nan_to_num()
            for layer in self._layers:
                rows = layer(rows)
        return rows.numpy()

    def _add(self, kind: str, folder: str) -> None:
        import torch
        from safetensors.torch import load_file

        config = self._json(f"{folder}/config.json") if kind in ("Pooling", "Dense") else {}
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        if kind == "Pooling" and (config.get("include_prompt", True) or not self._prompt):
            named = np.ravel(config.get("pooling_mode", []))
            self._poolings = [
                pool for mode in named for (name, _), pool in _POOLINGS.items() if name == mode
            ]
            self._poolings += [
                pool for (_, flag), pool in _POOLINGS.items() if config.get(f"pooling_mode_{flag}")
            ]
        elif kind == "Normalize":
            self._layers.append(torch.nn.functional.normalize)
        elif (
            kind == "Dense"
            and activation in _ACTIVATIONS
            and (path := self._file(f"{folder}/model.safetensors"))
        ):
            parts = {
                name.removeprefix("linear."): own.float() for name, own in load_file(path).items()
            }
            self._layers += [
                partial(torch.nn.functional.linear, **parts),
                getattr(torch.nn, activation)(),
            ]
        elif kind != "Transformer" or folder:
            raise ValueError(f"{self._source} has a {kind} step that manyclass cannot run.")

    def _json(self, name: str) -> Any:
        return json.loads(Path(path).read_bytes()) if (path := self._file(name)) else {}

    def _file(self, name: str) -> str | None:
        from transformers.utils import cached_file

        return cached_file(
            self._source, name, revision=self._revision, _raise_exceptions_for_missing_entries=False
        )


def _at(states: Any, places: Any) -> Any:
    return states.take_along_dim(places[:, :, None], 1)[:, 0]
