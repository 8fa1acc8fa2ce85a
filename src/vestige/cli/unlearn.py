"""`vestige unlearn`: make a model forget, save it in the form in which it came, and check what was saved."""

from typing import Annotated, Any

import typer
from rich.console import Console

from vestige.cli.delivery import CheckOption, exit_by, say
from vestige.cli.model_options import (
    ClassesOption,
    DataArgument,
    FolderOption,
    IdsOption,
    LedgerOption,
    ModelArgument,
    assignments,
    with_model_options,
)
from vestige.plurals import counted


@with_model_options("dropped", "values", "output_name")
def command(
    model: ModelArgument,
    data: DataArgument,
    out: FolderOption,
    options: dict[str, Any],
    forgotten: ClassesOption = None,
    forget_ids: IdsOption = None,
    ledger: LedgerOption = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="An approximate one from `vestige list`, or module:Name."),
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A method's setting. Repeatable.")
    ] = None,
    stop: Annotated[
        bool | None,
        typer.Option(
            help="Let the stop rule find the rate and the epochs, as by default.", show_default=False
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the result.")] = 0,
    check: CheckOption = False,
) -> None:
    """Make a model forget people, rows or classes, save it as a new model, and check it."""
    from vestige.api.unlearn import REPORT_FILE, unlearn
    from vestige.folders import private_twin

    changes = assignments("--set", ",".join(settings)) if settings else None
    options |= {"forgotten": forgotten, "forget_ids": forget_ids, "ledger": ledger}
    result = unlearn(model, method, data=data, out=out, settings=changes, stop=stop, seed=seed, **options)
    rows, private = (
        result.record.rows,
        out.with_name(private_twin(out).name) if out.name else private_twin(out),
    )
    say(
        f"Forgot {counted(rows['forget'], 'training row')} by {result.method} in {result.record.seconds:g} "
        f"s, and kept {rows['retain']:,}."
    )
    for note in result.notes:
        say(note, "yellow")
    if result.audit is not None:
        Console(highlight=False).print(result.audit)
    say(f"Wrote the model to {out}, which can be passed on.")
    report = "" if result.audit is None else f" and {REPORT_FILE}"
    say(f"Keep {private} private: it holds the ledger{report}, and the next request needs it.")
    if method is None and result.verdict == "leak":
        say("The new model still leaks. Do not put it into service.", "red")
    if check or (method is None and result.verdict == "leak"):
        exit_by(result.verdict or "inconclusive")
