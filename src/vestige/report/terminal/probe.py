"""A probe of the weights in the terminal."""

from rich.console import Group, RenderableType

from vestige.report.text import percent, plain, table, with_interval
from vestige.results.probe import ProbeResult


def probe_view(result: ProbeResult) -> RenderableType:
    figures = ["Probe, forgotten", "Probe, retained"]
    if result.target is not None:
        figures.append(f"Steps to relearn {percent(result.target)}")
    models = table("Model", *figures, title=f"Forgotten classes: {', '.join(map(str, result.forgotten))}")
    for each in (result.model, *result.references, *filter(None, [result.original])):
        steps = f"over {result.max_steps}" if each.relearning_steps is None else str(each.relearning_steps)
        cells = [percent(each.forget_accuracy), percent(each.retain_accuracy), steps]
        models.add_row(each.name, *cells[: len(figures)])
    excess = with_interval(result.excess, "+.1f", 100)
    lines = [f"Probe excess over retraining: {excess} points."]
    if result.excess.low is not None and result.excess.low > 0:
        lines[0] += " The interval is above 0, so knowledge is left."
    if (index := result.anamnesis_index) is not None:
        lines.append(f"Relearning takes {index:.2f} times the retrained steps; far below 1 is suspect.")
    lines.append("Neither figure can clear a model: audit its outputs too.")
    notes = [plain(f"Warning: {warning}", "yellow") for warning in result.warnings]
    return Group(models, plain(""), *map(plain, lines), *notes)
