"""Charts of one quantity against another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vestige.report.charts.canvas import BLUE, GREY, INK, PALE, Scale, Style, add_legend, blank
from vestige.report.charts.rows import Series
from vestige.results.audit import Histogram
from vestige.results.swap import Curve

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_MARKERS = 8  # on one curve
_DODGE = 0.36  # of the distance between two steps, so that intervals do not hide each other


@dataclass(frozen=True)
class Line:
    label: str
    """Lines with the same label share one entry of the legend."""
    style: Style
    x: Sequence[float]
    y: Sequence[float]


def line_chart(lines: Sequence[Line], x: Scale, y: Scale) -> Figure:
    figure, axes = blank(2.9)
    entries: dict[str, Artist] = {}
    for number, line in enumerate(lines):
        # Markers start at different distances, so that lines which coincide can still be told apart.
        spaced = (0.15 * number / len(lines), 0.15) if len(line.x) > _MOST_MARKERS else None
        drawn = line.style.plot(axes, line.x, line.y)
        drawn.set(markevery=spaced, zorder=3 + len(lines) - number)
        entries.setdefault(line.label, drawn)
    _finish(axes, x, y)
    add_legend(figure, [(drawn, label) for label, drawn in entries.items()])
    return figure


def roc_chart(curves: Mapping[str, tuple[Style, Curve]]) -> Figure:
    """On logarithmic axes, where the few records that an attack is sure of can be seen."""
    rates = [rate for _, curve in curves.values() for rate in curve.fpr if rate > 0]
    least = min([0.01, *rates])
    lines = []
    for name, (style, curve) in curves.items():
        # Zero has no place on these axes: it is drawn just outside them.
        x, y = (np.maximum(values, least / 2).tolist() for values in (curve.fpr, curve.tpr))
        lines.append(Line(name, style, x, y))
    lines.append(Line("guessing", Style(GREY, line="--"), [least / 2, 1], [least / 2, 1]))
    limits = (0.85 * least, 1.15)
    return line_chart(
        lines,
        Scale("Unseen records called members", percent=True, log=True, limits=limits),
        Scale("Forgotten records called members", percent=True, log=True, limits=limits),
    )


def step_chart(steps: Sequence[str], series: Sequence[Series], label: str, y: Scale) -> Figure:
    """Estimates at a few named settings, evenly spaced."""
    figure, axes = blank(2.9)
    entries: list[tuple[Artist, str]] = []
    for number, each in enumerate(series):
        places = np.arange(len(steps)) + _DODGE * (number - (len(series) - 1) / 2) / len(series)
        for place, size in zip(places, each.sizes, strict=True):
            if size is not None and size.low is not None and size.high is not None:
                axes.plot([place, place], [size.low, size.high], color=each.style.colour, lw=0.8, alpha=0.6)
        values = [np.nan if size is None else size.value for size in each.sizes]
        entries.append((each.style.plot(axes, places.tolist(), values), each.label))
    _finish(axes, Scale(label, limits=(-0.5, len(steps) - 0.5)), y)
    axes.set_xticks(range(len(steps)), steps)
    add_legend(figure, entries)
    return figure


def histogram_chart(histogram: Histogram, label: str) -> Figure:
    figure, axes = blank(2.3)
    known = histogram.forgotten_rows is not None
    every = axes.stairs(histogram.rows, histogram.edges, fill=True, color=PALE)
    entries: list[tuple[Artist, str]] = [(every, "all rows")]
    if histogram.forgotten_rows is not None:
        own = axes.stairs(histogram.forgotten_rows, histogram.edges, color=BLUE, hatch="/////", linewidth=1)
        entries.append((own, "forgotten classes' rows"))
    cut = axes.axvline(histogram.threshold, color=INK, linestyle="--", linewidth=1)
    top = 2 * max([5, *histogram.rows])
    _finish(axes, Scale(label), Scale("Rows" if known else "Rows, unlabelled", log=True, limits=(0.6, top)))
    add_legend(figure, [*entries, (cut, "threshold")])
    return figure


def _finish(axes: Axes, x: Scale, y: Scale) -> None:
    axes.grid()
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    x.apply(axes, axes.xaxis)
    y.apply(axes, axes.yaxis)
