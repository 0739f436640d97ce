"""The part of an image encoder that runs without scikit-learn."""

from ...heads.compressed import CompressedHead
from ...vision.coder import Coder
from ...vision.framing import Framing
from .form import Form

FORMS = (
    Form.listing(
        "sift_llc_coder", Coder, framing=Framing, codebook=CompressedHead, pyramid=tuple[int, ...]
    ),
    Form.listing(
        "framing", Framing, crop=int, image_size=int, patch_sizes=tuple[int, ...], step=int
    ),
)
