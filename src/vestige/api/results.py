"""The results that users get: the data of `results`, joined to the views of `report`."""

from typing import TYPE_CHECKING, Self

from rich.console import RenderableType

from vestige.files import PathLike, write_text
from vestige.report.exposure import exposure_csv
from vestige.report.terminal.audit import audit_view
from vestige.report.terminal.column import column_view
from vestige.report.terminal.probe import probe_view
from vestige.report.terminal.study import study_view
from vestige.report.terminal.swap import swap_view
from vestige.report.text import as_string
from vestige.results.audit import AuditResult
from vestige.results.base import Filing, Result
from vestige.results.column import ColumnResult
from vestige.results.probe import ProbeResult
from vestige.results.study import StudyResult
from vestige.results.swap import SwapResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Printed(Result):
    """A result that prints and saves itself. A subclass supplies `__rich__`, its terminal view."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_construct(**dict(result))

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_string(self.__rich__())

    __str__ = __repr__

    def filed(
        self,
        *,
        request: str | None = None,
        model_version: str | None = None,
        method: str | None = None,
        operator: str | None = None,
    ) -> Self:
        """A copy whose JSON and report say what it is filed under. None leaves a field as it is."""
        given = {"request": request, "model_version": model_version, "method": method, "operator": operator}
        fields = dict(self.provenance.filing) | {
            name: str(it) for name, it in given.items() if it is not None
        }
        provenance = self.provenance.model_copy(update={"filing": Filing(**fields)})
        return self.model_copy(update={"provenance": provenance})

    def save(self, path: PathLike) -> None:
        """Write the result as JSON."""
        write_text(path, self.to_json())


class Shown(Printed):
    """A result that also has an HTML report."""

    def report(self, path: PathLike) -> None:
        """Write the result as one HTML file that works offline."""
        from vestige.report.html import page

        write_text(path, page(self))

    def figures(self) -> dict[str, "Figure"]:
        """The report's pictures by name, as Matplotlib figures."""
        from vestige.report.html import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from vestige.report.html import embedded

        return embedded(self)


class Audit(Shown, AuditResult):
    """What `vestige.audit` returns. Its fields are the keys of the JSON."""

    def __rich__(self) -> RenderableType:
        return audit_view(self)

    def details(self) -> str:
        """Every figure, as `vestige audit --details` prints it."""
        return as_string(audit_view(self, details=True))

    def save_exposure(self, path: PathLike) -> None:
        """Write the most exposed people or records as CSV: as many as `most_listed` kept."""
        write_text(path, exposure_csv(self.records))


class Swap(Shown, SwapResult):
    """The result of a SWAP test. It prints itself; `save` writes JSON and `report` HTML."""

    def __rich__(self) -> RenderableType:
        return swap_view(self)

    def details(self) -> str:
        """Every figure, as `vestige swap score --details` prints it."""
        return as_string(swap_view(self, details=True))


class ColumnAudit(Shown, ColumnResult):
    """What `vestige.audit_column` returns. Its fields are the keys of the JSON."""

    def __rich__(self) -> RenderableType:
        return column_view(self)

    def details(self) -> str:
        """Every figure, as `vestige column --details` prints it."""
        return as_string(column_view(self, details=True))


class Study(StudyResult, Shown):
    """What `vestige.run` returns."""

    def __rich__(self) -> RenderableType:
        return study_view(self)


class Probe(Shown, ProbeResult):
    """What a model's weights hold about the forgotten classes, beside retrained models."""

    def __rich__(self) -> RenderableType:
        return probe_view(self)
