"""The reports' figures."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter, PercentFormatter

from .comparison import Result
from .paper import Curves, Findings

_FAMILIES = {
    "decomposition": ("Score decomposition", "black"),
    "ovo": ("One-vs-one", "tab:red"),
    "tree": ("Label trees", "tab:green"),
    "code": ("Codes and attributes", "tab:purple"),
    "attributes": ("Codes and attributes", "tab:purple"),
}
_FLAT = ("One scorer a class", "tab:blue")


def accuracy_against_speed(results: Sequence[Result]) -> Figure:
    """A point bears its method's number in the table."""
    figure = Figure((9, 4.4), layout="constrained")
    ran: list[Any] = [result for result in results if result.accuracy is not None]
    families = [_FAMILIES.get(result.method.split("-")[0], _FLAT) for result in ran]
    titles = {"speedup": "Measured speed-up, one thread", "s_te": "S_te: classes over dot products"}
    for axes, (speed, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for number, (result, (_, colour)) in enumerate(zip(ran, families, strict=True), 1):
            point = getattr(result, speed), result.accuracy
            axes.plot(*point, "o", color=colour, markersize=14, alpha=0.8)
            axes.text(*point, str(number), color="white", size=9, ha="center", va="center")
        _style(axes, title, "Top-1 accuracy", "%g×")
    keys = [Line2D([], [], marker="o", ls="", color=c, label=n) for n, c in dict(families).items()]
    for axes in figure.axes:
        axes.legend(
            handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False
        )
    return figure


def paper_figures(findings: Findings) -> Figure:
    figure = Figure((13, 3.8), layout="constrained")
    first, second, third = figure.subplots(1, 3)
    accuracy = "Mean per-class accuracy"
    for axes in (first, second):
        axes.axhline(findings.one_vs_all, color="black", linestyle="--", label="one-vs-all")
    _draw(first, findings.by_shortlist, "1. Verification")
    _style(first, "Classes verified, k", accuracy)
    _draw(second, findings.by_rank, "2. Rank and rows a class, without verification")
    _style(second, "Pseudo-classifiers, L", accuracy)
    _draw(third, findings.seconds_by_batch, "3. Wall time, one thread")
    _style(third, "Rows in the batch", "Seconds")
    third.set_yscale("log")
    return figure


def _draw(axes: Any, curves: Curves, title: str) -> None:
    for name, points in curves.items():
        style = ".:" if name.startswith("scores") else ".-"
        axes.plot(*zip(*points, strict=True), style, label=name)
    axes.set_title(title, size=11)
    if curves:
        axes.legend(fontsize=8)


def _style(axes: Any, x_label: str, y_label: str, x_format: str = "%g") -> None:
    axes.set(xlabel=x_label, ylabel=y_label, xscale="log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_formatter(FormatStrFormatter(x_format))
    if is_short := high < 10 * low:  # so few ticks that their labels do not meet
        axes.xaxis.set_minor_locator(LogLocator(subs=(2, 3, 5, 7)))
    axes.xaxis.set_minor_formatter(FormatStrFormatter(x_format) if is_short else NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
