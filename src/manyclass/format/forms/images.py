"""The part of an image encoder that runs without scikit-learn."""

from ...vision.coder import Coder
from ...vision.framing import Framing
from .form import Form

FORMS = (
    Form.listing("sift_llc_coder", Coder, "framing codebook pyramid"),
    Form.listing("framing", Framing, "crop image_size patch_sizes step"),
)
