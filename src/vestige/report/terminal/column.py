"""The test of a forgotten column in the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from vestige.report.records import COLUMN_RESTS_ON_EXCESS, models_compared, rows_tested
from vestige.report.text import percent, plain, verdict_line, with_interval
from vestige.results.column import ColumnResult


def column_view(result: ColumnResult, *, details: bool = False) -> RenderableType:
    before: list[RenderableType] = [*map(plain, _details(result)), ""] if details else []
    return Group(*before, *_brief(result))


def _brief(result: ColumnResult) -> Iterator[RenderableType]:
    yield verdict_line(result.verdict, result.reason)
    yield plain(f"Shuffling changes {percent(result.changed)} of {rows_tested(result)}.", "bold")
    if result.code in COLUMN_RESTS_ON_EXCESS:
        excess = with_interval(result.excess, "+.2f")
        yield plain(
            f"Excess over retrained in guessing the column: {excess}. "
            f"A pass needs it below {result.tolerance:g}."
        )
    yield plain(f"Next: {result.advice}")
    yield from (plain(f"Warning: {warning}", "yellow") for warning in result.warnings)


def _details(result: ColumnResult) -> Iterator[str]:
    harm, advantage, excess = (
        with_interval(x, "+.2f") for x in (result.harm, result.advantage, result.excess)
    )
    yield from (f"{role}: {names}" for role, names in models_compared(result.provenance.inputs))
    yield f"Share of rows that get worse when shuffled, less the share that get better: {harm}."
    yield f"Advantage in telling whether the column is {result.cut}: {advantage}."
    yield f"Excess over retrained: {excess}. Intervals are 95%."
