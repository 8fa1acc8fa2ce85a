"""Lines about the records check that the terminal and the HTML report share."""

from vestige.report.text import percent
from vestige.results.records import RecordsFinding
from vestige.results.swap import SwapResult
from vestige.stats.intervals import Estimate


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
