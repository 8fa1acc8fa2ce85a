"""The report on a forgotten input column."""

from functools import partial

from vestige.report.charts.canvas import SUBJECT, Scale
from vestige.report.charts.rows import Dots, Mark, dot_chart
from vestige.report.html.document import Chart, Document, Facts, KeyFigure, Section, Summary
from vestige.report.html.provenance import provenance_section
from vestige.report.html.records import likely_range, worst_case
from vestige.report.html.wording import EVIDENCE, VERDICTS, entry, not_tested, number, share
from vestige.report.records import COLUMN_RESTS_ON_EXCESS, models_compared, rows_tested
from vestige.results.column import ColumnResult
from vestige.stats.intervals import Estimate

_NEVER_TESTED = [
    ("The model's weights", "Only outputs were read. Whoever holds the weights may find more."),
    ("Other attacks", "A stronger attacker, or one who asks something else about the column, may find more."),
]


def column_document(result: ColumnResult) -> Document:
    column = "the column" if result.column is None else f"the column “{result.column}”"
    tested = [
        ("Whether it is used", f"The model ran twice on {rows_tested(result)}, once with {column} shuffled."),
        ("Whether it is given away", f"An attacker guessed from the outputs whether it is {result.cut}."),
        *models_compared(result.provenance.inputs),
    ]
    basis = Facts(
        "",
        [
            (VERDICTS[result.verdict][1], result.reason),
            ("Rows made worse by shuffling, less those made better", entry(result.harm, "+.1%")),
            ("The attacker's advantage", entry(result.advantage, "+.1%")),
            ("The same, beyond retraining", entry(result.excess, "+.1%")),
        ],
    )
    sections = [
        Section("What was tested", [Facts("", tested), not_tested([], _NEVER_TESTED)]),
        Section("The basis of the verdict", [basis]),
        provenance_section(result),
    ]
    return Document("Test of a forgotten column", column, _summary(result, column), result.warnings, sections)


def _summary(result: ColumnResult, column: str) -> Summary:
    figures, chart = [], None
    if result.code in ("uses-column", "follows-column", "within-tolerance"):
        figures.append(
            KeyFigure(share(result.changed), "of rows change when it is shuffled", "A pass needs 0%.")
        )
    if result.excess is not None and result.code in COLUMN_RESTS_ON_EXCESS:
        figures.append(_excess_figure(result, result.excess))
        chart = _chart(result, result.excess)
    rows = "" if result.people is None else f"With {result.rows:,} rows."
    figures.append(
        KeyFigure(f"{result.people or result.rows:,}", f"{'people' if rows else 'rows'} tested", rows)
    )
    headline = {
        "uses-column": f"The model still uses {column}",
        "reveals-column": f"The model's outputs give {column} away",
        "within-tolerance": f"No leak of {column} was found",
    }.get(result.code, f"This test cannot tell whether {column} was forgotten")
    lead = result.reason + f" {EVIDENCE}" * (result.verdict == "no-leak-found")
    return Summary(result.verdict, headline, lead, figures, chart, result.advice)


def _excess_figure(result: ColumnResult, excess: Estimate) -> KeyFigure:
    label = "advantage in guessing it, beyond retraining"
    if result.verdict == "leak":
        return KeyFigure(
            number(excess.value, "+.0%"), label, f"0% is like retraining. {likely_range(excess)}"
        )
    return worst_case(max(0.0, excess.high or 0.0), label, result.tolerance)


def _chart(result: ColumnResult, excess: Estimate) -> Chart:
    marks = [Mark("like retraining", 0, "-")]
    caption = (
        f"An attacker guesses from the outputs whether the column is {result.cut}. Other columns give some "
        "of that away after retraining too, so only the rest counts. The line is the likely range. "
    )
    if result.verdict != "leak":
        marks.append(Mark("tolerance", result.tolerance, ":"))
        caption += "To pass, all of it must lie left of the dotted line."
    scale = Scale("Beyond retraining", percent=True)
    draw = partial(dot_chart, ["This model"], [Dots("", SUBJECT, [excess])], scale, marks)
    return Chart("advantage", "How well the column can be guessed", caption, draw)
