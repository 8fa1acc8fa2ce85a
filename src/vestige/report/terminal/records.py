"""The records check in the terminal. The audit prints its verdict, warnings and skipped checks."""

from rich.console import Group, RenderableType

from vestige.report.records import exposure_line, forget_quality_line, outcomes, sets_compared
from vestige.report.text import percent, plain, table, with_interval
from vestige.results.records import RecordsFinding


def records_brief(finding: RecordsFinding) -> RenderableType:
    lines = [plain(f"Records: {sets_compared(finding)}.", "bold")]
    if finding.size is not None:
        measure = "excess over retrained" if finding.references else "advantage"
        size = with_interval(finding.size, "+.2f")
        lines.append(plain(f"The {finding.strongest} attack's {measure}: {size}. 0 is best."))
    if finding.original_excess is not None:
        before = with_interval(finding.original_excess, "+.2f")
        lines.append(plain(f"Largest excess before unlearning: {before}."))
    return Group(
        *lines,
        *(
            plain(line)
            for line in (outcomes(finding), exposure_line(finding), forget_quality_line(finding))
            if line
        ),
    )


def records_view(finding: RecordsFinding) -> RenderableType:
    if not finding.attacks:
        return Group(records_brief(finding), plain(finding.reason))
    rates = next(iter(finding.attacks.values())).tpr_at_fpr
    beside = ["Excess over retrained"] if finding.references else []
    made = table("Attack", "Advantage", *beside, "AUROC", *(f"TPR at {100 * float(r):g}%" for r in rates))
    for name, attack in finding.attacks.items():
        excess = [] if attack.excess is None else [with_interval(attack.excess, "+.2f")]
        found = map(percent, attack.tpr_at_fpr.values())
        advantage = with_interval(attack.advantage, "+.2f")
        made.add_row(plain(name), advantage, *excess, f"{attack.auroc:.3f}", *found)
    if finding.side_by_side is not None:
        made.add_row("side by side", "–", with_interval(finding.side_by_side, "+.2f"), "–")
    meaning = (
        "Advantage: how much more often forget rows are called members than test rows. "
        "0 is best, and intervals are 95%."
    )
    return Group(records_brief(finding), made, plain(meaning, "dim"), plain(finding.caveat, "dim"))
