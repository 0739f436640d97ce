"""TF-IDF over runs of words and of characters: all of it that runs without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .. import _native
from ..runtime.caches import WithCaches
from ..runtime.rows import Array, PlainCsr, Rows
from ..runtime.services import Stored
from ..runtime.threads import map_threads
from .strings import in_blocks
from .words import normalised

_MERGED_BLOCKS = 32
_MANY_TEXTS = 5000


@dataclass(frozen=True)
class Ngrams:
    """Runs of up to `words` words, and of `shortest` to `longest` characters within a word."""

    words: int
    shortest: int
    longest: int

    normalised = staticmethod(normalised)

    @property
    def native(self) -> _native.Ngrams:
        return _native.Ngrams(self.words, self.shortest, self.longest)

    def code_points(self, texts: Sequence[str]) -> Array:
        lines = "\n".join([*map(self.normalised, texts), ""])
        return np.frombuffer(lines.encode("utf-32-le"), "<u4")

    def most_in(self, points: Array) -> int:
        return len(points) * (self.words + self.longest - self.shortest + 1)

    def counted(self, texts: Sequence[str], n_jobs: int | None) -> tuple[Array, Array]:
        """Return the sorted hashes, and how many of the texts have each."""
        parts, total = list(in_blocks(texts)), []
        for first in range(0, len(parts), _MERGED_BLOCKS):
            total += map_threads(self._counted, parts[first : first + _MERGED_BLOCKS], n_jobs)
            hashes, counts = map(np.concatenate, zip(*total, strict=True))
            hashes, places = np.unique(hashes, return_inverse=True)
            total = [(hashes, np.bincount(places, counts))]
        return total[0]

    def _counted(self, texts: Sequence[str]) -> tuple[Array, Array]:
        points = self.code_points(texts)
        hashes = np.empty(self.most_in(points), np.uint64)
        return np.unique(hashes[: self.native.distinct(points, hashes)], return_counts=True)


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored, WithCaches):
    """The fitted part of an `NgramEncoder`: its n-grams' sorted hashes, and how rare each is."""

    ngrams: Ngrams
    hashes: Array
    idf: Array

    takes_text = True

    def __post_init__(self) -> None:
        _ = self._native  # which refuses parts that do not fit together

    @classmethod
    def of(
        cls, texts: Sequence[str], ngrams: Ngrams, min_count: int | None, n_jobs: int | None
    ) -> Self:
        hashes, counts = ngrams.counted(texts, n_jobs)
        kept = counts >= (min_count or 1)
        if min_count is None and len(texts) >= _MANY_TEXTS:
            words = Ngrams(1, 0, 0).counted(texts, n_jobs)[0]  # a lone one may name its class
            kept = (counts > 1) | np.isin(hashes, words, assume_unique=True)
        if not kept.any():
            raise ValueError(f"No word or n-gram is in {min_count or 1} or more of the texts.")
        idf = 1 + np.log((1 + len(texts)) / (1 + counts[kept]))
        return cls(ngrams, hashes[kept], idf.astype(np.float32))

    def encode(self, texts: Sequence[str], n_jobs: int | None = None) -> PlainCsr:
        if len(texts) == 1:
            return self._encode(texts)
        return PlainCsr.stacked(map_threads(self._encode, list(in_blocks(texts)), n_jobs))

    def normalised(self, text: str) -> str:
        return self.ngrams.normalised(text)

    def n_known_tokens(self, texts: Sequence[str], rows: Rows) -> Array:
        """Each text's known n-grams."""
        return rows.indptr[1:] - rows.indptr[:-1]

    def _encode(self, texts: Sequence[str]) -> PlainCsr:
        room = self.ngrams.most_in(points := self.ngrams.code_points(texts))
        values, indices = np.empty(room, np.float32), np.empty(room, np.int32)
        self._native.encode(points, values, indices, starts := np.empty(len(texts) + 1, np.int64))
        n = starts[-1]
        return PlainCsr(values[:n].copy(), indices[:n].copy(), starts, (len(texts), len(self.idf)))

    @cached_property
    def _native(self) -> _native.Vocabulary:
        return _native.Vocabulary(self.ngrams.native, self.hashes, self.idf)
