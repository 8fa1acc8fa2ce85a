"""The records check in the terminal. The audit prints its verdict, warnings and skipped checks."""

from rich.console import Group, RenderableType

from vestige.report.records import deciding_size, exposure_line, forget_quality_line, outcomes, sets_compared
from vestige.report.text import percent, plain, table, with_interval
from vestige.results.records import RecordsFinding


def records_brief(finding: RecordsFinding) -> RenderableType:
    lines = [_size_line(finding), outcomes(finding), exposure_line(finding), forget_quality_line(finding)]
    heading = plain(f"Records ({finding.verdict}): {sets_compared(finding)}.", "bold")
    return Group(heading, *(plain(line) for line in lines if line))


def _size_line(finding: RecordsFinding) -> str:
    if (size := deciding_size(finding)) is None:
        return ""
    if finding.code == "shifted":
        return f"Side by side with retrained: {with_interval(size, '+z.2f')}. 0 is best."
    measure = "Excess over retrained" if finding.references else "Advantage"
    was = finding.original_excess
    before = "" if was is None else f", and before unlearning {was.value:+z.2f}"
    return f"{measure} ({finding.strongest} attack): {with_interval(size, '+z.2f')}{before}. 0 is best."


def records_view(finding: RecordsFinding) -> RenderableType:
    """What --details adds to the brief."""
    heading = plain(f"Records: {finding.reason}")
    if not finding.attacks:
        return heading
    rates = next(iter(finding.attacks.values())).tpr_at_fpr
    beside = ["Over retrained"] if finding.references else []
    made = table("Attack", "Advantage", *beside, "AUROC", *(f"TPR, {100 * float(r):g}%" for r in rates))
    for name, attack in finding.attacks.items():
        excess = [] if attack.excess is None else [with_interval(attack.excess, "+z.2f")]
        found = map(percent, attack.tpr_at_fpr.values())
        # Beside the excess and its interval, a second interval would not fit 80 columns.
        advantage = f"{attack.advantage.value:+z.2f}" if excess else with_interval(attack.advantage, "+z.2f")
        made.add_row(plain(name), advantage, *excess, f"{attack.auroc:.3f}", *found)
    if finding.side_by_side is not None:
        made.add_row("side by side", "–", with_interval(finding.side_by_side, "+z.2f"), "–")
    meaning = (
        "Advantage: how much more often forget rows are called members than test rows. "
        "0 is best, and intervals are 95%."
    )
    return Group(heading, made, plain(meaning, "dim"), plain(finding.caveat, "dim"))
