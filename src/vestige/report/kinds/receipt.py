"""A receipt: the requests, the model and the table, and what replay does and does not show."""

from dataclasses import replace

from vestige.plurals import counted, noun_for, plural
from vestige.report.document import Document, Entry, Gauge, KeyFigure, Row, Section, Summary, Table
from vestige.report.kinds import common
from vestige.report.text import quoted
from vestige.results.receipt import CheckedRequest, ReceiptResult
from vestige.stats.intervals import Estimate

_NOT_COVERED = (
    (
        "Settings, vocabulary and pretrained base",
        "Replay takes them as given. If they were chosen or trained with the erased rows, it cannot tell.",
    ),
    (
        "Their data under other ids",
        "Rows that no request names count as retained, and so do features that were computed from theirs.",
    ),
    ("Earlier models, backups and logs", "Only this model was checked, so they must be retired."),
    ("Compliance with any law", "This receipt states a technical fact."),
)


def receipt_document(result: ReceiptResult) -> Document:
    erased = _what(result.requests)
    tested = [("Kind of model", result.model), ("Covered", "Every row that the model was trained on.")]
    header = ["Date", "Request", "For", "Rows matched", "Rows in the data now"]
    rows = [_row(each) for each in reversed(result.requests)]
    made = common.document(
        result, "Erasure receipt", erased, _summary(result, erased), tested=tested, untested=_NOT_COVERED
    )
    scope, *rest = made.sections
    table = Table("Requests", header, rows, worded=(1, 2), terminal=True)
    return replace(made, sections=[Section(scope.title, [table, *scope.blocks]), *rest])


def _summary(result: ReceiptResult, erased: str) -> Summary:
    requests = result.requests
    figures = [
        KeyFigure.count(len(requests), "request", f"for {erased} {{}} checked"),
        KeyFigure.count(sum(each.rows for each in requests), "row", "{} found at the time of asking"),
        KeyFigure.count(result.erased_rows, "erased row", "{} in the data that was checked"),
    ]
    first = common.summary(result, erased, Gauge(None), figures)
    if result.verdict == "inconclusive":
        return first
    # Replay is exact: the model equals the one trained with the rows, or the one trained without them.
    if result.verdict == "leak":
        headline = "The model was trained on rows that were to be erased"
        return replace(first, headline=headline, gauge=Gauge(Estimate(1.0)))
    if any(each.unmatched for each in requests):  # a misspelt id leaves its person in the model
        return replace(first, headline="The model was trained on this table, in which some ids match no row")
    headline = f"The model was trained without the rows of {erased}"
    return replace(first, headline=headline, gauge=Gauge(Estimate(0.0)))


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
