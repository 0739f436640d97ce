"""Which of a table's columns are its features, and which is its label."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..runtime.labels import are_sets
from ..runtime.rows import Array
from .dataset import NO_LABEL, Schema
from .text import listing, quoted

LABEL_NAMES = ("label", "labels", "class", "target", "category")
_ROW_NUMBERS = re.compile(r"|id|index|unnamed: 0|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|no|num|number|row))$|[a-z]I[dD]$")
_CODE_NAME = re.compile(r"(?i:(^|[\W_])codes?)$|[a-z]Codes?$")
_FEW_COLUMNS = 5  # more are measurements, some of which may well go with the class
_TELLING_ROWS = 20  # fewer may all differ by chance


def folded(name: str) -> str:
    """Names match whatever their case, and whatever stands between their words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def shared_names(headers: Iterable[tuple[str, ...]]) -> dict[str, str]:
    """Return each name's first spelling. Case counts only where it tells a header's names apart."""
    headers = dict.fromkeys(headers)
    counts = (Counter(map(str.lower, names)) for names in headers)
    twins = {name for count in counts for name in count if count[name] > 1}
    first: dict[str, str] = {}
    return {
        name: name if name.lower() in twins else first.setdefault(name.lower(), name)
        for names in headers
        for name in names
    }


@dataclass(frozen=True)
class Columns:
    """In a table without a header, the names are the columns' numbers from 1."""

    source: str
    names: list[str]
    numeric: list[bool]
    samples: Sequence[Sequence[str]]  # each column's first cells
    has_header: bool
    index: Sequence[str] = ()  # what the file itself calls its index
    header_is_a_guess: bool = False

    def choose(
        self, schema: Schema, labelled: bool
    ) -> tuple[list[int], int | None, list[int | None], Schema]:
        """Return where the features or texts, the label and the ids are, and their schema."""
        if schema.picks:
            schema = schema.picks(self.source, self.names, self.samples, schema)
        if self._is_laid_out_otherwise(schema):
            schema = replace(schema, text=None, label=schema.label if labelled else None)
        ids = [*self._listed(schema.ids), *map(self._find, schema.optional_ids)]
        free = set(range(len(self.names))) - {*self._listed(schema.ignored), *ids}
        if inputs := self._texts(schema, labelled, free):
            names = tuple(self.names[at] for at in inputs)
            label = self._label_beside(inputs, replace(schema, features=names), labelled, free)
            found = Schema(text=names)
        else:
            inputs, label = self._features(schema, labelled, free)
            found = Schema(features=self._saved_names(inputs, label))
        label_name = None if label is None else self.names[label]
        found = replace(found, label=label_name, label_separator=schema.label_separator)
        return inputs, label, ids, found

    def check_labels(self, X: Array, y: Array | None, schema: Schema) -> None:
        """Where the label was a guess, all of its values must bear that out."""
        if y is None or schema.label:
            return
        y = y[has_label := y != NO_LABEL]
        is_named = bool(set(LABEL_NAMES) & set(map(folded, self.names)))
        is_open = X.ndim == 2 and X.shape[1] <= _FEW_COLUMNS and not (is_named or schema.features)
        if is_open and self._may_be_coded_texts(X[has_label], y):
            raise ValueError(
                f"{self.source} may hold texts and their codes, or numbers and their classes: "
                f"choose among {self._all} with --label, and with --text for a text.{self._hint}"
            )
        if len(y) < _TELLING_ROWS or are_sets(y):
            return
        counts = Counter(y.tolist())
        if len(counts) > 0.9 * len(y) and not is_named:
            raise self._ask(f"has a column like {quoted(str(y[0]))} that names rows, it seems")
        if not self.has_header and counts[y[0]] == 1 and len(y) > 5 * len(counts):
            message = f"Only the first row has the label {quoted(str(y[0]))}. If that is a header, "
            warnings.warn(message + "give that name to --label.", stacklevel=2)

    def _may_be_coded_texts(self, X: Array, y: Array) -> bool:
        """A column of codes is called so, stands alone, or has one value for several texts."""
        if all(self.numeric) or "y" in map(folded, self.names):
            return False
        named = zip(self.names, self.numeric, strict=True)
        if any(is_numeric and _CODE_NAME.search(name) for name, is_numeric in named):
            return True
        n_texts = len(set(texts := y.tolist()))
        for column in X.T:
            n_codes = len(set(codes := column.tolist()))
            if X.shape[1] == 1 and (n_codes <= n_texts or not (column % 1).any()):
                return True
            n_miscoded = len(set(zip(texts, codes, strict=True))) - n_texts
            if 1 < n_codes < n_texts and n_miscoded < 0.1 * min(len(y) - n_texts, 5 * n_texts):
                return True
        return False

    def _is_laid_out_otherwise(self, schema: Schema) -> bool:
        """A model's numbers for its text mean nothing under a header, nor its names without one."""
        names = () if schema.text_is_chosen or not schema.takes_text else schema.text or ()
        lacking = [name for name in names if self._find(name) is None]
        return bool(lacking) and (not self.has_header or all(map(str.isdecimal, names)))

    def _texts(self, schema: Schema, labelled: bool, free: set[int]) -> list[int]:
        """Unless it is asked for, text is read only where there are no numbers to learn from."""
        if schema.text:
            return self._listed(schema.text)
        if not schema.takes_text and (schema.features or schema.n_features):
            return []
        usable = {at for at in free if not self._names_rows(at) and not self._is_empty(at)}
        if schema.takes_text and not labelled:
            usable -= {at for at in usable if folded(self.names[at]) in LABEL_NAMES}
        elif sum(self.numeric[at] for at in usable) <= 1:  # which may be the label
            usable -= {self._label(schema, labelled, usable)}
        texts = [at for at in sorted(usable) if not self.numeric[at]]
        if not schema.takes_text and (not texts or len(texts) < len(usable)):
            return []
        if len(texts := [at for at in texts if folded(self.names[at]) == "text"] or texts) != 1:
            fault = "does not show which column holds the text"
            raise ValueError(f"{self.source} {fault}: choose among {self._all} with --text.")
        return texts

    def _label_beside(
        self, texts: list[int], schema: Schema, labelled: bool, free: set[int]
    ) -> int | None:
        others = {at for at in free - set(texts) if not self._names_rows(at)}
        if labelled and schema.label is None and len(others) == 1:
            return min(others)
        label = self._label(schema, labelled, others)
        if label in texts:
            raise ValueError(f"{quoted(self.names[label])} is the label and the text too.")
        return label

    def _is_empty(self, at: int) -> bool:
        """As far as the first rows show. Labels may well start later."""
        is_label = folded(self.names[at]) in LABEL_NAMES
        return not is_label and set(map(str.strip, self.samples[at])) == {""}

    def _names_rows(self, at: int) -> bool:
        name, cells = self.names[at], self.samples[at]
        is_an_id = _ID_NAME.search(name) and not self.numeric[at] and len(set(cells)) == len(cells)
        return bool(is_an_id or _ROW_NUMBERS.fullmatch(name.casefold()) or self._numbers_rows(at))

    def _features(
        self, schema: Schema, labelled: bool, free: set[int]
    ) -> tuple[list[int], int | None]:
        if not (features := self._given_features(schema)):
            return self._guess(schema, labelled, free)
        features = [at for at in features if at in free or schema.n_features]
        label = self._label(schema, labelled, free - set(features))
        if label in features:
            raise ValueError(f"{quoted(self.names[label])} is the label and a feature too.")
        return features, label

    def _saved_names(self, features: list[int], label: int | None) -> tuple[str, ...] | None:
        if not features:
            raise ValueError(f"{self.source} has no column of features.")
        names = tuple(self.names[at] for at in features)
        if len(set(names)) < len(names):
            self._find(Counter(names).most_common(1)[0][0])  # which refuses it
        if self.has_header:
            return names
        # Numbers are kept only where the order cannot tell.
        is_chosen = len(features) < len(self.names) - (label is not None)
        return tuple(f"#{name}" for name in names) if is_chosen else None

    def _given_features(self, schema: Schema) -> list[int]:
        wanted = schema.features or ()
        if not schema.n_features:  # from the user, and not from a model
            return self._listed(wanted)
        if is_numbered := bool(wanted) and all(re.fullmatch(r"#\d+", name) for name in wanted):
            wanted = tuple(name[1:] for name in wanted if len(self.names) > len(wanted))
        if is_numbered == self.has_header:
            return []
        if missing := [name for name in wanted if self._find(name) is None]:
            raise ValueError(
                f"{self.source} lacks {len(missing):,} of the model's feature columns, such "
                f"as {quoted(missing[0])}."
            )
        return list(map(self._require, wanted))

    def _guess(
        self, schema: Schema, labelled: bool, free: set[int]
    ) -> tuple[list[int], int | None]:
        usable = {at for at in free if not _ROW_NUMBERS.fullmatch(self.names[at].casefold())}
        all_features = len(usable) == schema.n_features and not labelled
        label = None if all_features else self._label(schema, labelled, usable)
        if label is None and self.has_header and schema.label in self.names:
            label = self.names.index(schema.label)
        filled = [at for at in sorted(usable - {label}) if not self._is_empty(at)]
        features = [at for at in filled if self.numeric[at] or not self.has_header]
        if len(features) != schema.n_features:
            features = [at for at in features if not self._numbers_rows(at)]
        for at in sorted(free - {*features, label}):
            name = quoted(self.names[at]) if self.names[at] else at + 1
            why = "numbers the rows" if self.numeric[at] else "holds no numbers (see --text)"
            why = "starts empty" if self._is_empty(at) else why
            warnings.warn(f"Column {name} {why}, so it is left out.", stacklevel=2)
        return features, label

    def _numbers_rows(self, at: int) -> bool:
        """Whether its values count up, or all differ under a name such as sample_id."""
        cells = [cell.strip() for cell in self.samples[at]]
        if len(cells) < _TELLING_ROWS or not all(map(str.isdecimal, cells)):
            return self.names[at] in self.index
        is_named = self.names[at] in self.index or bool(_ID_NAME.search(self.names[at]))
        counts_up = set(np.diff(np.array(cells, float))) == {1}
        return counts_up or (is_named and len(set(cells)) == len(cells))

    def _label(self, schema: Schema, labelled: bool, among: set[int]) -> int | None:
        if schema.label is not None and (labelled or self._find(schema.label) is not None):
            return self._require(schema.label)
        texts = [at for at in sorted(among) if not self.numeric[at]]
        named = [at for at in sorted(among) if folded(self.names[at]) in LABEL_NAMES]
        # Beside a column named x, a y is a coordinate.
        ys = [at for at in among if folded(self.names[at]) == "y" and self._find("x") is None]
        if len(found := named or {*ys, *(texts if labelled or not schema.features else ())}) == 1:
            return min(found)
        if labelled:
            raise self._ask("does not show which column holds the labels")
        return texts[0] if len(texts) == 1 and not self.has_header else None

    def _listed(self, items: Sequence[str]) -> list[int]:
        """An item that is no column's name may be several, with commas between."""
        names = ([item] if self._find(item) is not None else item.split(",") for item in items)
        return [self._require(name) for listed in names for name in listed]

    def _require(self, name: str) -> int:
        if (at := self._find(name)) is None:
            raise ValueError(
                f"{self.source} has no column {quoted(name)}; it has {self._all}.{self._hint}"
            )
        return at

    def _find(self, name: str) -> int | None:
        found = self._by_folded_name.get(folded(name), [])
        if len(found := [at for at in found if self.names[at] == name] or found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {quoted(name)}.")
        return found[0] if found else None

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            found.setdefault(folded(name), []).append(at)
        return found

    @property
    def _all(self) -> str:
        return listing(list(map(quoted, self.names)) if self.has_header else self.names)

    @property
    def _hint(self) -> str:
        is_doubtful = self.header_is_a_guess and not any(self.numeric)
        return " If that row is no header, give --text the column's number." * is_doubtful

    def _ask(self, fault: str) -> ValueError:
        return ValueError(
            f"{self.source} {fault}: choose one of {self._all} with --label.{self._hint}"
        )
