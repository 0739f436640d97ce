"""Features from a pretrained CNN or vision transformer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from inspect import signature
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..datasets.images import UnreadableImageError, open_image
from ..runtime.blocks import slices
from ..runtime.pretrained import pinned, refusing_pickles, require_torch
from ..runtime.rows import Array, Rows, check_count
from ..runtime.threads import map_threads
from .batches import sort_out
from .encoder import ImageEncoder

DEFAULT_MODEL = "facebook/dinov2-small"


class BackboneEncoder(ImageEncoder):
    """Turns images into a pretrained model's pooled features, at unit length. Needs `[torch]`.

    Parameters
    ----------
    model : str
        A hub id or a folder, for the `transformers` library, with safetensors weights. The default
        is small enough for a CPU, and was trained for linear classifiers on frozen features.
    revision : str, optional
        Of a hub model. `fit` pins the commit, and a saved encoder holds only the id and that.
        Of an adapter, only its own commit is pinned, and not its base model's.
    batch_size : int
    device : str, optional
        By default a GPU if there is one.
    n_jobs : int, optional
        Threads that read images; -1 is all cores. The model uses PyTorch's own threads.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        batch_size: int = 16,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.batch_size = batch_size
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fetch the model. Nothing is learned from X."""
        check_count(self.batch_size, "batch_size")
        source, revision = pinned(self.model, self.revision)
        if revision is None:
            _load.cache_clear()  # a folder may hold another model by now
        _load(source, revision, self.device)
        self.source_, self.revision_ = source, revision
        return self

    def _coder(self) -> "_Coder":
        batch_size = check_count(self.batch_size, "batch_size")
        return _Coder(self.source_, self.revision_, batch_size, self.device)


@dataclass(frozen=True)
class _Coder:
    """The fitted part of a `BackboneEncoder`: which model to run, and how."""

    source: str
    revision: str | None
    batch_size: int
    device: str | None

    @property
    def identity(self) -> Any:
        return self.source, self.revision

    def encode(self, images: Sequence[Any], n_jobs: int | None) -> tuple[Rows, dict[int, str]]:
        backbone = _load(self.source, self.revision, self.device)

        def prepare(source: Any) -> Any:
            try:
                image = open_image(source, "RGB")
            except UnreadableImageError as error:
                return error
            return backbone.processor(images=[image], return_tensors="pt")

        pixels, faults = sort_out(map_threads(prepare, images, n_jobs))
        rows = [backbone.features(pixels[at]) for at in slices(len(pixels), self.batch_size)]
        return np.concatenate(rows or [np.empty((0, 0), np.float32)]), faults


@dataclass(frozen=True)
class _Backbone:
    """A loaded network, and the processor that prepares its images."""

    processor: Any
    network: Any
    has_pooler: bool

    def features(self, pixels: list[Any]) -> Array:
        import torch

        if len({image["pixel_values"].shape for image in pixels}) > 1:
            return np.concatenate([self.features([image]) for image in pixels])
        taken = signature(self.network.forward).parameters
        inputs = {
            name if name in taken else name.removeprefix("pixel_"): torch.cat(
                [p[name] for p in pixels]
            )
            for name in pixels[0]
        }
        with torch.inference_mode():
            device = self.network.device
            output = self.network(**{n: v.to(device) for n, v in inputs.items() if n in taken})
            if self.has_pooler and getattr(output, "pooler_output", None) is not None:
                pooled = output.pooler_output.flatten(1)
            elif (states := output.last_hidden_state).ndim == 4:
                pooled = states.mean(dim=(2, 3))
            else:
                has_class_token = hasattr(getattr(self.network, "embeddings", None), "cls_token")
                pooled = states[:, 0] if has_class_token else states.mean(dim=1)
            return torch.nn.functional.normalize(pooled.float()).cpu().numpy()


@lru_cache(maxsize=1)
def _load(source: str, revision: str | None, device: str | None) -> _Backbone:
    require_torch()
    import torch
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    try:
        processor = AutoImageProcessor.from_pretrained(
            source, revision=revision, trust_remote_code=False
        )
        network, missing = _network(source, revision)
    except (ImportError, ValueError) as error:
        if not (package := re.search("torchvision|timm", str(error).lower())):
            raise
        raise ImportError(f"{source} needs another package: pip install {package[0]}.") from error
    if getattr(network.config, "mask_ratio", 0):  # as ViT-MAE has, even in evaluation
        network.config.mask_ratio = 0.0
    network = getattr(network, "vision_model", network)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    # A classifier's checkpoint may lack the pooler, which is then random.
    has_pooler = not any("pooler" in name for name in missing)
    backbone = _Backbone(processor, network.to(device).eval(), has_pooler)
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    picture = processor(images=[open_image(noise, "RGB")], return_tensors="pt")
    if np.ptp(backbone.features([picture, picture]), axis=0).max() > 1e-3:
        raise ValueError(f"{source} gives one picture other features each time.")
    return backbone


def _network(source: str, revision: str | None) -> tuple[Any, list[str]]:
    """Return it with the names of the weights that its checkpoint lacks."""
    from transformers import AutoModel, utils

    options: dict[str, Any] = {"use_safetensors": True, "dtype": "float32", "revision": revision}
    missing = []
    if utils.is_peft_available() and (
        adapter := utils.find_adapter_config_file(source, revision=revision)
    ):
        # transformers would look for the adapter's commit in its base, and not say what that lacks.
        options |= {"revision": None, "adapter_kwargs": {"revision": revision}}
        if not Path(source, "config.json").exists():  # or else the folder is its own base
            base = json.loads(Path(adapter).read_bytes())["base_model_name_or_path"]
            missing = _network(base, None)[1]
    with refusing_pickles(source):
        network, loaded = AutoModel.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True, **options
        )
    return network, [*missing, *loaded["missing_keys"]]
