"""A study's figures as tidy CSV, and as mean ± deviation tables in Markdown and LaTeX."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from vestige.report.standings import DAMAGE, rank_rule, ties_of, verdicts_of
from vestige.report.text import printable, with_interval
from vestige.results.study import Group, Metric, StudyResult

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, this and * would be read as part of the line break before it
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "–": "--",
    **{special: "\\" + special for special in "&%$#_{}"},
}
_LATEX_COLUMNS = 6  # of figures; a table with more would be shrunk until it cannot be read


@dataclass(frozen=True)
class PaperTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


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


def grids(result: StudyResult) -> Iterator[PaperTable]:
    for group in result.groups:
        yield _ranking(result, group)
        found = {name for cell in result.cells if cell.group == group.name for name in cell.figures}
        topics: dict[str, dict[str, Metric]] = defaultdict(dict)
        for name, metric in result.metrics.items():
            if name in found:
                topics[metric.topic][name] = metric
        for topic, metrics in topics.items():
            header = [name + " (%)" * (metric.unit == "fraction") for name, metric in metrics.items()]
            rows = [
                [
                    standing.method + " (damaged)" * standing.damaged,
                    *(spread(result.values(n, group.name, standing.method), metrics[n]) for n in metrics),
                ]
                for standing in group.standings
            ]
            yield PaperTable(f"{group.name}: {topic}", ["method", *header], rows)


def _ranking(result: StudyResult, group: Group) -> PaperTable:
    header = ["method", "rank", f"{result.headline} (95% interval)", "verdict", "tied with"]
    rows = [
        [
            s.method,
            str(s.rank or "–") + " (damaged)" * s.damaged,
            with_interval(s.headline, "z.2f"),
            ", ".join(verdicts_of(s)),
            ties_of(s, group),
        ]
        for s in group.standings
    ]
    note = rank_rule(result) + f" {DAMAGE}" * any(standing.damaged for standing in group.standings)
    return PaperTable(f"{group.name}: ranking", header, rows, note)


def markdown(result: StudyResult) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |"

    lines = [f"# {escaped(result.name)}", "", "Figures are mean ± standard deviation over a method's cells."]
    for grid in grids(result):
        rule = "|---|" + "--:|" * (len(grid.header) - 1)
        lines += ["", f"## {escaped(grid.title)}", "", line(grid.header), rule, *map(line, grid.rows)]
        lines += ["", escaped(grid.note)] * bool(grid.note)
    lines += ["", "## Metrics", "", "| metric | better | meaning |", "|---|---|---|"]
    lines += [line([name, metric.better, metric.meaning]) for name, metric in result.metrics.items()]
    return "\n".join(lines) + "\n"


def latex(result: StudyResult) -> str:
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{adjustbox}."]
    for grid in (part for whole in grids(result) for part in _narrow_parts(whole)):
        caption = _latex_text(f"{grid.title}. {grid.note or 'Mean ± standard deviation.'}")
        header = [_latex_heading(name) for name in grid.header]
        rows = [[_latex_text(name), *map(_latex_figure, figures)] for name, *figures in grid.rows]
        head, *body = (" & ".join(cells) + r" \\" for cells in (header, *rows))
        lines += ["", r"\begin{table}[htp]", r"\centering", rf"\caption{{{caption}}}"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _narrow_parts(grid: PaperTable) -> Iterator[PaperTable]:
    for start in range(1, len(grid.header), _LATEX_COLUMNS):
        header, *rows = ([row[0], *row[start : start + _LATEX_COLUMNS]] for row in (grid.header, *grid.rows))
        yield replace(grid, title=grid.title + ", continued" * (start > 1), header=header, rows=rows)


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in printable(text))


def _latex_heading(name: str) -> str:
    text = _latex_text(name)
    return r"\shortstack[r]{" + text.replace("/", r"\\") + "}" if "/" in text else text


def _latex_figure(text: str) -> str:
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", _latex_text(text))
