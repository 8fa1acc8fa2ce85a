"""Charts with one named row for each class, attack or method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vestige.report.charts.canvas import BLUE, GREY, INK, PALE, PRIMARY, Scale, Style, add_legend, blank
from vestige.report.text import percent, shortened
from vestige.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Bar:
    label: str
    size: float | None
    """A fraction."""
    is_reference: bool = False


@dataclass(frozen=True)
class Series:
    label: str
    style: Style
    sizes: Sequence[Estimate | None]
    """One for each row, or for each step of a step chart."""


@dataclass(frozen=True)
class Mark:
    """A vertical line to compare with."""

    label: str
    at: float
    line: str = "--"


@dataclass(frozen=True)
class Segment:
    """One part of every row's stack."""

    label: str
    colour: str
    hatch: str


def bar_chart(bars: Sequence[Bar], scale: Scale) -> Figure:
    """A few bars, each under its own sentence. What they are measured against is hatched."""
    figure, axes = blank(0.5 + 0.56 * len(bars))
    for row, bar in enumerate(bars):
        place = axes.get_yaxis_transform()
        axes.text(0, row - 0.27, bar.label, transform=place, size=9.5)
        shown = "not measured" if bar.size is None else percent(bar.size)
        axes.text(1, row - 0.27, shown, transform=place, ha="right", size=9.5, weight="bold")
        axes.axhspan(row - 0.17, row + 0.17, color="#f0f2f5", linewidth=0, zorder=0)
        if bar.size is None:
            continue
        fill, edge, hatch = (PALE, GREY, "////") if bar.is_reference else ("#6fa3d0", BLUE, None)
        axes.barh(row, bar.size, 0.34, color=fill, edgecolor=edge, hatch=hatch, linewidth=0.7)
    axes.set(yticks=[], ylim=(len(bars) - 0.62, -0.58))
    axes.spines["left"].set_visible(False)
    scale.apply(axes, axes.xaxis)
    return figure


def dot_chart(
    names: Sequence[str], series: Sequence[Series], scale: Scale, marks: Sequence[Mark] = ()
) -> Figure:
    """Estimates with their intervals."""
    figure, axes = blank(0.75 + (0.15 + 0.08 * len(series)) * len(names))
    entries: list[tuple[Artist, str]] = []
    for number, each in enumerate(series):
        shift = 0.7 * (number - (len(series) - 1) / 2) / len(series)
        known = [(row + shift, size) for row, size in enumerate(each.sizes) if size is not None]
        for row, size in known:
            if size.low is not None and size.high is not None:
                axes.plot([size.low, size.high], [row, row], color=each.style.colour, linewidth=1.1)
        drawn = replace(each.style, line="").plot(
            axes, [size.value for _, size in known], [row for row, _ in known]
        )
        if known and each.label:
            entries.append((drawn, each.label))
    for mark in marks:
        line = axes.axvline(mark.at, color=INK, linestyle=mark.line, linewidth=0.9)
        entries += [(line, mark.label)] if mark.label else []
    _name_rows(axes, names)
    axes.grid(axis="both")
    axes.locator_params(axis="x", steps=[1, 2, 5, 10])
    scale.apply(axes, axes.xaxis)
    add_legend(figure, entries)
    return figure


def estimates_chart(sizes: Sequence[tuple[str, Estimate]], scale: Scale, marks: Sequence[Mark]) -> Figure:
    names, estimates = zip(*sizes, strict=True)
    return dot_chart(names, [Series("", PRIMARY, estimates)], scale, marks)


def stack_chart(names: Sequence[str], counts: Mapping[Segment, Sequence[int]], label: str) -> Figure:
    """How each row's count divides."""
    figure, axes = blank(0.65 + 0.23 * len(names))
    entries: list[tuple[Artist, str]] = []
    start = np.zeros(len(names))
    for part, sizes in counts.items():
        if any(sizes):
            bars = axes.barh(
                range(len(names)), sizes, 0.62, start, color=part.colour, hatch=part.hatch, edgecolor=INK
            )
            for bar, size in zip(bars, sizes, strict=True):
                bar.set_linewidth(0.5 if size else 0)
            entries.append((bars[int(np.argmax(sizes))], part.label))
            start = start + sizes
    _name_rows(axes, names)
    axes.locator_params(axis="x", nbins=6, integer=True)
    Scale(label, limits=(0, 1.02 * start.max(initial=1))).apply(axes, axes.xaxis)
    add_legend(figure, entries)
    return figure


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [shortened(name) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
