"""What `probe` returns, and how it prints."""

from typing import Literal

from rich.console import Group, RenderableType

from vestige.files import PathLike, write_text
from vestige.report.text import as_string, percent, plain, table, with_interval
from vestige.results.base import Record, Result
from vestige.stats.intervals import Estimate


class Probed(Record):
    """One model's figures. Accuracies are fractions of the test rows."""

    name: str
    forget_accuracy: float
    """The linear probe's, on the forgotten classes. At the retrained models' level is good."""
    retain_accuracy: float
    """The linear probe's, on the other classes. Higher is good."""
    relearning_steps: int | None
    """None where `max_steps` were not enough, or relearning was not measured."""


class Probe(Result):
    """What a model's weights hold about the forgotten classes, beside retrained models."""

    kind: Literal["probe"] = "probe"
    forgotten: list[int]
    model: Probed
    references: list[Probed]
    original: Probed | None
    excess: Estimate
    """The probe's forget accuracy less the references' mean. Above zero means that more is left."""
    target: float | None
    """The accuracy on the forgotten classes that counts as relearnt; None without the original."""
    max_steps: int
    anamnesis_index: float | None
    """Relearning steps as a share of the references' mean. Far below 1 means that knowledge is left."""

    def save(self, path: PathLike) -> None:
        """Write the result as JSON."""
        write_text(path, self.to_json())

    def __rich__(self) -> RenderableType:
        figures = ["Probe, forgotten", "Probe, retained"]
        if self.target is not None:
            figures.append(f"Steps to relearn {percent(self.target)}")
        models = table("Model", *figures, title=f"Forgotten classes: {', '.join(map(str, self.forgotten))}")
        for each in (self.model, *self.references, *filter(None, [self.original])):
            steps = f"over {self.max_steps}" if each.relearning_steps is None else str(each.relearning_steps)
            cells = [percent(each.forget_accuracy), percent(each.retain_accuracy), steps]
            models.add_row(each.name, *cells[: len(figures)])
        excess = with_interval(self.excess, "+.1f", 100)
        lines = [f"Probe excess over retraining: {excess} points."]
        if self.excess.low is not None and self.excess.low > 0:
            lines[0] += " The interval is above 0, so knowledge is left."
        if (index := self.anamnesis_index) is not None:
            lines.append(f"Relearning takes {index:.2f} times the retrained steps; far below 1 is suspect.")
        lines.append("Neither figure can clear a model: audit its outputs too.")
        notes = [plain(f"Warning: {warning}", "yellow") for warning in self.warnings]
        return Group(models, plain(""), *map(plain, lines), *notes)

    def __repr__(self) -> str:
        return as_string(self.__rich__())

    __str__ = __repr__
