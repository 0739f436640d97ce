"""The last layer of a safetensors checkpoint: a file, a folder of shards, or a hub model."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import ml_dtypes  # noqa: F401  (teaches NumPy the BF16 type)
from safetensors import SafetensorError, safe_open

from ...heads.linear import LinearHead, head_of_layer
from ...runtime.rows import Array
from .logits import link_of, logit_scale, require_one_head, scaled

_INDEX = "model.safetensors.index.json"
_SINGLE = "model.safetensors"
_INNER = re.compile(r"(^|\.)(layers?\d?|blocks?|h|stages?|features)\.\d+\.")
_HEAD = re.compile(
    r"(^|\.)(lm_head|classifier|fc|heads?|score|embed_out|output|output_projection|proj_out"
    r"|vocab_projector|predictions\.decoder)(\.(\d+|decoder|fc|head|out_proj))?\.weight$"
)
_EMBEDDING = re.compile(
    r"(^|\.)(wte|embed_tokens|tokens_embed|(word_|tok_)?embeddings?|shared)\.weight$"
)
_LANGUAGE_MODEL = re.compile("LMHead|CausalLM|MaskedLM|ConditionalGeneration|PreTraining|MTModel")
_FLOATS = ("F64", "F32", "F16", "BF16")


class Checkpoint:
    """`fetch` gives the path of a file of the checkpoint, or None if there is no such file."""

    def __init__(self, name: str, fetch: Callable[[str], Path | None], entry: str | None) -> None:
        self.name, self._fetch = name, fetch
        self.config = _read_json(config) if (config := fetch("config.json")) else {}
        if entry is None:
            entry = next(filter(fetch, (_SINGLE, _INDEX)), None)
        if entry is None:
            raise ValueError(f"{name} has no {_SINGLE}. Other formats are never unpickled.")
        if entry.endswith(".json"):
            self._shards = _read_json(self._path(entry)).get("weight_map", {})
        else:
            with self._open(entry) as file:
                self._shards = dict.fromkeys(file.keys(), entry)

    @classmethod
    def at(cls, path: Path) -> Self:
        folder, entry = (path, None) if path.is_dir() else (path.parent, path.name)
        if entry is None and len(files := list(folder.glob("*.safetensors"))) == 1:
            entry = None if (folder / _INDEX).exists() else files[0].name
        return cls(
            str(path), lambda name: folder / name if (folder / name).exists() else None, entry
        )

    @classmethod
    def on_hub(cls, model_id: str) -> Self:
        """Only the shards that may hold the head are downloaded."""
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        def fetch(name: str) -> Path | None:
            try:
                return Path(hf_hub_download(model_id, name))
            except errors.GatedRepoError as error:
                raise ValueError(
                    f"{model_id} is gated: accept its terms on its page, and run hf auth login."
                ) from error
            except (errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
                is_offline = isinstance(error, errors.LocalEntryNotFoundError)
                if isinstance(error, errors.RemoteEntryNotFoundError) or (
                    is_offline and isinstance(try_to_load_from_cache(model_id, "config.json"), str)
                ):
                    return None
                raise ValueError(
                    f"{model_id} is neither a file nor a hub model that can be reached "
                    f"({type(error).__name__}). For a private one, run hf auth login."
                ) from error

        return cls(model_id, fetch, None)

    def head(self, tensor: str | None = None) -> tuple[LinearHead, float]:
        """Also return what the stored weights have been multiplied by."""
        if tensor is None:
            require_one_head(self.name, self._shards)
            tensor = self._find_head()
        elif tensor not in self._shards and (tensor := f"{tensor}.weight") not in self._shards:
            raise self._ask(f"has no tensor {tensor.removesuffix('.weight')}", [])
        if not self._is_matrix(tensor):
            raise self._ask(f"has {tensor} with shape {self._shape(tensor)}, not a layer's", [])
        scale = logit_scale(self.config)
        weights = scaled(self._read(tensor).reshape(self._shape(tensor)[:2]), scale)
        if (bias := self._bias(tensor)) is not None:
            bias = scaled(bias, scale)
        link = link_of(self.name, self.config)
        return head_of_layer(weights, bias, self._labels(len(weights)), link), scale

    def _find_head(self) -> str:
        outer = [name for name in self._shards if not _INNER.search(name)]
        heads = [name for name in outer if _HEAD.search(name) and self._is_matrix(name)]
        sizes = (len(self._label_names()), self.config.get("num_classes"), self._vocabulary())
        if len(heads) > 1:
            heads = [name for name in heads if self._shape(name)[0] in sizes] or heads
        if not heads and self._may_be_tied():
            heads = [name for name in outer if _EMBEDDING.search(name)]
            for sign in ("shared.weight", "decoder."):
                heads = [name for name in heads if sign in name] or heads
        if not heads and not self.config and len(matrices := self._matrices()) == 1:
            heads = matrices
        if len(heads) == 1:
            return heads[0]
        raise self._ask(
            "has several tensors that could be its head" if heads else "has no plain head", heads
        )

    def _may_be_tied(self) -> bool:
        """GPT-2's configuration does not say that it is, so only a denial counts."""
        architectures = " ".join(self.config.get("architectures") or ["CausalLM"])
        tied = self.config.get("tie_word_embeddings", True)
        return bool(tied and _LANGUAGE_MODEL.search(architectures))

    def _bias(self, tensor: str) -> Array | None:
        if (sibling := re.sub("weights?$", "bias", tensor)) != tensor and sibling in self._shards:
            return self._read(sibling)
        n_classes = self._shape(tensor)[0]
        if _EMBEDDING.search(tensor) or n_classes == self._vocabulary():
            # A language model keeps its bias apart from the weights, under many names.
            for name in self._shards:
                outer_bias = name.endswith("bias") and not _INNER.search(name)
                if outer_bias and self._shape(name) in ((n_classes,), (1, n_classes)):
                    return self._read(name).ravel()
        return None

    def _vocabulary(self) -> int | None:
        return self.config.get("text_config", self.config).get("vocab_size")

    def _label_names(self) -> list[str]:
        if isinstance(names := self.config.get("label_names"), list):
            return names
        names = self.config.get("id2label") or {}
        return [names.get(str(index), str(index)) for index in range(len(names))]

    def _labels(self, n_classes: int) -> list[str] | None:
        names = self._label_names()
        return names if len(names) == n_classes > 1 else None

    def _ask(self, fault: str, names: list[str]) -> ValueError:
        names = names or self._matrices()
        listing = ", ".join(f"{name} {self._shape(name)}" for name in names[-12:])
        return ValueError(f"{self.name} {fault}. Name one with --tensor or tensor=: {listing}.")

    def _matrices(self) -> list[str]:
        outer = [name for name in self._shards if not _INNER.search(name)]
        return list(filter(self._is_matrix, outer or self._shards))

    def _is_matrix(self, name: str) -> bool:
        shape = self._shape(name)
        return len(shape) >= 2 and shape[2:] in ((), (1, 1))  # or a 1 × 1 convolution

    def _shape(self, name: str) -> tuple[int, ...]:
        with self._open(self._shards[name]) as file:
            return tuple(file.get_slice(name).get_shape())

    def _read(self, name: str) -> Array:
        with self._open(self._shards[name]) as file:
            if (kind := file.get_slice(name).get_dtype()) not in _FLOATS:
                raise ValueError(f"{name} is quantised ({kind}); a head must be floating point.")
            return file.get_tensor(name)

    def _path(self, name: str) -> Path:
        if Path(name).name != name or (path := self._fetch(name)) is None:
            raise ValueError(f"{self.name} lacks its file {name}.")
        return path

    def _open(self, shard: str) -> Any:
        try:
            return safe_open(self._path(shard), "numpy")
        except SafetensorError as error:
            raise ValueError(f"{self._path(shard)} is truncated or damaged: {error}.") from error


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}.") from error
