"""What makes a result print, save and draw itself."""

from typing import TYPE_CHECKING, Self

from rich.console import RenderableType

from vestige.files import PathLike, write_text
from vestige.report.text import as_string
from vestige.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown(Result):
    """The base of the results that users get. A subclass supplies `__rich__`, its terminal view."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_construct(**dict(result))

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_string(self.__rich__())

    __str__ = __repr__

    def save(self, path: PathLike) -> None:
        """Write the result as JSON."""
        write_text(path, self.to_json())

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
