"""An `Evaluation` as a page. A list that is cut short says so, and one table has every class."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

from ..runtime.files import replacing
from ..runtime.labels import as_text
from .class_table import SCRIPT, class_table
from .html import document, picture, table

_N_LINES, _N_CHANGES = 25, 10
_MAX_TEXT = 160
_UNKNOWN = " (not in the model)"


def write_page(path: Path, result: Any, title: str, change: Any = None) -> None:
    """`change` is a `Change` that ends in this result."""
    parts = [table([], result.lines(), "figures"), *_plots(result)]
    parts += _changes(change) if change else ()
    parts += [*_worst_classes(result), *_confusions(result), *_all_classes(result)]
    with replacing(path) as file:
        file.write(document(title, parts, SCRIPT).encode(errors="backslashreplace"))


def _plots(result: Any) -> Iterator[str]:
    from .trust_plots import coverage_against_precision, reliability

    yield '<h2>Which answers can be trusted</h2><div class="plots">'
    if result.reliability:
        says = "On the dashed line, labels are right as often as their probability says."
        yield _figure(reliability(result), "Accuracy against probability", says)
    says = "Accept the surest rows first: the more that go through, the fewer are right."
    yield _figure(coverage_against_precision(result), "Precision against coverage", says) + "</div>"


def _figure(figure: Any, name: str, caption: str) -> str:
    return f"<figure>{picture(figure, name)}<figcaption>{caption}</figcaption></figure>"


def _worst_classes(result: Any) -> Iterator[str]:
    missed = [(label, own) for label, own in result.by_class.items() if own.right < own.rows]
    missed = [(label, own) for label, own in missed if result.knows(label)]
    # 9 misses of 10 is worse than 1 of 1.
    missed.sort(key=lambda pair: (pair[1].right - pair[1].rows) / (pair[1].rows + 2))
    yield f"<h2>The worst classes</h2><p>{_shown(len(missed), 'classes that were missed')}</p>"
    rows = (
        [
            _named(result, label),
            own.rows,
            f"{own.recall:.0%}",
            f"{own.precision:.0%}" if own.predicted else "–",
        ]
        for label, own in missed[:_N_LINES]
    )
    yield table(["Class", "Rows", "Recall", "Precision"], rows, "numbers")


def _all_classes(result: Any) -> Iterator[str]:
    def cells(label: Any, own: Any) -> list[Any]:
        name = _cut(result.name_of(label) or "") + _UNKNOWN * (not result.knows(label))
        recall, precision = (
            f"{share:.0%}" if n else "–"
            for share, n in ((own.recall, own.rows), (own.precision, own.predicted))
        )
        return [_cut(as_text(label)), name.strip(), own.rows, recall, precision]

    yield "<h2>Every class</h2><p>Those that a row has or was given. Choose a heading to sort.</p>"
    by_rows = sorted(result.by_class.items(), key=lambda pair: -pair[1].rows)
    yield class_table(["Code", "Name", "Rows", "Recall", "Precision"], starmap(cells, by_rows))


def _confusions(result: Any) -> Iterator[str]:
    yield f"<h2>The commonest confusions</h2><p>{_shown(len(result.confusions), 'pairs')}</p>"
    rows = (
        [_named(result, true), _named(result, predicted), count, _examples(result, examples)]
        for true, predicted, count, examples in result.confusions[:_N_LINES]
    )
    yield table(["True", "Predicted", "Rows", "For example"], rows, "cards")


def _changes(change: Any) -> Iterator[str]:
    old, new, better, worse = change.old, change.new, change.better, change.worse
    yield "<h2>Against the old model</h2>"
    figures = {
        "Accuracy": ("accuracy", "{:.1%}"),
        "Accepted": ("coverage", "{:.1%}"),
        "Right among those": ("precision", "{:.1%}"),
        "Calibration error": ("calibration_error", "{:.3f}"),
    }
    sides = (
        [title, *("–" if value is None else form.format(value) for value in values)]
        for title, (name, form) in figures.items()
        if (values := [getattr(side, name) for side in (old, new)]) != [None, None]
    )
    yield table(["", f"Old: {change.old_name}", f"New: {change.new_name}"], sides, "numbers sides")
    counts = f"{len(better):,} rows got better and {len(worse):,} got worse"
    yield f"<p>In accuracy, {counts}, which is {_by_chance(change.p_value)}.</p>"
    if (p_value := change.coverage_p_value) is not None:
        shares = f"went from {old.coverage:.1%} to {new.coverage:.1%}"
        yield f"<p>The share accepted {shares}, which is {_by_chance(p_value)}.</p>"
    gains = Counter(label for row in better for label in new.truths[row])
    gains.subtract(label for row in worse for label in new.truths[row])
    for title, rows, sign in (("Worse", worse, -1), ("Better", better, 1)):
        labels = sorted((c for c in gains if sign * gains[c] > 0), key=lambda c: -sign * gains[c])
        classes = (
            [
                _named(new, c),
                new.by_class[c].rows,
                *(f"{side.by_class[c].recall:.0%}" for side in (old, new)),
            ]
            for c in labels[:_N_CHANGES]
        )
        yield f"<h3>{title}</h3><p>{_shown(len(labels), 'classes', _N_CHANGES)}</p>"
        yield table(["Class", "Rows", "Recall was", "Now"], classes, "numbers")
        lines = (
            [
                _examples(new, [row]),
                ", ".join(_named(new, label) for label in new.truths[row]),
                *(_named(new, side.best[row, 0]) for side in (old, new)),
            ]
            for row in sorted(rows, key=lambda row: -new.confidence[row])[:_N_CHANGES]
        )
        yield f"<p>{_shown(len(rows), 'rows', _N_CHANGES)}</p>" * bool(len(rows))
        yield table(["Row", "True", "Was", "Now"], lines, "cards")


def _by_chance(p_value: float) -> str:
    verdict = "more than chance would give" if p_value < 0.05 else "within chance"
    return f"{verdict} (p = {p_value:.2g})"


def _shown(n: int, things: str, most: int = _N_LINES) -> str:
    return f"{min(n, most)} of {n:,} {things}." if n else "There are none."


def _named(result: Any, label: Any) -> str:
    name = _isolated(_cut(result.name_of(label) or ""))
    return f"{_cut(as_text(label))} {name}".strip() + _UNKNOWN * (not result.knows(label))


def _examples(result: Any, rows: Iterable[int]) -> str:
    def line(row: int) -> str:
        number = f"row {row if result.places is None else result.places[row]}"
        if result.examples is None:
            return number
        return f"{number}: {_isolated(_cut(str(result.examples[row])))}"

    return "\n".join(map(line, rows))


def _isolated(text: str) -> str:
    """Right-to-left text would otherwise draw the numbers beside it into its own order."""
    return text if text.isascii() else f"\u2068{text}\u2069"


def _cut(text: str) -> str:
    text = " ".join(text[: 4 * _MAX_TEXT].split())
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"
