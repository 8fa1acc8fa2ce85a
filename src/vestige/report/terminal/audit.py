"""An audit in the terminal."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from rich.console import Group, RenderableType
from rich.table import Table

from vestige.report.terminal.records import records_view
from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.audit import Accuracies, AuditResult, Effect

MEASURES = {
    "excess-separation": "Excess separation (how much better the outputs pick out the class than after "
    "retraining, in Φ⁻¹ of AUROC; 0 is best)",
    "excess-response": "Excess response (how much more its logit rises on its own rows than after "
    "retraining; 0 is best, 1 is like a retained class)",
    "response": "Response (how far its logit rises on its own rows; 0 is best, 1 is like a retained class)",
    "forget-accuracy": "Forget accuracy with no attack (as a fraction; 0 is best)",
    "predicted-share": "Share of all rows that are given the class",
}


def audit_view(result: AuditResult) -> RenderableType:
    return Group(*_parts(result))


def describe_effect(effect: Effect) -> str:
    whose = (
        f"class “{effect.classes[0]}”"
        if len(effect.classes) == 1
        else f"mean of {len(effect.classes)} classes"
    )
    return f"{MEASURES[effect.measure]}, {whose}: {with_interval(effect.size)}."


def _parts(result: AuditResult) -> Iterator[RenderableType]:
    for source in result.provenance.inputs:
        if source.reading:
            yield plain(f"Read {source.name}: {source.reading}", "dim")
    yield ""
    yield verdict_line(result.verdict, result.reason)
    if result.effect is not None and result.forgotten:
        yield plain(describe_effect(result.effect))
    yield plain(f"Next: {result.advice}")
    if result.forgotten:
        names = ", ".join(result.forgotten[:20]) + (", …" if len(result.forgotten) > 20 else "")
        yield ""
        yield plain(f"Forgotten ({'named' if result.named else 'detected'}): {names}", "bold")
        yield _without_labels(result) if result.before.forget_accuracy is None else _accuracies(result)
        yield from (plain(line) for line in _remarks(result))
    if result.restrictions:
        yield ""
        yield _restrictions(result)
    if result.records is not None:
        yield ""
        yield records_view(result.records)
    if result.skipped or result.warnings:
        yield ""
    for reason in dict.fromkeys(skipped.reason for skipped in result.skipped):
        checks = "; ".join(skipped.check for skipped in result.skipped if skipped.reason == reason)
        yield plain(f"Skipped, as {reason}: {checks}.", "dim")
    yield from (plain(f"Warning: {warning}", "yellow") for warning in result.warnings)


def _accuracies(result: AuditResult) -> Table:
    references = [other for other in result.references if other.set_aside is None]
    beside = ["retrained"] if references else []
    made = table("accuracy, %", "forget (95%)", "retain (95%)", "at 2 pts", *beside)
    if result.original is not None:
        made.add_row("original", *_cells(result.original.before))
    made.add_row("no attack", *_cells(result.before), "", *_mean_cell([o.before for o in references]))
    for name, found in result.attacks.items():
        theirs = [other.attacks[name] for other in references if name in other.attacks]
        at_cost = percent(found.at_equal_cost).rstrip("%")
        style = "bold" if name == result.attack else ""
        made.add_row(plain(name), *_cells(found), at_cost, *_mean_cell(theirs), style=style)
    return made


def _cells(found: Accuracies) -> list[str]:
    return [
        "–"
        if value is None or ends is None
        else f"{100 * value:.1f} ({100 * ends[0]:.0f}–{100 * ends[1]:.0f})"
        for value, ends in (
            (found.forget_accuracy, found.forget_interval),
            (found.retain_accuracy, found.retain_interval),
        )
    ]


def _mean_cell(found: Sequence[Accuracies]) -> list[str]:
    if not found:
        return []
    forget, retain = (
        fmean(f.forget_accuracy or 0 for f in found),
        fmean(f.retain_accuracy or 0 for f in found),
    )
    return [f"{100 * forget:.1f} / {100 * retain:.1f}"]


def _without_labels(result: AuditResult) -> Table:
    made = table("attack", "rows given a forgotten class")
    made.add_row("no attack", percent(result.before.flagged_share))
    for name, found in result.attacks.items():
        made.add_row(plain(name), percent(found.flagged_share))
    return made


def _remarks(result: AuditResult) -> Iterator[str]:
    if result.recoverable is not None:
        compared = any(other.set_aside is None for other in result.references)
        yield (
            "Forget accuracy is better low, retain accuracy high. “At 2 pts” is forget accuracy when the cut "
            "costs 2 points of retain accuracy. "
            + ("“Retrained” is forget / retain on the references. " if compared else "")
            + "Audit held-out rows: training rows inflate every figure."
        )
        yield (
            "Recoverable (Eq. 2): yes. Retrained models often are too, so this alone is no leak."
            if result.recoverable
            else "Recoverable (Eq. 2): no."
        )
    if result.retain_cost is not None:
        power = "find" if result.has_power else "do not find"
        yield (
            f"Unlearning changed retain accuracy by {-100 * result.retain_cost:+z.1f} points. "
            f"The tests {power} the forgotten classes in the original."
        )
    if theory := result.theory:
        yield (
            f"Context: the forgotten probability holds {theory.residual_information:.3f} nats. "
            f"Theorem 1's bound for all the outputs is {theory.information_bound:.3f} nats, and "
            f"Theorem 3's for the chance of recovery {theory.recovery_bound:.2f}. Retraining meets both too."
        )


def _restrictions(result: AuditResult) -> Table:
    title = "If an API restricted the outputs (this hides; it does not forget)"
    made = table("accuracy, %", "forget (95%)", "retain (95%)", "ranked by", title=title)
    for restriction in result.restrictions:
        made.add_row(restriction.name, *_cells(restriction), restriction.by)
    return made
