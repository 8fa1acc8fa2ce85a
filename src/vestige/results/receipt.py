"""The result of a replay: a receipt for the requests that a model was checked against."""

from typing import Literal

from vestige.results.base import Judged, Record, Result


class CheckedRequest(Record):
    """One request. It holds no id."""

    date: str
    name: str | None = None
    """The user's own reference, such as a ticket."""
    classes: list[str] = []
    unit: Literal["people", "records"]
    count: int
    """How many people or records it lists."""
    rows: int
    """How many rows it matched when it was made."""
    unmatched: int
    """How many of its ids matched none then."""
    count_now: int
    rows_now: int
    """How many of its ids, and how many rows, the data still has."""


class ReceiptResult(Judged, Result):
    kind: Literal["receipt"] = "receipt"
    model: str
    """What kind of model it is."""
    requests: list[CheckedRequest]
    retained_rows: int
    """The rows that the replay was trained on."""
    erased_rows: int
    """The rows of the data that the requests name, and that it was not trained on."""
