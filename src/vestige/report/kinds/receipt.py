"""A receipt: the requests, the model and the table, and what replay does and does not show."""

from dataclasses import replace

from vestige.plurals import counted, noun_for, plural
from vestige.report.document import Document, Entry, Fact, KeyFigure, Row, Section, Table
from vestige.report.kinds.frame import document, summary
from vestige.report.text import quoted
from vestige.results.receipt import CheckedRequest, ReceiptResult

_HEADINGS = {"model": "Model", "weights": "Weights", "data": "Table"}
_NOT_COVERED = (
    (
        "Settings, vocabulary and pretrained base",
        "Replay takes them as given. If they were chosen or trained with the erased rows, it cannot tell.",
    ),
    (
        "Their data under other ids",
        "Rows that no request names count as retained, and so do features that were computed from theirs.",
    ),
    ("Earlier models, backups and logs", "Only this model was checked. Every earlier one must be retired."),
    ("Compliance with any law", "This receipt states a technical fact."),
)


def receipt_document(result: ReceiptResult) -> Document:
    requests, erased = result.requests, _what(result.requests)
    matched = sum(each.rows for each in requests)
    figures = [
        KeyFigure(f"{len(requests):,}", noun_for(len(requests), "request"), f"For {erased}."),
        KeyFigure(f"{matched:,}", f"{noun_for(matched, 'row')} matched", "When the requests were made."),
        KeyFigure(
            f"{result.erased_rows:,}", "still in the data", f"Beside {result.retained_rows:,} retained rows."
        ),
    ]
    tested: list[Fact] = [("Kind of model", result.model)]
    tested += [
        (_HEADINGS[each.role], Entry(each.name, verbatim=f"SHA-256 {each.sha256}" if each.sha256 else ""))
        for each in result.provenance.inputs
    ]
    tested.append(("Covered", "All that the model has learnt, and so every row that it was trained on."))
    header = ["Date", "Request", "For", "Rows matched", "Rows in the data now"]
    table = Table(
        "Requests", header, [_row(each) for each in reversed(requests)], worded=(1, 2), terminal=True
    )
    first_screen = summary(result, erased, figures)
    if result.verdict == "leak":
        first_screen = replace(first_screen, headline="The model was trained on rows that were to be erased")
    elif result.verdict == "no-leak-found" and any(each.unmatched for each in requests):
        first_screen = replace(
            first_screen, headline="The model was trained on this table, in which some ids match no row"
        )
    elif result.verdict == "no-leak-found":
        first_screen = replace(first_screen, headline=f"The model was trained without {erased}")
    made = document(result, "Erasure receipt", erased, first_screen, tested=tested, untested=_NOT_COVERED)
    scope, *rest = made.sections
    return replace(made, sections=[Section(scope.title, [table, *scope.blocks]), *rest])


def _what(requests: list[CheckedRequest]) -> str:
    counts = {
        noun: sum(each.count for each in requests if each.unit == plural(noun))
        for noun in ("person", "record")
    }
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    if classes := list(dict.fromkeys(name for each in requests for name in each.classes)):
        parts.append(f"the {noun_for(len(classes), 'class')} {quoted(classes)}")
    return " and ".join(parts)


def _row(request: CheckedRequest) -> Row:
    unmatched = f"ids that matched none: {request.unmatched:,}" if request.unmatched else ""
    matched = Entry(f"{request.rows:,}", unmatched)
    return [request.date[:10], request.name or "–", _what([request]), matched, f"{request.rows_now:,}"]
