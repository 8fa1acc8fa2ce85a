"""What judging jobs store. They are keyed on the judging code, so better attacks retrain nothing."""

from collections.abc import Mapping

from vestige.results.base import Record, Verdict
from vestige.stats.intervals import Estimate
from vestige.study.jobs import Product
from vestige.study.keys import code_digest

_DIGITS = 4
_JUDGING_CODE = ("stats", "tables", "outputs", "verdicts", "classes", "records", "report/rulings", "api")


class Judgement(Record):
    figures: dict[str, float]
    verdict: Verdict | None = None
    reason: str = ""
    headline: Estimate | None = None
    attack: str | None = None
    warnings: list[str] = []

    def product(self) -> Product:
        return Product(self.model_dump_json().encode())


def defined(figures: Mapping[str, float | None]) -> dict[str, float]:
    """Without the undefined figures, and rounded far below their noise so that results stay small."""
    return {name: round(float(value), _DIGITS) + 0.0 for name, value in figures.items() if value is not None}


def judging_version(*own: str) -> str:
    return code_digest(*_JUDGING_CODE, "study/judgement.py", "study/rows.py", *own)
