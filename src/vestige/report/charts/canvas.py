"""The style that all charts share. Each is one narrow panel, so that it stays legible on a phone.

Matplotlib is imported only to draw, as the terminal builds the same documents and should start quickly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vestige.report.text import shortened, width

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

INK, GREY, PALE = "#1d2733", "#66717e", "#d5dae0"
BLUE, ORANGE, GREEN, RED = "#1f5f99", "#c46a12", "#27734f", "#ad3426"
_WIDTH = 4.6  # inches, like every height
_LEGEND_LINE = 0.2
_LEGEND_LETTERS = 66  # about how many fit across, counting 7 for each entry's symbol


@dataclass(frozen=True)
class Style:
    """How a series is drawn. No two differ in colour alone."""

    colour: str
    marker: str = ""
    line: str = "-"
    hollow: bool = False

    def plot(self, axes: Axes, x: Sequence[float], y: Sequence[float]) -> Artist:
        face = "white" if self.hollow else self.colour
        return axes.plot(x, y, color=self.colour, marker=self.marker, ls=self.line, mfc=face, zorder=3)[0]


PRIMARY = Style(BLUE, "o")
SECONDARY = Style(ORANGE, "s", "-.", hollow=True)
RETRAINED = Style(GREY, "D", "--", hollow=True)
_COLOURS = (BLUE, ORANGE, GREEN, RED, "#7a4fa3", "#1a8a9a", "#8a6d1a")
_MARKERS = "os^vP<>X*ph"


def nth_style(number: int) -> Style:
    rounds, position = divmod(number, len(_MARKERS))
    line = ("-", "-.", ":")[number % 3]
    return Style(_COLOURS[number % len(_COLOURS)], _MARKERS[position], line, hollow=rounds % 2 == 1)


@dataclass(frozen=True)
class Scale:
    """What an axis shows."""

    label: str
    percent: bool = False
    log: bool = False
    limits: tuple[float, float] | None = None

    def apply(self, axes: Axes, axis: Axis) -> None:
        side = "x" if axis is axes.xaxis else "y"
        if self.log:
            axes.set(**{f"{side}scale": "log"})
            axis.set_major_formatter(
                lambda value, _: f"{100 * value:g}%" if self.percent else f"{value:,.7g}"
            )
            axis.set_minor_formatter("")
        elif self.percent:
            axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):zg}%".replace("-", "−"))
        else:
            axis.set_major_formatter("{x:z,g}")
        if self.limits is not None:
            axes.set(**{f"{side}lim": self.limits})
        if side == "x":  # at the right, a long label may run on under the row names
            axes.set_xlabel(self.label, loc="right")
        else:
            axes.set_ylabel(self.label)


def blank(height: float) -> tuple[Figure, Axes]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Above the panel, where it hides no data. The figure grows to hold it."""
    if not entries:
        return
    labels = [shortened(label, 48) for _, label in entries]
    widths = [width(label) + 7 for label in labels]
    columns = len(labels) if sum(widths) <= _LEGEND_LETTERS else max(1, int(_LEGEND_LETTERS / max(widths)))
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE * math.ceil(len(labels) / columns))
    handles = [handle for handle, _ in entries]
    figure.legend(
        handles, labels, loc="outside upper left", ncols=columns, columnspacing=1.2, borderaxespad=0.1
    )
