"""The test of a forgotten input column."""

from vestige.plurals import counted
from vestige.report.document import Document, Entry, Facts, Gauge, KeyFigure, Section
from vestige.report.kinds import common
from vestige.results.column import ColumnResult
from vestige.stats.intervals import Estimate


def column_document(result: ColumnResult) -> Document:
    column = "the column" if result.column is None else f"the column “{result.column}”"
    count, noun = (result.people, "person") if result.people else (result.rows, "row")
    runs = f"The model ran twice on {counted(result.rows, 'row')}, once with {column} shuffled."
    guess = f"An attacker guessed it from the outputs, such as whether it is {result.cut}."
    sizes = [
        ("Rows made worse by shuffling, less those made better", Entry.of(result.harm, "+.1%")),
        ("The attacker's advantage", Entry.of(result.advantage, "+.1%")),
        ("The same, beyond retraining", Entry.of(result.excess, "+.1%")),
    ]
    return common.document(
        result,
        "Test of a forgotten column",
        column,
        common.summary(result, column, _gauge(result), [KeyFigure.count(count, noun, "{} tested")]),
        tested=[("Whether it is used", runs), ("Whether it is given away", guess)],
        untested=[common.WEIGHTS, common.OTHER_ATTACKS],
        sections=[Section("The measured sizes, with 95% intervals", [Facts("", sizes)])],
    )


def _gauge(result: ColumnResult) -> Gauge:
    if result.basis == "statistics" and result.excess is not None:
        note = "Other columns give some of it away after retraining too, so only the rest counts."
        return Gauge(result.excess, "An attacker's advantage", "Always right", result.tolerance, note)
    if result.changed:
        return Gauge(Estimate(result.changed), "Rows whose outputs change when it is shuffled", "All rows")
    return Gauge(None)
