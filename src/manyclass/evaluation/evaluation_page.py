"""An `Evaluation` as a page. Its tables are cut short, so that it reads alike for any classes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from ..runtime.files import replacing
from ..runtime.labels import as_text
from .html import document, picture, table

_N_LINES = 25
_MAX_TEXT = 160


def write_page(path: Path, result: Any, title: str, change: Any = None) -> None:
    """`change` is a `Change` that ends in this result."""
    parts = [table([], result.lines(), "figures"), *_plots(result)]
    parts += _changes(change) if change else ()
    parts += [*_worst_classes(result), *_confusions(result)]
    with replacing(path) as file:
        file.write(document(title, parts).encode(errors="backslashreplace"))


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


def _confusions(result: Any) -> Iterator[str]:
    yield f"<h2>The commonest confusions</h2><p>{_shown(len(result.confusions), 'pairs')}</p>"
    rows = (
        [_named(result, true), _named(result, predicted), count, _examples(result, examples)]
        for true, predicted, count, examples in result.confusions[:_N_LINES]
    )
    yield table(["True", "Predicted", "Rows", "For example"], rows, "cards")


def _changes(change: Any) -> Iterator[str]:
    old, new, better, worse = change.old, change.new, change.better, change.worse
    verdict = "more than chance would give" if change.p_value < 0.05 else "within chance"
    summary = (
        f"Accuracy went from {old.accuracy:.1%} to {new.accuracy:.1%}. {len(better):,} rows got "
        f"better and {len(worse):,} got worse, which is {verdict} (p = {change.p_value:.2g})."
    )
    yield f"<h2>Against the old model</h2><p>{escape(summary)}</p>"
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
            for c in labels[:10]
        )
        yield f"<h3>{title}</h3>" + table(
            ["Class", "Rows", "Recall was", "Now"], classes, "numbers"
        )
        lines = (
            [
                _examples(new, [row]),
                ", ".join(_named(new, label) for label in new.truths[row]),
                *(_named(new, side.best[row, 0]) for side in (old, new)),
            ]
            for row in sorted(rows, key=lambda row: -new.confidence[row])[:10]
        )
        yield table(["Row", "True", "Was", "Now"], lines, "cards")


def _shown(n: int, things: str) -> str:
    return f"{min(n, _N_LINES)} of {n:,} {things}." if n else "There are none."


def _named(result: Any, label: Any) -> str:
    return _cut(f"{as_text(label)} {result.names.get(as_text(label), '')}")


def _examples(result: Any, rows: Iterable[int]) -> str:
    texts = (f"row {row}" if result.examples is None else result.examples[row] for row in rows)
    return "\n".join(_cut(str(text)) for text in texts)


def _cut(text: str) -> str:
    text = " ".join(text[: 4 * _MAX_TEXT].split())
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"
