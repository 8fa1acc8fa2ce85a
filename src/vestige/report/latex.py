"""A study's tables in LaTeX: the one for a paper, and all the others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from vestige.report.standings import CONTROLS, has_damage
from vestige.report.tables import TextTable, mean_and_sd, text_tables, with_unit
from vestige.report.text import printable
from vestige.results.study import RETRAIN, Group, Standing, StudyResult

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
    "ε": r"$\varepsilon$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    **{special: "\\" + special for special in "&%$#_{}"},
}
_LATEX_COLUMNS = 6  # of figures; a table with more would be shrunk until it cannot be read
NEEDS = r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."
_ARROWS = {"higher": " ↑", "lower": " ↓"}


def latex(result: StudyResult) -> str:
    lines = [NEEDS]
    for table in (part for whole in text_tables(result) for part in _narrow_parts(whole)):
        caption = _text(f"{table.title}. {table.note or 'Mean ± standard deviation.'}")
        header = [_stacked(name.split("/")) for name in table.header]
        rows = [_row([_text(name), *map(_figure, figures)]) for name, *figures in table.rows]
        lines += ["", *_table(rf"\caption{{{caption}}}", header, [r"\midrule", *rows])]
    return "\n".join(lines) + "\n"


def paper_table(result: StudyResult, columns: Mapping[str, str], label: str, caption: str = "") -> str:
    """One table with a block for each group. `columns` gives each metric's heading."""
    header = ["Method", *(_heading(result, name, title) for name, title in columns.items()), "Leaks"]
    body = []
    for group in result.groups:
        title = rf"\multicolumn{{{len(header)}}}{{l}}{{\textit{{{_text(group.name)}}}}} \\"
        body += [r"\midrule", title] if len(result.groups) > 1 else [r"\midrule"]
        figures = [_column(result, group, name) for name in columns]
        for standing, *own in zip(group.standings, *figures, strict=True):
            name = _text(standing.method) + (r"$^\dagger$" if standing.damaged else "")
            body.append(_row([name, *own, _leaks(standing)]))
    caption = caption or f"Unlearning methods for {result.network} on {result.data}."
    caption += (
        " Mean ± standard deviation over runs. Bold marks the best method, controls and damaged models "
        "aside; in a column without an arrow, the nearest to retraining."
    )
    if result.forgets == "records":
        caption += " Quality and leaks are judged on all pairs together."
    caption = _text(caption)
    if any(map(has_damage, result.groups)):
        caption += r" $^\dagger$Damaged: far less accurate than retraining."
    return "\n".join([NEEDS, *_table(rf"\caption{{{caption}}}\label{{{label}}}", header, body)]) + "\n"


def _heading(result: StudyResult, name: str, title: str) -> str:
    metric = result.metrics[name]
    return _stacked((with_unit(title, metric) + _ARROWS.get(metric.better, "")).split(", "))


def _column(result: StudyResult, group: Group, name: str) -> list[str]:
    metric = result.metrics[name]
    values = {each.method: result.values(name, group.name, each.method) for each in group.standings}
    if name == "quality":  # the mean over pairs is biased down, so the ranking pools them
        values = {each.method: [each.headline.value] if each.headline else [] for each in group.standings}
    means = {method: fmean(each) for method, each in values.items() if each}
    rivals = [s.method for s in group.standings if s.method in means.keys() - CONTROLS and not s.damaged]
    aims = {"higher": max(means.values(), default=None), "lower": min(means.values(), default=None)}
    aim = {**aims, "as retrained": means.get(RETRAIN)}.get(metric.better)
    best = None
    if aim is not None and len(rivals) > 1:
        best = mean_and_sd(
            [min((means[method] for method in rivals), key=lambda mean: abs(mean - aim))], metric
        )
    texts = {method: _figure(mean_and_sd(each, metric)) for method, each in values.items()}
    # Whatever reads the same as the best is as good.
    bold = [method for method in rivals if mean_and_sd([means[method]], metric) == best]
    return [rf"\textbf{{\boldmath {text}}}" if method in bold else text for method, text in texts.items()]


def _leaks(standing: Standing) -> str:
    failed = f" ({standing.failed} failed)" if standing.failed else ""
    if standing.verdict is not None:
        return {"leak": "yes", "no-leak-found": "none found"}.get(standing.verdict, standing.verdict) + failed
    return f"{standing.verdicts.get('leak', 0)}/{sum(standing.verdicts.values())}{failed}"


def _table(caption: str, header: Sequence[str], body: Sequence[str]) -> list[str]:
    shrunk = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    opening = [r"\begin{table}[htp]", r"\centering", caption, shrunk]
    opening += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", _row(header)]
    return [*opening, *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _narrow_parts(table: TextTable) -> Iterator[TextTable]:
    for start in range(1, len(table.header), _LATEX_COLUMNS):
        header, *rows = (
            [row[0], *row[start : start + _LATEX_COLUMNS]] for row in (table.header, *table.rows)
        )
        yield replace(
            table, title=f"{table.title}, continued" if start > 1 else table.title, header=header, rows=rows
        )


def _text(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in printable(text))


def _stacked(lines: Sequence[str]) -> str:
    text = r"\\".join(map(_text, lines))
    return rf"\shortstack[r]{{{text}}}" if len(lines) > 1 else text


def _figure(text: str) -> str:
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", _text(text))
