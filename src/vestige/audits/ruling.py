"""What a decision returns. It holds no sentence: `report.rulings` puts it into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vestige.results.base import Verdict


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    code: str
    """Which rule decided. It is in the JSON, so a released code keeps its meaning."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """The names and figures that its sentences quote."""
    rows_needed: int | None = None


def leak(code: str, **facts: Any) -> Ruling:
    return Ruling("leak", code, facts)


def cleared(code: str, **facts: Any) -> Ruling:
    return Ruling("no-leak-found", code, facts)


def inconclusive(code: str, rows_needed: int | None = None, **facts: Any) -> Ruling:
    return Ruling("inconclusive", code, facts, rows_needed)
