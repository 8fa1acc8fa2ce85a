"""A SWAP test in the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table

from vestige.report.records import RESTS_ON_ADVANTAGE, models_compared, outcome, outcomes, who
from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.swap import SwapResult


def swap_view(result: SwapResult, *, details: bool = False) -> RenderableType:
    """The verdict, why, the main figures and what to do next. They follow any details, to stay in view."""
    return Group(*([*_details(result), ""] if details else []), *_brief(result))


def _brief(result: SwapResult) -> Iterator[RenderableType]:
    pairs = "1 pair" if result.pairs == 1 else f"{result.pairs} pairs, each"
    rows = ", ".join(f"{count:,} {role}" for role, count in (result.people or result.rows).items() if count)
    quality = f"Unlearning Quality: {with_interval(result.quality_interval, '.3f')}"
    yield verdict_line(result.verdict, result.reason)
    if result.code in RESTS_ON_ADVANTAGE:
        yield plain(f"{quality}. Retraining scores 1.", "bold")
    else:
        yield plain(f"{quality}, which does not decide here.")
    if result.code == "shifted":
        yield plain(f"Side by side: {with_interval(result.side_by_side, '+z.3f')}. 0 is best.", "bold")
    yield plain(f"{pairs} with {rows} {who(result)}.")
    yield plain(outcomes(result))
    if result.original_quality is not None:
        yield plain(_before(result))
    if result.advice:
        yield plain(f"Next: {result.advice}")
    yield from (plain(f"Warning: {warning}", "yellow") for warning in result.warnings)


def _details(result: SwapResult) -> Iterator[RenderableType]:
    setter = "No attack has any advantage" if result.quality == 1 else f"The {result.set_by} attack sets it"
    yield from (plain(f"{role}: {names}", "dim") for role, names in models_compared(result.provenance.inputs))
    yield from ("", _attacks(result))
    notes = [
        "Advantage: how much more often a record is called a member when forgotten than when unseen. "
        "Intervals are 95%.",
        f"The quality is 1 minus the largest. {setter}. {result.caveat}",
        "Side by side compares both models on each record. It counts for the verdict only.",
        _plain_mia(result),
        *(f"Skipped {skipped.check}: {skipped.reason}." for skipped in result.skipped),
    ]
    yield from (plain(note, "dim") for note in notes)


def _before(result: SwapResult) -> str:
    retained = outcome(result, "original_retain") or "–"
    measure = "accuracy" if result.forget_loss is None else "loss"
    without = " without U-LiRA" if "u-lira" in result.attacks else ""
    return f"Before unlearning: quality {result.original_quality:.3f}{without}, retain {measure} {retained}."


def _attacks(result: SwapResult) -> Table:
    made = table("Attack", "Advantage (0 is best)", "AUROC (0.5 is best)")
    for name, attack in result.attacks.items():
        made.add_row(plain(name), with_interval(attack.advantage, "+.3f"), f"{attack.auroc:.3f}")
    made.add_row("side by side", with_interval(result.side_by_side, "+.3f"), "–")
    return made


def _plain_mia(result: SwapResult) -> str:
    scores = result.plain_mia
    return (
        f"Without swapping: confidence AUROC {scores.auroc:.3f}; an SVM calls {percent(scores.efficacy)} "
        "of forget rows unseen (MIA efficacy)."
        if scores.efficacy is not None
        else f"Without swapping: AUROC {scores.auroc:.3f}."
    )
