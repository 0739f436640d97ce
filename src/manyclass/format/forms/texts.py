"""The parts of text encoders that run without scikit-learn."""

from numpy import ndarray

from ...text.embeddings import Embedder
from ...text.vocabulary import Ngrams, Vocabulary
from ..legacy import text as legacy
from .form import Form

_LENGTHS = {"words": int, "shortest": int, "longest": int}
_PRETRAINED = {"source": str, "revision": str | None, "batch_size": int, "device": str | None}

FORMS = (
    Form.listing("vocabulary", Vocabulary, ngrams=Ngrams, hashes=ndarray, idf=ndarray),
    Form.listing("whole_word_ngrams", Ngrams, **_LENGTHS),
    Form.listing("sentence_transformer", Embedder, **_PRETRAINED),
    Form.listing("ngrams", legacy.Ngrams, **_LENGTHS),
    Form.listing("sentence_model", legacy.SentenceModel, **_PRETRAINED),
)
