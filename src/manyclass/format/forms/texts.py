"""The parts of text encoders that run without scikit-learn."""

from numpy import ndarray

from ...text.ngrams import Ngrams, Vocabulary
from ...text.sentences import SentenceModel
from .form import Form

FORMS = (
    Form.listing("vocabulary", Vocabulary, ngrams=Ngrams, hashes=ndarray, idf=ndarray),
    Form.listing("ngrams", Ngrams, words=int, shortest=int, longest=int),
    Form.listing(
        "sentence_model",
        SentenceModel,
        source=str,
        revision=str | None,
        batch_size=int,
        device=str | None,
    ),
)
