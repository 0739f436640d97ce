"""Several encoders' rows, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.rows import Array, Rows
from ..runtime.services import Stored
from .embeddings import Embedder
from .vocabulary import Vocabulary


def unit_rows(X: Array) -> Array:
    return (X / np.linalg.norm(X, axis=1, keepdims=True).clip(1e-30)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class JoinedCoders(Stored):
    """The n-grams come first. Each embedding has unit length, so that its products are cosines."""

    vocabularies: tuple[Vocabulary, ...]
    embedders: tuple[Embedder, ...]

    takes_text = True

    def encode(self, texts: Sequence[str], n_jobs: int | None = None) -> Rows:
        import scipy.sparse

        dense = [unit_rows(embedder.encode(texts)) for embedder in self.embedders]
        if not self.vocabularies:
            return np.hstack(dense)
        parts = [coder.encode(texts, n_jobs).to_scipy() for coder in self.vocabularies]
        return scipy.sparse.hstack([*parts, *map(scipy.sparse.csr_array, dense)], format="csr")

    def normalised(self, text: str) -> str:
        return self.vocabularies[0].normalised(text) if self.vocabularies else text.casefold()

    def n_known_tokens(self, texts: Sequence[str], rows: Rows) -> Array:
        """Each text's known n-grams, if any encoder has some."""
        if not self.vocabularies:
            return self.embedders[0].n_known_tokens(texts, rows)
        is_ngram = rows.indices < sum(len(coder.idf) for coder in self.vocabularies)
        return np.diff(np.append(0, is_ngram.cumsum())[rows.indptr])
