"""`vestige report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vestige.api.saved import load_result
from vestige.cli.filing import MethodOption, ModelVersionOption, OperatorOption, RequestOption
from vestige.errors import InputError
from vestige.files import check_targets
from vestige.report.text import printable


class FigureFormat(StrEnum):
    PDF = "pdf"
    PNG = "png"


def command(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT.json", help="A saved audit, probe, SWAP test or study.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="The HTML file. By default, RESULT.html."),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each figure as a file in this folder.")
    ] = None,
    figure_format: Annotated[
        FigureFormat, typer.Option(help="The format of those files.")
    ] = FigureFormat.PDF,
    request: RequestOption = None,
    model_version: ModelVersionOption = None,
    method: MethodOption = None,
    operator: OperatorOption = None,
) -> None:
    """Render a saved result as an HTML report."""
    from vestige.report.charts.export import save_figure

    loaded = load_result(result).filed(
        request=request, model_version=model_version, method=method, operator=operator
    )
    output = output or result.with_suffix(".html")
    if output.suffix.lower() in (".pdf", ".png", ".json"):
        raise InputError(
            f"{output}: the report is HTML, so end its name in .html. For a PDF, print it from a browser; "
            "for the pictures, use --figures."
        )
    if figures is not None and figures.exists() and not figures.is_dir():
        raise InputError(f"{figures}: is a file; --figures takes a folder.")
    drawn = (
        {} if figures is None else {figures / f"{n}.{figure_format}": f for n, f in loaded.figures().items()}
    )
    check_targets([output, *drawn], [result])
    loaded.report(output)
    typer.echo(printable(f"Report: {output}"))
    for path, figure in drawn.items():
        save_figure(figure, path)
        typer.echo(printable(f"Figure: {path}"))
