"""An `Evaluation`'s two figures."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter


def reliability(result: Any) -> Figure:
    """A point's area shows its share of the rows."""
    figure, axes = _axes("Probability of the best label", "Right")
    probability, accuracy, rows = np.transpose(result.reliability)
    axes.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    axes.plot(probability, accuracy, color="tab:blue")
    axes.scatter(probability, accuracy, 10 + 400 * rows / rows.sum(), clip_on=False, zorder=3)
    axes.set_ylim(0, 1)
    return figure


def coverage_against_precision(result: Any) -> Figure:
    figure, axes = _axes("Rows accepted (coverage)", "Right among those (precision)")
    axes.plot(
        *np.transpose(result.curve), marker="." if len(result.curve) < 20 else "", clip_on=False
    )
    if result.coverage:
        point = result.coverage, result.precision
        axes.plot(*point, "o", color="tab:red", label="The model's threshold", clip_on=False)
    if promise := result.min_precision:
        axes.axhline(promise, linestyle="--", color="tab:green", linewidth=1, label="The promise")
    if promise or result.coverage:
        axes.legend(loc="lower left", frameon=False)
    lowest = min(promise or 1, *(precision for _, precision in result.curve))
    axes.set_ylim(max(0, lowest - 0.05), 1)
    return figure


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    axes = (figure := Figure((4.6, 3.3), layout="constrained")).subplots()
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    return figure, axes
