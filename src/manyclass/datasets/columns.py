"""Which of a table's columns are its features, and which is its label."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass

from .dataset import Schema
from .text import quoted

LABEL_NAMES = ("label", "labels", "class", "target", "category")
_ROW_NUMBERS = re.compile(r"|id|index|unnamed: 0|__index_level_\d+__")


def folded(name: str) -> str:
    """Names match whatever their case, and whatever stands between their words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Columns:
    """In a table without a header, the names are the columns' numbers from 1."""

    source: str
    names: list[str]
    numeric: list[bool]
    has_header: bool

    def choose(self, schema: Schema, labelled: bool) -> tuple[list[int], int | None, Schema]:
        """Return the features' positions, the label's, and the schema that they amount to."""
        if self.has_header and schema.features:
            features = self._named(schema.features)
            label = self._label(schema, labelled, set(range(len(self.names))) - set(features))
        else:
            usable = [at for at, name in enumerate(self.names) if not self._numbers_rows(name)]
            all_features = len(usable) == schema.n_features and not labelled
            label = None if all_features else self._label(schema, labelled, set(usable))
            if label is None and schema.label and schema.label in self.names:
                label = self.names.index(schema.label) if self.has_header else None
            usable = [at for at in usable if self.numeric[at] or not self.has_header]
            features = [at for at in usable if at != label]
            for at in sorted(set(range(len(self.names))) - {*usable, label}):
                name = quoted(self.names[at]) if self.names[at] else at + 1
                why = "numbers the rows" if self.numeric[at] else "holds no numbers"
                warnings.warn(f"Column {name} {why}, so it is left out.", stacklevel=2)
        if not features:
            raise ValueError(f"{self.source} has no column of features.")
        names = tuple(self.names[at] for at in features)
        self._require_distinct(names)
        label_name = None if label is None else self.names[label]
        return features, label, Schema(None, names if self.has_header else None, label_name)

    def _numbers_rows(self, name: str) -> bool:
        return bool(_ROW_NUMBERS.fullmatch(name.casefold()))

    def _find(self, name: str) -> int | None:
        found = [at for at, own in enumerate(self.names) if own == name]
        found = found or [at for at, own in enumerate(self.names) if folded(own) == folded(name)]
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {quoted(name)}.")
        return found[0] if found else None

    def _named(self, wanted: tuple[str, ...]) -> list[int]:
        exactly, loosely = _positions(self.names), _positions(list(map(folded, self.names)))
        found = [exactly.get(name, loosely.get(folded(name), -1)) for name in wanted]
        if -1 in found:
            self._find(missing := wanted[found.index(-1)])
            raise ValueError(
                f"{self.source} lacks {found.count(-1):,} of the model's feature columns, such "
                f"as {quoted(missing)}."
            )
        return found

    def _label(self, schema: Schema, labelled: bool, among: set[int]) -> int | None:
        if schema.label is not None:
            if (at := self._find(schema.label)) is not None:
                return at
            if labelled:
                raise ValueError(
                    f"{self.source} has no column {quoted(schema.label)}; it has {self._listing()}."
                )
        texts = [at for at in sorted(among) if not self.numeric[at]]
        # Beside a column of text, or one named x, a y is a coordinate.
        may_be_y = not texts and self._find("x") is None
        usual = [at for at in sorted(among) if folded(self.names[at]) in LABEL_NAMES]
        usual = usual or [at for at in among if may_be_y and folded(self.names[at]) == "y"]
        if len(found := usual or (texts if labelled or not schema.features else [])) == 1:
            return found[0]
        if labelled:
            raise ValueError(
                f"{self.source} does not show which column holds the labels: choose one of "
                f"{self._listing()} with --label."
            )
        return texts[0] if len(texts) == 1 and not self.has_header else None

    def _require_distinct(self, names: tuple[str, ...]) -> None:
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self.source} has {count} columns named {quoted(name)}.")

    def _listing(self) -> str:
        names = list(map(quoted, self.names)) if self.has_header else self.names
        return ", ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])


def _positions(names: list[str]) -> dict[str, int]:
    """Of the names that occur once."""
    counts = Counter(names)
    return {name: at for at, name in enumerate(names) if counts[name] == 1}
