"""Who is still exposed, as a table for a spreadsheet."""

from vestige.errors import InputError
from vestige.results.records import Exposed, RecordsFinding
from vestige.tables.writing import csv_text


def exposure_csv(finding: RecordsFinding | None) -> str:
    if finding is None or finding.exposure is None:
        raise InputError("no records were tested, so none can be listed. Mark rows as forget and as test.")
    rows = ([rank, *dict(each).values()] for rank, each in enumerate(finding.exposure.ranked, 1))
    return csv_text([["rank", *Exposed.model_fields], *rows])
