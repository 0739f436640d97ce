"""The parts of text encoders that run without scikit-learn."""

from ...text.embeddings import Embedder
from ...text.joined import JoinedCoders
from ...text.vocabulary import Ngrams, Vocabulary
from ..legacy import text as legacy
from .form import Form

_LENGTHS = "words shortest longest"
_PRETRAINED = "source revision batch_size device"

FORMS = (
    Form.listing("vocabulary", Vocabulary, "ngrams hashes idf"),
    Form.listing("whole_word_ngrams", Ngrams, _LENGTHS),
    Form.listing("sentence_transformer", Embedder, _PRETRAINED),
    Form.listing("joined_coders", JoinedCoders, "vocabularies embedders"),
    Form.listing("ngrams", legacy.Ngrams, _LENGTHS),
    Form.listing("sentence_model", legacy.SentenceModel, _PRETRAINED),
)
