"""A SWAP test in the terminal."""

from rich.console import Group, RenderableType
from rich.table import Table

from vestige.report.records import outcome, outcomes, who
from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.swap import SwapResult


def swap_view(result: SwapResult) -> RenderableType:
    pairs = "1 pair" if result.pairs == 1 else f"{result.pairs} pairs, each"
    rows = ", ".join(f"{count:,} {role}" for role, count in (result.people or result.rows).items() if count)
    setter = "no attack has any advantage" if result.quality == 1 else f"set by the {result.set_by} attack"
    lines: list[RenderableType] = [
        verdict_line(result.verdict, result.reason),
        *([plain(f"Next: {result.advice}")] if result.advice else []),
        "",
        plain(f"Unlearning Quality: {with_interval(result.quality_interval, '.3f')}, {setter}.", "bold"),
        plain(f"Retraining scores 1. {result.caveat}"),
        plain(f"{pairs} with {rows} {who(result)}. Intervals are 95%."),
        plain(outcomes(result)),
        *([plain(_before(result))] if result.original_quality is not None else []),
        "",
        _attacks(result),
        plain(
            "Advantage: how much more often a record is called a member when forgotten than when unseen.",
            "dim",
        ),
        plain("Side by side compares both models on each record. It counts for the verdict only.", "dim"),
        plain(_plain_mia(result), "dim"),
    ]
    lines += [plain(f"Skipped {skipped.check}: {skipped.reason}.", "dim") for skipped in result.skipped]
    lines += [plain(f"Warning: {warning}", "yellow") for warning in result.warnings]
    return Group(*lines)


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
