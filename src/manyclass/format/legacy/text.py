"""Texts as the tags `ngrams` and `sentence_model` read them, which their heads were trained on.

The classes bear the names that their pickles give.
"""

import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from ...text import vocabulary
from ...text.embeddings import Embedder, cap_at_usable_positions
from ...text.words import Translation

# Each mode with its flag, in the order in which several are joined.
_POOLING_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
_CHARACTERS_A_TOKEN = 64  # a text is cut there before it is split


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    is_word = category == "Lo" and unicodedata.east_asian_width(character) == "W"
    if is_word or category[0] == "S" or character == "#":
        return f" {character} "
    if category == "Cf" and character != "\u200b":
        return ""
    return character if category[0] in "LMN" or category in ("Co", "Cn") else " "


_SPACING = Translation(_spaced)


class Ngrams(vocabulary.Ngrams):
    """Folds case and symbols before it looks for words."""

    trusts_intercepts = True  # a saved model keeps its probabilities for a blank text too

    @staticmethod
    def normalised(text: str) -> str:
        return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING)


class SentenceModel(Embedder):
    """Knows of no chat template, residual or shortened embedding, and pads on either side."""

    trusts_intercepts = True  # a saved model keeps its probabilities for a blank text too

    def load(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Normalize, Pooling

        modes, layers = [], []
        for step in self._json("modules.json"):
            match step["type"].rpartition(".")[2]:
                case "Pooling":
                    modes = self._pooling_modes(step["path"])
                case "Dense":
                    layers.append(self._dense(step["path"]))
                case "Normalize":
                    layers.append(Normalize())
        settings = self._json("sentence_bert_config.json")
        transformer = self._transformer(settings.get("max_seq_length"))
        pooling = Pooling(transformer.get_embedding_dimension(), modes or "mean")
        modules = [transformer, pooling, *layers]
        network: Any = SentenceTransformer(modules=modules, device=self.device)

        asked = self._json("config_sentence_transformers.json")
        prompt = (asked.get("prompts") or {}).get(asked.get("default_prompt_name"), "")
        longest, preprocess = transformer.max_seq_length * _CHARACTERS_A_TOKEN, network.preprocess

        def tidied(text: str) -> str:
            text = (prompt + text.strip())[:longest]
            return text.lower() if settings.get("do_lower_case") else text

        network.preprocess = lambda texts, **options: preprocess([*map(tidied, texts)], **options)
        cap_at_usable_positions(transformer)  # which changes only what would overrun them
        return network

    def _transformer(self, longest: int | None) -> Any:
        from sentence_transformers.sentence_transformer.modules import Transformer

        where = {"revision": self.revision, "trust_remote_code": False}
        transformer = Transformer(
            self.source,
            model_kwargs=where | {"use_safetensors": True, "dtype": "float32"},
            processor_kwargs=where | {"model_max_length": longest} if longest else dict(where),
            config_kwargs=dict(where),
            modality_config={"text": {"method": "forward", "method_output_name": (0,)}},
            module_output_name="token_embeddings",
        )
        if transformer.config.is_encoder_decoder and hasattr(transformer.model, "decoder"):
            transformer.model = transformer.model.get_encoder()
        positions = getattr(transformer.config, "max_position_embeddings", 512)
        transformer.max_seq_length = longest or min(transformer.max_seq_length, positions)
        return transformer

    def _pooling_modes(self, folder: str) -> list[Any]:
        config = self._json(f"{folder}/config.json")
        named = np.ravel(config.get("pooling_mode", [])).tolist()
        flagged = [m for m, flag in _POOLING_FLAGS.items() if config.get(f"pooling_mode_{flag}")]
        return [mode for mode in named if mode in _POOLING_FLAGS] + flagged

    def _dense(self, folder: str) -> Any:
        import torch
        from sentence_transformers.sentence_transformer.modules import Dense

        name = self._json(f"{folder}/config.json").get("activation_function", "Tanh")
        parts = Dense.load_torch_weights(self.source, subfolder=folder, revision=self.revision)
        weight, bias = parts["linear.weight"].float(), parts.get("linear.bias")
        return Dense(
            in_features=weight.shape[1],
            out_features=weight.shape[0],
            bias=bias is not None,
            activation_function=getattr(torch.nn, name.rpartition(".")[2])(),
            init_weight=weight,
            init_bias=bias,
        )

    def _json(self, name: str) -> Any:
        from sentence_transformers.util import load_file_path

        path = load_file_path(self.source, name, revision=self.revision)
        return json.loads(Path(path).read_bytes()) if path else {}
