"""A probe of the weights in the terminal."""

from rich.console import Group, RenderableType

from vestige.report.text import percent, plain, table, verdict_line, with_interval
from vestige.results.probe import ProbeResult


def probe_view(result: ProbeResult) -> RenderableType:
    figures = ["Probe, forgotten", "Probe, retained"]
    if result.target is not None:
        figures.append(f"Steps to relearn {percent(result.target)}")
    names = result.audit.forgotten if result.audit else map(str, result.forgotten)
    models = table("Model", *figures, title=f"Forgotten classes: {', '.join(names)}")
    for each in result.models:
        cells = [percent(each.forget_accuracy), percent(each.retain_accuracy), result.steps_of(each)]
        models.add_row(result.name_of(each), *cells[: len(figures)])
    lines = []
    if result.excess is not None:
        lines.append(f"Probe excess over retraining: {with_interval(result.excess, '+.1f', 100)} points.")
    if (index := result.anamnesis_index) is not None:
        lines.append(f"Relearning takes {index:.2f} times the retrained steps; far below 1 is suspect.")
    lines.append("These figures are context: the verdict rests on the outputs and the features.")
    notes = [plain(f"Warning: {warning}", "yellow") for warning in result.warnings]
    ruling = [] if result.audit is None else [verdict_line(result.audit.verdict, result.reason), plain("")]
    advice = [] if result.audit is None else [plain(f"Next: {result.audit.advice}")]
    return Group(*ruling, models, plain(""), *map(plain, lines), *advice, *notes)
