"""A saved image model as just the parts that predict.

Its pipeline is made of scikit-learn estimators, and importing those takes longer than all the rest
of labelling a picture.
"""

from typing import Any, NamedTuple

from ..decomposition.compressed import CompressedHead
from .codec import Decoder


class ImageModel(NamedTuple):
    coder: Any
    head: CompressedHead


def decode_image_model(decoder: Decoder, tree: Any) -> ImageModel | None:
    """Return None for anything but SIFT-LLC before a compressed head."""
    match tree:
        case {
            "type": "Pipeline",
            "state": {
                "steps": [
                    {"tuple": [_, {"type": "SiftLlcEncoder", "state": first}]},
                    {"tuple": [_, {"type": "ScoreDecompositionClassifier", "state": last}]},
                ]
            },
        }:
            from ..vision.coder import Coder

            encoder = decoder.decode_state(first, "model.steps.0.1")
            head = decoder.decode_state(last, "model.steps.1.1")["compressed_"]
            if not isinstance(head, CompressedHead):
                raise ValueError("The classifier has no compressed head.")
            coder = Coder(encoder["framing_"], encoder["codebook_"], encoder["pyramid_"])
            return ImageModel(coder, head)
    return None
