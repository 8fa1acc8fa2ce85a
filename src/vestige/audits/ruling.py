"""Findings made by hand, for the decisions that do not yet go through `judge`."""

from vestige.audits.judge import Finding

Ruling = Finding


def leak(code: str, **facts: object) -> Finding:
    return Finding("leak", code, facts)


def cleared(code: str, **facts: object) -> Finding:
    return Finding("no-leak-found", code, facts)


def inconclusive(code: str, rows_needed: int | None = None, **facts: object) -> Finding:
    return Finding("inconclusive", code, facts, rows_needed)
