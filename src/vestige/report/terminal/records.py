"""The records check in the terminal. The audit prints its verdict, warnings and skipped checks."""

from rich.console import Group, RenderableType

from vestige.report.text import percent, plain, table, with_interval
from vestige.results.records import RecordsFinding


def records_view(finding: RecordsFinding) -> RenderableType:
    heading = f"Records: {finding.forget_rows:,} forget rows against {finding.test_rows:,} test rows"
    if not finding.attacks:
        return Group(plain(heading, "bold"), plain(finding.reason))
    made = table("Attack", "Advantage", *(["Excess over retrained"] if finding.references else []), "AUROC")
    for name, attack in finding.attacks.items():
        excess = [] if attack.excess is None else [with_interval(attack.excess, "+.2f")]
        made.add_row(plain(name), with_interval(attack.advantage, "+.2f"), *excess, f"{attack.auroc:.3f}")
    if finding.side_by_side is not None:
        made.add_row("side by side", "–", with_interval(finding.side_by_side, "+.2f"), "–")

    accuracies = {
        "retain": finding.retain_accuracy,
        "forget": finding.forget_accuracy,
        "test": finding.test_accuracy,
    }
    shown = ", ".join(f"{role} {percent(found.value)}" for role, found in accuracies.items() if found)
    lines: list[RenderableType] = [plain(heading, "bold"), made, plain(f"Accuracy: {shown}.")]
    if finding.original_excess is not None:
        lines.append(
            plain(f"Largest excess before unlearning: {with_interval(finding.original_excess, '+.2f')}.")
        )
    meaning = (
        "Advantage: how much more often forget rows are called members than test rows. "
        "0 is best, and intervals are 95%."
    )
    return Group(*lines, plain(meaning, "dim"), plain(finding.caveat, "dim"))
