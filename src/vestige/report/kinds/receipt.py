"""A receipt: the requests, the model and the table, and what replay does and does not show."""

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
    figures = [
        KeyFigure(f"{len(requests):,}", "request" if len(requests) == 1 else "requests", f"for {erased}"),
        KeyFigure(f"{sum(each.rows for each in requests):,}", "rows matched", "when the requests were made"),
        KeyFigure(
            f"{result.erased_rows:,}", "still in the data", f"beside {result.retained_rows:,} retained rows"
        ),
    ]
    tested: list[Fact] = [("Kind of model", result.model)]
    tested += [
        (_HEADINGS[each.role], Entry(each.name, verbatim=f"SHA-256 {each.sha256}" if each.sha256 else ""))
        for each in result.provenance.inputs
    ]
    tested.append(("Covered", "All that the model has learnt, and so every row that it was trained on."))
    header = ["Date", "Request", "For", "Rows matched", "Rows in the data now"]
    table = Table("", header, [_row(each) for each in reversed(requests)], worded=(1, 2), terminal=True)
    return document(
        result,
        "Erasure receipt",
        erased,
        summary(result, erased, figures),
        tested=tested,
        untested=_NOT_COVERED,
        sections=[Section("Requests", [table])],
    )


def _what(requests: list[CheckedRequest]) -> str:
    parts = []
    for unit, one in (("people", "person"), ("records", "record")):
        if count := sum(each.count for each in requests if each.unit == unit):
            parts.append(f"{count:,} {one if count == 1 else unit}")
    if classes := list(dict.fromkeys(name for each in requests for name in each.classes)):
        parts.append(f"the {'class' if len(classes) == 1 else 'classes'} {quoted(classes)}")
    return " and ".join(parts)


def _row(request: CheckedRequest) -> Row:
    unmatched = f"ids that matched none: {request.unmatched:,}" if request.unmatched else ""
    matched = Entry(f"{request.rows:,}", unmatched)
    return [request.date[:10], request.name or "–", _what([request]), matched, f"{request.rows_now:,}"]
