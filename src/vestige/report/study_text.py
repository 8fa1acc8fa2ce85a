"""A study in the terminal."""

from rich.console import Group as Stack
from rich.console import RenderableType

from vestige.report.shown import Shown
from vestige.report.tables import verdicts_of
from vestige.report.text import percent, plain, table, with_interval
from vestige.results.study import Group, StudyResult, metric_name
from vestige.stats.intervals import Estimate

_FAILURES_SHOWN = 10
_KEYS = {
    "classes": "Forget, Recovered, Retain: test accuracy on the forgotten classes as claimed, on them after "
    "the default attack, and on the others. Excess: what the outputs hold beyond retraining. Lower is "
    "better, but a ruined model scores low too, so read it beside Retain.",
    "records": "Q: Unlearning Quality; 1 is as good as retraining, but a ruined model scores 1 too, so read "
    "it beside the accuracies on retained and on test rows. MIA: AUROC of the plain confidence attack.",
}


class Study(StudyResult, Shown):
    """What `vestige.run` returns."""

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [plain(f"{self.name}: {self.network} on {self.data}", "bold")]
        for group in self.groups:
            parts += ["", _standings(self, group)]
        parts += ["", plain(_KEYS[self.forgets], "dim")]
        parts += [plain("#: 1 + the methods that beat it in a paired test. Intervals are 95%.", "dim")]
        reasons = list(dict.fromkeys(cell.reason for cell in self.failed))
        parts += [plain(f"Failed: {reason}", "red") for reason in reasons[:_FAILURES_SHOWN]]
        if len(reasons) > _FAILURES_SHOWN:
            parts += [plain(f"{len(reasons) - _FAILURES_SHOWN} more failures are in results.json.", "red")]
        return Stack(*parts, *(plain(f"Warning: {warning}", "yellow") for warning in self.warnings))


def _standings(result: StudyResult, group: Group) -> RenderableType:
    if result.attack is None:
        headline, columns = "Q", {"Retain": "retain_accuracy", "Test": "test_accuracy"}
        columns["MIA"] = "mia_auroc"
    else:
        recovered = metric_name("forget_accuracy", result.attack)
        headline = "Excess"
        columns = {"Forget": "forget_accuracy", "Recovered": recovered, "Retain": "retain_accuracy"}
    title = f"{group.name} ({group.training_rows:,} training rows)"
    made = table("Method", "#", headline, *columns, "Verdict", title=title)
    made.padding = (0, 0, 0, 1)  # so that it fits 80 columns
    for standing in group.standings:
        means = [result.mean(metric, group.name, standing.method) for metric in columns.values()]
        figures = [percent(None if mean is None else mean.value) for mean in means]
        row = [standing.method, str(standing.rank or "–"), _short(standing.headline, result), *figures]
        made.add_row(*map(plain, row), "\n".join(verdicts_of(standing).split(", ")))
    return made


def _short(estimate: Estimate | None, result: StudyResult) -> str:
    if estimate is None or estimate.high is None:
        return with_interval(estimate)
    if result.forgets == "records":  # Q's interval is lopsided
        return with_interval(estimate).replace(" to ", "–")
    return f"{estimate.value:z.2f} ±{estimate.high - estimate.value:.2f}"
