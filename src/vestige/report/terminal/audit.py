"""An audit in the terminal."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from rich.console import Group, RenderableType
from rich.table import Table

from vestige.report.measures import describe_effect, describe_theory, recovery_at_equal_cost
from vestige.report.terminal.records import records_brief, records_view
from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.audit import Accuracies, AuditResult, Effect
from vestige.results.base import InputFile


def audit_view(result: AuditResult, *, details: bool = False) -> RenderableType:
    """The verdict, why, the main figures and what to do next. They follow any details, to stay in view."""
    return Group(*([*_details(result), ""] if details else []), *_brief(result))


def _brief(result: AuditResult) -> Iterator[RenderableType]:
    yield from _readings(result.provenance.inputs[:1])
    yield verdict_line(result.verdict, result.reason)
    if result.effect is not None and result.forgotten and result.rests_on_effect:
        yield plain(describe_effect(result.effect))
    if result.forgotten:
        names = ", ".join(result.forgotten[:20]) + (", …" if len(result.forgotten) > 20 else "")
        yield plain(f"Forgotten ({'named' if result.named else 'detected'}): {names}", "bold")
        yield from map(plain, _main_figures(result))
    if result.records is not None:
        yield records_brief(result.records)
    yield plain(f"Next: {result.advice}")
    yield from (plain(f"Warning: {warning}", "yellow") for warning in result.warnings)


def _readings(sources: Sequence[InputFile]) -> list[RenderableType]:
    return [plain(f"Read {source.name}: {source.reading}", "dim") for source in sources if source.reading]


def _main_figures(result: AuditResult) -> Iterator[str]:
    before, (ours, theirs) = result.before, recovery_at_equal_cost(result)
    if before.forget_accuracy is None:
        yield f"Rows given a forgotten class: {percent(before.flagged_share)}."
    elif ours is None:
        yield f"Forget accuracy: {percent(before.forget_accuracy)}."
    else:
        beside = "retrained models give some away too" if theirs is None else f"retrained: {percent(theirs)}"
        yield (
            f"Forget accuracy: {percent(before.forget_accuracy)}, and {percent(ours)} under an attack that "
            f"costs 2 points of retain accuracy ({beside})."
        )
    if before.retain_accuracy is not None:
        was = f" (original: {percent(result.original.before.retain_accuracy)})" if result.original else ""
        yield f"Retain accuracy: {percent(before.retain_accuracy)}{was}."


def _details(result: AuditResult) -> Iterator[RenderableType]:
    yield from _readings(result.provenance.inputs[1:])
    if result.effects:
        yield from ("", _effects(result.effects))
    if result.forgotten:
        yield ""
        yield _without_labels(result) if result.before.forget_accuracy is None else _accuracies(result)
        yield from map(plain, _remarks(result))
    if result.restrictions:
        yield from ("", _restrictions(result))
    if result.records is not None:
        yield from ("", records_view(result.records))
    yield ""
    for reason in dict.fromkeys(skipped.reason for skipped in result.skipped):
        checks = "; ".join(skipped.check for skipped in result.skipped if skipped.reason == reason)
        yield plain(f"Skipped, as {reason}: {checks}.", "dim")


def _effects(effects: Sequence[Effect]) -> Table:
    made = table("measure", "class", "size (95%)", "leak above", "clear below")
    for effect in effects:
        whose = effect.classes[0] if len(effect.classes) == 1 else "mean"
        limits = (f"{limit or 0:.2f}" for limit in (effect.leak_above, effect.clear_below))
        made.add_row(effect.measure, plain(whose), with_interval(effect.size), *limits)
    return made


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
    ckas = [other.feature_cka for other in result.references if other.feature_cka is not None]
    if result.change is not None and result.change.feature_cka is not None:
        yield f"Features' CKA with the original's (debiased; 1 is the same): {result.change.feature_cka:.3f}."
    if ckas:
        yield f"Features' CKA with the references': {', '.join(f'{each:.3f}' for each in ckas)}."
    if result.theory is not None and result.theory.informative:
        yield f"Context: {describe_theory(result.theory)}"


def _restrictions(result: AuditResult) -> Table:
    title = "If an API restricted the outputs (this hides; it does not forget)"
    made = table("accuracy, %", "forget (95%)", "retain (95%)", "ranked by", title=title)
    for restriction in result.restrictions:
        made.add_row(restriction.name, *_cells(restriction), restriction.by)
    return made
