"""Transformers from texts to rows of features."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..classifiers.views import text_coder
from ..runtime.caches import memory_of
from ..runtime.rows import Array, Rows, check_count
from ..runtime.services import Stored
from .embeddings import Embedder
from .joined import JoinedCoders
from .strings import as_texts
from .vocabulary import Ngrams, Vocabulary

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class _TextEncoder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that takes texts."""

    coder_: Any  # the part that runs without scikit-learn

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit_transform(self, X: Any, y: Any = None) -> Rows:
        return self.fit(texts := as_texts(X)).transform(texts)


text_coder.register(_TextEncoder, lambda encoder: encoder.coder_)


class NgramEncoder(_TextEncoder):
    """Turns texts into sparse TF-IDF rows over words, word pairs and runs of characters.

    Letter case, punctuation and Unicode's several ways to write a character make no difference.
    A row has unit length, which words and characters share equally. Unseen n-grams are ignored.

    Parameters
    ----------
    word_ngrams : int
        The most words in a run. A text's start and end count as words in a run. 0 is none.
    char_ngrams : (int, int) or None
        The fewest and the most characters in a run. Runs stay within a word and its two spaces.
    min_count : int, optional
        An n-gram is kept if this many of the texts have it. By default every single word is, and
        from 5,000 texts on any other n-gram needs two.
    n_jobs : int, optional
        Threads; -1 is all cores.

    Examples
    --------
    >>> encoder = NgramEncoder().fit(["night nurse", "day nurse"])
    >>> (encoder.transform(["Night-Nurse!"]) != encoder.transform(["night nurse"])).nnz
    0
    """

    def __init__(
        self,
        *,
        word_ngrams: int = 2,
        char_ngrams: tuple[int, int] | None = (3, 5),
        min_count: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.word_ngrams = word_ngrams
        self.char_ngrams = char_ngrams
        self.min_count = min_count
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the n-grams of these texts, and how rare each is."""
        match self.char_ngrams:
            case None:
                lengths = 0, 0
            case (int(shortest), int(longest)) if 1 <= shortest <= longest:
                lengths = shortest, longest
            case other:
                raise ValueError(f"char_ngrams must be a pair such as (3, 5), not {other!r}.")
        ngrams = Ngrams(check_count(self.word_ngrams, "word_ngrams", minimum=0), *lengths)
        min_count = None if self.min_count is None else check_count(self.min_count, "min_count")
        self.coder_ = Vocabulary.of(as_texts(X), ngrams, min_count, self.n_jobs)
        return self

    def transform(self, X: Any) -> Rows:
        """Return a sparse row for each text."""
        check_is_fitted(self)
        return self.coder_.encode(as_texts(X), self.n_jobs).to_scipy()


class EmbeddingEncoder(_TextEncoder):
    """Turns texts into a pretrained sentence model's embeddings. Needs `[torch]`.

    Sentence Transformers runs the model, as its files declare. A text is cut to the tokens that
    the model can take, and its embedding does not depend on the other texts.

    Parameters
    ----------
    model : str
        A hub id or a folder, with safetensors weights. The default is for English, and is small
        enough for a CPU.
    revision : str, optional
        Of a hub model. `fit` pins the commit, and a saved encoder holds only the id and that.
    batch_size : int
    device : str, optional
        By default a GPU if there is one.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        batch_size: int = 64,
        device: str | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.batch_size = batch_size
        self.device = device

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fetch the model. Nothing is learned from X."""
        batch_size = check_count(self.batch_size, "batch_size")
        coder = Embedder.pinning(self.model, self.revision, batch_size, self.device)
        if not memory_of(coder):  # or else this fit has run it already
            coder.fetch()
        self.coder_ = coder
        return self

    def transform(self, X: Any) -> Array:
        """Return a dense row for each text."""
        check_is_fitted(self)
        return self.coder_.encode(as_texts(X))


class JoinedEncoder(Stored, _TextEncoder):
    """What a list of encoders becomes: their rows side by side, with the n-grams first."""

    def __init__(self, encoders: Any = ()) -> None:
        self.encoders = encoders

    def fit(self, X: Any, y: Any = None) -> Self:
        if not self.encoders or not all(
            isinstance(one, NgramEncoder | EmbeddingEncoder) for one in self.encoders
        ):
            raise ValueError(
                "A list of encoders needs NgramEncoders or EmbeddingEncoders, and nothing else."
            )
        coders = [clone(encoder).fit(X).coder_ for encoder in self.encoders]
        by_kind: Any = (
            tuple(c for c in coders if isinstance(c, kind)) for kind in (Vocabulary, Embedder)
        )
        self.coder_ = JoinedCoders(*by_kind)
        return self

    def transform(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self.coder_.encode(as_texts(X))
