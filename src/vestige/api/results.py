"""The results that users get: the data of `results`, joined to their builders in `report`."""

from typing import TYPE_CHECKING, Self

from rich.console import RenderableType

from vestige.files import PathLike, write_text
from vestige.report import terminal
from vestige.report.document import Document
from vestige.report.folders import without_folders
from vestige.report.kinds.audit import audit_document
from vestige.report.kinds.column import column_document
from vestige.report.kinds.probe import probe_document
from vestige.report.kinds.receipt import receipt_document
from vestige.report.kinds.records import exposure_csv
from vestige.report.kinds.study import study_document
from vestige.report.kinds.swap import swap_document
from vestige.results.audit import AuditResult
from vestige.results.base import Result
from vestige.results.column import ColumnResult
from vestige.results.probe import ProbeResult
from vestige.results.receipt import ReceiptResult
from vestige.results.study import StudyResult
from vestige.results.swap import SwapResult
from vestige.tables.names import encodable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown(Result):
    """A result that prints, saves and reports itself. A subclass supplies `document`.

    The HTML setter is imported on use, as Matplotlib and Jinja would slow every audit's start.
    """

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_construct(**dict(result))

    def document(self) -> Document:
        raise NotImplementedError

    def __rich__(self) -> RenderableType:
        return terminal.view(self.document())

    def __repr__(self) -> str:
        return terminal.as_string(self.__rich__())

    __str__ = __repr__

    def details(self) -> str:
        """All of the report but its pictures, as `--details` prints it."""
        return terminal.as_string(terminal.view(self.document(), details=True))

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
        texts = {name: encodable(str(value)) for name, value in given.items() if value is not None}
        filing = self.provenance.filing.model_copy(update=texts)
        provenance = self.provenance.model_copy(update={"filing": filing})
        return self.model_copy(update={"provenance": provenance})

    def save(self, path: PathLike) -> None:
        """Write the result as JSON."""
        write_text(path, self.to_json(), private=self._names_people())

    def report(self, path: PathLike) -> None:
        """Write the result as one HTML file that works offline."""
        write_text(path, self.to_html(), private=self._names_people())

    def _names_people(self) -> bool:
        return False

    def to_html(self) -> str:
        from vestige.report import html

        return html.page(without_folders(self).document())

    def figures(self) -> dict[str, "Figure"]:
        """The report's pictures by name, as Matplotlib figures."""
        from vestige.report import html

        return html.figures(without_folders(self).document())

    def _repr_html_(self) -> str:
        from vestige.report import html

        return html.embedded(without_folders(self).document())


class Audit(Shown, AuditResult):
    """What `vestige.audit` returns. Its fields are the keys of the JSON."""

    @classmethod
    def of(cls, result: Result) -> Self:
        assert isinstance(result, AuditResult)
        return cls.model_construct(**vars(result)).deferring(result._run_attacks)

    def document(self) -> Document:
        return audit_document(self)

    def __rich__(self) -> RenderableType:
        return terminal.view(audit_document(self, brief=True))

    def _names_people(self) -> bool:
        exposure = None if self.records is None else self.records.exposure
        return exposure is not None and exposure.show_ids

    def save_exposure(self, path: PathLike) -> None:
        """Write the most exposed people or records as a private CSV file: as many as `most_listed` kept."""
        write_text(path, exposure_csv(self.records), private=True)


class Receipt(Shown, ReceiptResult):
    """What `vestige.verify` returns. `report` writes the page to file."""

    def document(self) -> Document:
        return receipt_document(self)


class Swap(Shown, SwapResult):
    """The result of a SWAP test. It prints itself; `save` writes JSON and `report` HTML."""

    def document(self) -> Document:
        return swap_document(self)


class ColumnAudit(Shown, ColumnResult):
    """What `vestige.audit_column` returns. Its fields are the keys of the JSON."""

    def document(self) -> Document:
        return column_document(self)


class Study(StudyResult, Shown):
    """What `vestige.run` returns."""

    def document(self) -> Document:
        return study_document(self)


class Probe(Shown, ProbeResult):
    """What a model's weights hold about the forgotten classes, beside retrained models."""

    def document(self) -> Document:
        return probe_document(self)
