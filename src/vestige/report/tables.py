"""A study's figures as tidy CSV, and as mean ± deviation tables in Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, stdev

from vestige.report.standings import DAMAGE, has_damage, notes_of, rank_of, rank_rule, ties_of, verdicts_of
from vestige.report.text import printable, with_interval
from vestige.results.study import Group, Metric, StudyResult
from vestige.tables.writing import csv_text


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def tidy_csv(result: StudyResult) -> str:
    """One figure a row. A failed cell has one row, with the metric "failed"."""
    rows: list[list[object]] = [["group", "method", "forgotten", "seed", "verdict", "metric", "value"]]
    for cell in result.cells:
        where = [cell.group, cell.method, "+".join(cell.forgotten), cell.seed, cell.verdict or "failed"]
        figures = {"failed": 1.0} if cell.verdict is None else cell.figures
        rows += [[*where, metric, value] for metric, value in figures.items()]
    return csv_text(rows)


def mean_and_sd(values: list[float], metric: Metric) -> str:
    """Mean ± sample standard deviation; fractions as percentages."""
    if not values:
        return "–"
    scale, form = {"fraction": (100, ".1f"), "steps": (1, ".1f")}.get(metric.unit, (1, ".2f"))
    centre = format(scale * fmean(values), "z" + form)
    return centre if len(values) == 1 else f"{centre} ± {scale * stdev(values):{form}}"


def with_unit(heading: str, metric: Metric) -> str:
    return f"{heading} (%)" if metric.unit == "fraction" else heading


def text_tables(result: StudyResult) -> Iterator[TextTable]:
    for group in result.groups:
        yield _ranking(result, group)
        found = result.metrics_in(group.name)
        topics: dict[str, dict[str, Metric]] = defaultdict(dict)
        for name, metric in result.metrics.items():
            if name in found:
                topics[metric.topic][name] = metric
        for topic, metrics in topics.items():
            header = [with_unit(name, metric) for name, metric in metrics.items()]
            rows = []
            for each in group.standings:
                figures = [
                    mean_and_sd(result.values(n, group.name, each.method), metrics[n]) for n in metrics
                ]
                rows.append([f"{each.method} (damaged)" if each.damaged else each.method, *figures])
            yield TextTable(f"{group.name}: {topic}", ["method", *header], rows)


def _ranking(result: StudyResult, group: Group) -> TextTable:
    header = ["method", "rank", f"{result.headline} (95% interval)", "verdict", "tied with"]
    rows = [
        [
            s.method,
            rank_of(s, " (damaged)"),
            with_interval(s.headline),
            ", ".join(verdicts_of(s)),
            ties_of(s, group),
        ]
        for s in group.standings
    ]
    note = f"{rank_rule(result)} {DAMAGE}" if has_damage(group) else rank_rule(result)
    return TextTable(f"{group.name}: ranking", header, rows, note)


def markdown(result: StudyResult) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |"

    lines = [f"# {escaped(result.name)}", "", "Figures are mean ± standard deviation over a method's cells."]
    for table in text_tables(result):
        rule = "|---|" + "--:|" * (len(table.header) - 1)
        lines += ["", f"## {escaped(table.title)}", "", line(table.header), rule, *map(line, table.rows)]
        if table.note:
            lines += ["", escaped(table.note)]
    notes = [f"{method} ({g.name}): {note}" for g in result.groups for method, note in notes_of(result, g)]
    if notes:
        lines += ["", "## Notes from the methods", "", *(f"- {escaped(note)}" for note in notes)]
    lines += ["", "## Metrics", "", "| metric | better | meaning |", "|---|---|---|"]
    lines += [line([name, metric.better, metric.meaning]) for name, metric in result.metrics.items()]
    return "\n".join(lines) + "\n"
