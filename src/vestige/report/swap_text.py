"""A SWAP test in the terminal."""

from rich.console import Group, RenderableType
from rich.table import Table

from vestige.report.shown import Shown
from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.swap import SwapResult


class Swap(Shown, SwapResult):
    """The result of a SWAP test. It prints itself; `save` writes JSON and `report` HTML."""

    def __rich__(self) -> RenderableType:
        pairs = "1 pair" if self.pairs == 1 else f"{self.pairs} pairs, each"
        rows = ", ".join(f"{count:,} {role}" for role, count in self.rows.items() if count)
        setter = "no attack has any advantage" if self.quality == 1 else f"set by the {self.set_by} attack"
        lines: list[RenderableType] = [
            verdict_line(self.verdict, self.reason),
            "",
            plain(f"Unlearning Quality: {with_interval(self.quality_interval, '.3f')}, {setter}.", "bold"),
            plain(f"Retraining scores 1. {self.caveat}"),
            plain(f"{pairs} with {rows} rows. Intervals are 95%."),
            plain(_accuracies(self)),
            *([plain(_before(self))] if self.original_quality is not None else []),
            "",
            _attacks(self),
            plain(
                "Advantage: how much more often a record is called a member when forgotten than when unseen.",
                "dim",
            ),
            plain("Side by side compares both models on each record. It counts for the verdict only.", "dim"),
            plain(_plain_mia(self), "dim"),
        ]
        lines += [plain(f"Skipped {skipped.check}: {skipped.reason}.", "dim") for skipped in self.skipped]
        lines += [plain(f"Warning: {warning}", "yellow") for warning in self.warnings]
        return Group(*lines)


def _accuracies(result: SwapResult) -> str:
    retain, forget, test = map(
        percent, (result.retain_accuracy, result.forget_accuracy, result.test_accuracy)
    )
    return f"Accuracy: retain {retain}, forget {forget}, test {test}."


def _before(result: SwapResult) -> str:
    retained = percent(result.original_retain_accuracy)
    without = " without U-LiRA" if "u-lira" in result.attacks else ""
    return f"Before unlearning: quality {result.original_quality:.3f}{without}, retain accuracy {retained}."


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
        else f"Without swapping: confidence AUROC {scores.auroc:.3f}."
    )
