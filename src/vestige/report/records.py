"""Lines about the records check that the terminal and the HTML report share."""

from collections.abc import Sequence

from vestige.report.text import percent
from vestige.results.base import InputFile
from vestige.results.column import ColumnResult
from vestige.results.records import RecordsFinding
from vestige.results.swap import SwapResult
from vestige.stats.intervals import Estimate

# Under any other ruling an advantage decided nothing, and a small one would read as a pass.
RESTS_ON_ADVANTAGE = (None, "told-apart", "forgotten-too-hard", "within-tolerance", "more-records")
COLUMN_RESTS_ON_EXCESS = ("reveals-column", "within-tolerance", "more-records")
_MODELS = {
    "outputs": "Audited model",
    "shuffled": "The same, shuffled",
    "first": "After unlearning, first half",
    "second": "After unlearning, second half",
    "original": "Before unlearning",
    "reference": "Given as retrained",
    "shadow": "Shadow model",
    "u-lira shadow": "Shadow models for U-LiRA",
}


def points(size: float) -> str:
    """An advantage as the sentences give it, such as a tolerance of 10%."""
    return f"{100 * size:.3g}%"


def models_compared(inputs: Sequence[InputFile]) -> list[tuple[str, str]]:
    """The names of the models in each role."""
    names = {
        heading: [each.name for each in inputs if each.role == role] for role, heading in _MODELS.items()
    }
    return [(heading, "; ".join(some)) for heading, some in names.items() if some]


def deciding_size(finding: RecordsFinding) -> Estimate | None:
    if finding.code == "shifted":
        return finding.side_by_side
    return finding.size if finding.code in RESTS_ON_ADVANTAGE else None


def rows_tested(result: ColumnResult) -> str:
    return f"{result.rows:,} rows" + ("" if result.people is None else f" of {result.people:,} people")


def who(result: RecordsFinding | SwapResult) -> str:
    grouped = result.people if isinstance(result, SwapResult) else result.forget_people
    return "people" if grouped else "records"


def sets_compared(finding: RecordsFinding) -> str:
    if finding.forget_people is None:
        return f"{finding.forget_rows:,} forgotten records against {finding.test_rows:,} unseen ones"
    return (
        f"{finding.forget_people:,} forgotten people ({finding.forget_rows:,} rows) against "
        f"{finding.test_people:,} unseen ones ({finding.test_rows:,} rows)"
    )


def outcome(result: RecordsFinding | SwapResult, role: str) -> str | None:
    """The accuracy or the mean loss on the rows of one role, such as "forget"."""
    for measure in ("accuracy", "loss"):
        if (found := getattr(result, f"{role}_{measure}")) is not None:
            value = found.value if isinstance(found, Estimate) else found
            return percent(value) if measure == "accuracy" else f"{value:.3g}"
    return None


def outcomes(result: RecordsFinding | SwapResult) -> str:
    shown = [f"{role} {found}" for role in ("retain", "forget", "test") if (found := outcome(result, role))]
    return (
        f"{'Accuracy' if result.forget_loss is None else 'Mean loss'}: {', '.join(shown)}." if shown else ""
    )


def forget_quality_line(finding: RecordsFinding) -> str:
    p_value = finding.forget_quality
    return "" if p_value is None else f"TOFU's forget quality: p = {p_value:.2g} (not part of the verdict)."


def exposure_line(finding: RecordsFinding) -> str:
    exposure = finding.exposure
    if exposure is None or not exposure.exposed:
        return ""
    return (
        f"Exposed on their own: {exposure.exposed:,} of {exposure.tested:,} {who(finding)}, with at most "
        f"{exposure.false_discovery_rate:.0%} false marks expected. --exposure FILE.csv lists them."
    )
