"""The test of a forgotten input column."""

from vestige.plurals import counted, noun_for
from vestige.report.document import Document, Entry, Facts, KeyFigure, Section, Summary
from vestige.report.kinds import frame
from vestige.report.kinds.membership import Advantage, leading_summary
from vestige.report.text import percent
from vestige.results.column import ColumnResult


def column_document(result: ColumnResult) -> Document:
    column = "the column" if result.column is None else f"the column “{result.column}”"
    rows = counted(result.rows, "row")
    sizes = [
        ("Rows made worse by shuffling, less those made better", Entry.of(result.harm, "+.1%")),
        ("The attacker's advantage", Entry.of(result.advantage, "+.1%")),
        ("The same, beyond retraining", Entry.of(result.excess, "+.1%")),
    ]
    return frame.document(
        result,
        "Test of a forgotten column",
        column,
        _summary(result, column),
        tested=[
            ("Whether it is used", f"The model ran twice on {rows}, once with {column} shuffled."),
            (
                "Whether it is given away",
                f"An attacker guessed it from the outputs, such as whether it is {result.cut}.",
            ),
        ],
        untested=[frame.WEIGHTS, frame.OTHER_ATTACKS],
        sections=[Section("The measured sizes, with 95% intervals", [Facts("", sizes)])],
    )


def _summary(result: ColumnResult, column: str) -> Summary:
    count, noun = (result.people, "person") if result.people else (result.rows, "row")
    note = f"With {counted(result.rows, 'row')}." if result.people else ""
    figures = [KeyFigure(f"{count:,}", f"{noun_for(count, noun)} tested", note)]
    if result.changed or result.verdict == "no-leak-found":  # else 0% would read as a pass
        changed = KeyFigure(percent(result.changed), "of rows change when it is shuffled", "A pass needs 0%.")
        figures.insert(0, changed)
    meaning = (
        f"An attacker guesses from the outputs whether the column is {result.cut}. Other columns give some "
        "of that away after retraining too, so only the rest counts."
    )
    label = "advantage in guessing it, beyond retraining"
    advantage = None if result.excess is None else Advantage(label, meaning, result.excess, result.tolerance)
    return leading_summary(result, column, None, advantage, figures)
