"""A whole model, for Python."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..format.file import ModelFile, read, save, save_with_inputs
from ..heads.compressed import for_search, without_head
from ..runtime.inputs import feature_columns, named_columns, text_columns
from ..runtime.rows import Array, check_count, check_rows, require_finite, to_float32
from ..text.strings import as_texts
from .answers import Answers
from .parts import Parts
from .question import Encoded, Question


@dataclass(frozen=True, eq=False, repr=False)
class Model(Parts):
    """All that a model file holds: the columns that it reads, its encoder and classifier, the names
    of its codes, and any promise on precision. It answers as the command line and the server do.

    Make one with :meth:`load` or :meth:`of`. Any number of threads may share it.

    Attributes
    ----------
    classes : its labels
    takes : "features", "text" or "images"

    Examples
    --------
    >>> from manyclass import LinearHead
    >>> model = Model.of(LinearHead([[1, 0], [0, 1]], classes=["east", "north"]))
    >>> answers = model.answer([[2, 0]], top=2)
    >>> print(answers.labels, answers.probabilities.round(2))
    [['east' 'north']] [[0.88 0.12]]
    """

    # What it was read from, unless a part has been replaced since.
    _file: ModelFile | None = field(default=None, init=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str], mmap: bool = False) -> Self:
        """Open whatever :func:`manyclass.save` or a command wrote. `mmap` is as for `load`."""
        return cls.in_file(read(Path(path), mmap), bare_encoder=True)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Return a head or a fitted estimator as a model, as if it had been saved and loaded."""
        if isinstance(fitted, cls):
            return fitted
        return cls.in_file(ModelFile.holding(fitted), bare_encoder=True)

    @classmethod
    def in_file(cls, file: ModelFile, bare_encoder: bool = False) -> Self:
        model = super().in_file(file, bare_encoder)
        object.__setattr__(model, "_file", file if bare_encoder else None)
        return model

    def __repr__(self) -> str:
        return f"<Model: {len(self.classes):,} classes, from {self.takes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        whole = self._file.model() if self._file else self.assembled()
        return restore, (whole, self._inputs)

    def save(self, path: str | os.PathLike[str], *, drop_head: bool = False) -> None:
        """Write it whole. `drop_head` is as for :func:`manyclass.save`."""
        if self._file:
            save(self._file.model(), path, drop_head=drop_head)
            return
        parts = replace(self, classifier=without_head(self.classifier)) if drop_head else self
        save_with_inputs(parts.assembled(), path, self._inputs)

    def answer(
        self,
        data: Any,
        top: int | None = None,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        min_probability: float | None = None,
        probabilities: bool = True,
        n_jobs: int | None = None,
    ) -> Answers:
        """Return each row's best labels, with all that the model can say of them.

        Parameters
        ----------
        data : texts, rows of numbers, image paths, or a data frame
            A data frame's columns are taken by the names that they had in training.
        top : int, optional
            Labels a row: by default one, or from a multi-label model all that are likely.
        allowed, exclude : optional
            Which classes compete, as for a head's `top_k`.
        min_score, min_probability : float, optional
            A label below either is left out.
        probabilities : bool
            False spares working them out.
        n_jobs : int, optional
            Threads; -1 is all cores.
        """
        if min_probability is not None and not (probabilities and self.has_probabilities):
            raise ValueError("min_probability needs probabilities, and there are none.")
        top = top if top is None else check_count(top, "top")
        given = {"allowed": allowed, "exclude": exclude}
        filters = {name: labels for name, labels in given.items() if labels is not None}
        question = Question(self, top, probabilities, min_score, min_probability, n_jobs, filters)
        return question.answers(data if isinstance(data, Encoded) else self._encoded(data, n_jobs))

    def rows_of_lists(self, lists: list[list[float]]) -> Array:
        """Return numbers that came as text, in a request or a line, as a file's would be read."""
        for number, row in enumerate(lists):
            if len(row) != self.n_features:
                which = f"Row {number}" if len(lists) > 1 else "The row"
                raise ValueError(
                    f"{which} has {len(row):,} numbers, but the model expects {self.n_features:,}."
                )
        require_finite(rows := to_float32(np.array(lists, float)), "A row")
        return rows

    def warm_up(self) -> None:
        """So that the first answer does not wait for a sentence model, or find it missing."""
        if self.takes != "images":
            self.answer(["a"] if self.takes == "text" else np.zeros((1, self.n_features), "f"))

    @property
    def _inputs(self) -> dict[str, Any]:
        return self.schema.to_json() | ({"names": self.names} if self.names else {})

    def _encoded(self, data: Any, n_jobs: int | None) -> Encoded:
        if self.takes == "text":
            texts = as_texts(text_columns(data, named_columns(self.schema.text)))
            rows = self.coder.encode(texts, n_jobs)
            return Encoded(
                for_search(self.classifier, rows), self.coder.n_known_tokens(texts, rows), texts
            )
        if self.takes == "images":
            from ..vision.coder import coder_of

            if isinstance(data, str | os.PathLike):
                raise ValueError("Give a list of images. For one, pass [path].")
            rows, faults = coder_of(self.encoder).encode(list(data), n_jobs)
            if faults:
                raise ValueError(next(iter(faults.values())))
            return Encoded(rows)
        rows = feature_columns(data, named_columns(self.schema.features))
        require_finite(rows := check_rows(rows, self.n_features))
        return Encoded(rows)


def restore(whole: Any, inputs: dict[str, Any]) -> Model:
    """Pickles name this function, so it keeps its place and its arguments for good."""
    return Model.in_file(replace(ModelFile.holding(whole), inputs=inputs), bare_encoder=True)
