"""A study's figures as tidy CSV, and as mean ± deviation tables in Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, stdev

from vestige.report.text import printable, with_interval
from vestige.results.study import Group, Metric, Standing, StudyResult

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "–": "--",
    **{special: "\\" + special for special in "&%$#_{}"},
}


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]


def tidy_csv(result: StudyResult) -> str:
    """One figure a row. A failed cell has one row, with the metric "failed"."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["group", "method", "forgotten", "seed", "verdict", "metric", "value"])
    for cell in result.cells:
        where = [cell.group, cell.method, "+".join(cell.forgotten), cell.seed, cell.verdict or "failed"]
        figures = {"failed": 1.0} if cell.verdict is None else cell.figures
        writer.writerows([*where, metric, value] for metric, value in figures.items())
    return buffer.getvalue()


def spread(values: list[float], metric: Metric) -> str:
    """Mean ± sample standard deviation; fractions as percentages."""
    if not values:
        return "–"
    scale, form = {"fraction": (100, ".1f"), "steps": (1, ".1f")}.get(metric.unit, (1, ".2f"))
    centre = format(scale * fmean(values), "z" + form)
    return centre if len(values) == 1 else f"{centre} ± {scale * stdev(values):{form}}"


def verdicts_of(standing: Standing) -> str:
    """The verdict on all SWAP pairs together, or else a count of the cells' verdicts."""
    counts = [f"{count} {verdict}" for verdict, count in sorted(standing.verdicts.items())]
    parts: list[str] = [standing.verdict] if standing.verdict else counts
    return ", ".join(parts + [f"{standing.failed} failed"] * bool(standing.failed))


def grids(result: StudyResult) -> Iterator[Grid]:
    topics = dict.fromkeys(metric.topic for metric in result.metrics.values())
    for group in result.groups:
        yield _ranking(result, group)
        for topic in topics:
            metrics = {name: metric for name, metric in result.metrics.items() if metric.topic == topic}
            header = [name + " (%)" * (metric.unit == "fraction") for name, metric in metrics.items()]
            rows = [
                [
                    method,
                    *(spread(result.values(name, group.name, method), metrics[name]) for name in metrics),
                ]
                for method in (standing.method for standing in group.standings)
            ]
            yield Grid(f"{group.name}: {topic}", ["method", *header], rows)


def _ranking(result: StudyResult, group: Group) -> Grid:
    header = ["method", "rank", f"{result.headline} (95% interval)", "verdict", "tied with"]
    rows = [
        [s.method, str(s.rank or "–"), with_interval(s.headline), verdicts_of(s), ", ".join(s.tied_with)]
        for s in group.standings
    ]
    return Grid(f"{group.name}: ranking", header, rows)


def markdown(result: StudyResult) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |"

    lines = [f"# {escaped(result.name)}", "", "Figures are mean ± standard deviation over a method's cells."]
    for grid in grids(result):
        rule = "|---|" + "--:|" * (len(grid.header) - 1)
        lines += ["", f"## {escaped(grid.title)}", "", line(grid.header), rule, *map(line, grid.rows)]
    lines += ["", "## Metrics", "", "| metric | better | meaning |", "|---|---|---|"]
    lines += [line([name, metric.better, metric.meaning]) for name, metric in result.metrics.items()]
    return "\n".join(lines) + "\n"


def latex(result: StudyResult) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in printable(text))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs} and \usepackage{adjustbox}."]
    for grid in grids(result):
        lines += ["", r"\begin{table}[htp]", r"\centering", rf"\caption{{{escaped(grid.title)}}}"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}", r"\toprule", line(grid.header)]
        lines += [r"\midrule", *map(line, grid.rows), r"\bottomrule", r"\end{tabular}"]
        lines += [r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"
