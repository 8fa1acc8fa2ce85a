"""`vestige column`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.api.audit_column import audit_column
from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, check_destinations, deliver
from vestige.cli.filing import MethodOption, ModelVersionOption, OperatorOption, RequestOption
from vestige.cli.policy import DetailsOption, FailOnOption, SeedOption, ToleranceOption, exit_as_asked
from vestige.cli.reading import with_reading_options
from vestige.errors import InputError
from vestige.readers.reading import read_column, read_outputs


@with_reading_options
def command(
    outputs: Annotated[Path, typer.Argument(metavar="OUTPUTS", help="The outputs on held-out rows.")],
    shuffled: Annotated[Path, typer.Argument(metavar="SHUFFLED", help="The same with the column shuffled.")],
    data: Annotated[Path, typer.Option(metavar="TABLE", help="Those rows, with the column's true values.")],
    name: Annotated[str, typer.Option(metavar="COLUMN", help="The column that was to be forgotten.")],
    reading: dict[str, Any],
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="The rows' true classes.")] = None,
    reference: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The outputs of a model retrained without it. Repeatable."),
    ] = None,
    tolerance: ToleranceOption = None,
    seed: SeedOption = 0,
    json: JsonOption = None,
    report: ReportOption = None,
    details: DetailsOption = False,
    check: CheckOption = False,
    fail_on: FailOnOption = None,
    request: RequestOption = None,
    model_version: ModelVersionOption = None,
    method: MethodOption = None,
    operator: OperatorOption = None,
) -> None:
    """Tell whether a model forgot one of its input columns."""
    check_destinations(json, report, [outputs, shuffled, data, labels, *(reference or [])])
    if outputs.resolve() == shuffled.resolve():
        raise InputError(f"{shuffled}: is given twice. Run the model again, with the column shuffled.")
    model = read_outputs(outputs, labels=labels, **reading)
    values = read_column(data, name, outputs, model, **reading)
    result = audit_column(
        model, shuffled, values, name=name, references=reference, tolerance=tolerance, seed=seed, **reading
    ).filed(request=request, model_version=model_version, method=method, operator=operator)
    deliver(result, json, report, details)
    exit_as_asked(result.verdict, check, fail_on)
