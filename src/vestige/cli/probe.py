"""`vestige probe`: what a network's weights hold about forgotten classes."""

from typing import Annotated, Any

import typer

from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, check_destinations, deliver, exit_by
from vestige.cli.model_options import ClassesOption, DataArgument, ModelArgument, with_model_options
from vestige.cli.policy import DetailsOption
from vestige.errors import require_extra


@with_model_options(
    "recipe", "dropped", "values", "regression", "output_name", "chat", "bfloat16", "recovery_lr"
)
def command(
    model: ModelArgument,
    data: DataArgument,
    options: dict[str, Any],
    forgotten: ClassesOption,
    original: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model before unlearning, or its weights.")
    ] = None,
    references: Annotated[
        list[str] | None, typer.Option("--reference", metavar="MODEL", help="A retrained model. Repeatable.")
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="NAME", help="The last linear layer.")] = None,
    lr: Annotated[float | None, typer.Option(metavar="RATE", help="The rate for relearning.")] = None,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="When relearning gives up.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the result.")] = 0,
    json: JsonOption = None,
    report: ReportOption = None,
    details: DetailsOption = False,
    check: CheckOption = False,
) -> None:
    """Tell from a network's weights whether it forgot some classes."""
    require_extra("torch", "train", "vestige probe")
    from vestige.api.probe import probe

    check_destinations(json, report, [model, data, original, *(references or ()), *options.values()])
    options |= {
        name: value for name, value in {"lr": lr, "max_steps": max_steps}.items() if value is not None
    }
    options |= {"original": original, "references": references}
    result = probe(model, data=data, forgotten=forgotten, head=head, seed=seed, **options)
    deliver(result, json, report, details)
    if check:
        exit_by(result.verdict)
