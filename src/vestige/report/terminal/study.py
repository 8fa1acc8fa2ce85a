"""A study in the terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group as Stack
from rich.console import RenderableType

from vestige.report.standings import DAMAGE, beside_ranks, headline_of, key_to_ranks, rank_rule, verdicts_of
from vestige.report.text import percent, plain, table, with_interval
from vestige.results.study import Group, StudyResult
from vestige.stats.intervals import Estimate


def study_view(result: StudyResult) -> RenderableType:
    parts: list[RenderableType] = [plain(f"{result.name}: {result.network} on {result.data}", "bold")]
    for group in result.groups:
        parts += ["", _standings(result, group)]
        parts += [plain(f"* {DAMAGE}", "red")] * any(standing.damaged for standing in group.standings)
    parts += [
        "",
        plain(key_to_ranks(result), "dim"),
        plain(rank_rule(result), "dim"),
    ]
    parts += [plain(line, "red") for line in _failures(result)]
    return Stack(*parts, *(plain(f"Warning: {warning}", "yellow") for warning in result.warnings))


def _failures(result: StudyResult) -> Iterator[str]:
    """Each method's first, as the rest are mostly the same."""
    for method, count in Counter(cell.method for cell in result.failed).items():
        reason = next(cell.reason for cell in result.failed if cell.method == method)
        yield f"Failed: {reason}" + f" ({count - 1} more of {method}: see the report.)" * (count > 1)


def _standings(result: StudyResult, group: Group) -> RenderableType:
    headline, columns = headline_of(result).heading, beside_ranks(result, group)
    title = f"{group.name} ({group.training_rows:,} training rows)"
    made = table("Method", "Rank", headline, *columns, "Verdict", title=title)
    made.padding = (0, 0, 0, 1)  # so that it fits 80 columns
    for standing in group.standings:
        means = [result.mean(metric, group.name, standing.method) for metric in columns.values()]
        figures = [percent(None if mean is None else mean.value) for mean in means]
        rank = plain(str(standing.rank or "–") + "*" * standing.damaged, "red" * standing.damaged)
        made.add_row(
            plain(standing.method),
            rank,
            _short(standing.headline, result),
            *figures,
            "\n".join(verdicts_of(standing)),
        )
    return made


def _short(estimate: Estimate | None, result: StudyResult) -> str:
    if estimate is None or estimate.high is None:
        return with_interval(estimate, "z.2f")
    if result.forgets == "records":  # Q's interval is lopsided
        return with_interval(estimate).replace(" to ", "–")
    return f"{estimate.value:z.2f} ±{estimate.high - estimate.value:.2f}"
