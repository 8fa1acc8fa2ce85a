"""`vestige swap`: the SWAP test for models from any framework."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.api.swap_score import score_pairs
from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, check_destinations, deliver, exit_by
from vestige.cli.reading import with_reading_options
from vestige.errors import InputError
from vestige.outputs.reading import read_outputs
from vestige.records.swap.plan_files import plan_files, read_weights, with_planned_split, write_plan
from vestige.records.swap.splits import ALPHA, draw_split
from vestige.report.text import printable
from vestige.verdicts.record_limits import TOLERANCE, RecordLimits

command = typer.Typer(
    help="Test whether records were forgotten, by exchanging the forget and test sets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@command.command()
def plan(
    rows: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**8, help="The number of rows in the data set.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write the two files.")],
    alpha: Annotated[float, typer.Option(metavar="A", help="The share of training rows to forget.")] = ALPHA,
    calibration: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of rows to keep from both models.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed gives another pair.")] = 0,
) -> None:
    """Write a random split and its swap, as two id,split files."""
    split = draw_split(rows, alpha=alpha, calibration=calibration, seed=seed)
    write_plan(split, out)
    first, second = (printable(str(path)) for path in plan_files(out))
    spare = f", {len(split.calibration):,} calibration" if len(split.calibration) else ""
    typer.echo(
        f"Wrote {first} and {second}: {len(split.retain):,} retain, {len(split.forget):,} forget, "
        f"{len(split.test):,} test{spare}. Ids are row numbers from 0.\n"
        "For each file: train on its retain and forget rows, unlearn its forget rows, and save the\n"
        "unlearned model's logits and the labels for all rows. Then run:\n"
        f"  vestige swap score FIRST SECOND --plan {printable(str(out))}"
    )
    if len(split.forget) < (least := RecordLimits().least_rows):
        typer.echo(
            f"Warning: a verdict needs at least {least} forget rows. Raise --alpha, or add pairs.",
            err=True,
        )


@command.command()
@with_reading_options
def score(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FIRST SECOND", help="Two unlearned models' outputs. More pairs may follow."),
    ],
    reading: dict[str, Any],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The true classes, if the outputs lack them.")
    ] = None,
    plans: Annotated[
        list[Path] | None,
        typer.Option("--plan", metavar="DIR", help="Take the splits from a plan. Give one for each pair."),
    ] = None,
    shadow: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A shadow model's outputs, on its own retain and test rows."),
    ] = None,
    sensitivity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An id,weight file: how much each record counts.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="SIZE", help="The advantage to stay below for no-leak-found.")
    ] = TOLERANCE,
    json: JsonOption = None,
    report: ReportOption = None,
    check: CheckOption = False,
) -> None:
    """Give the Unlearning Quality, its interval and a verdict."""
    if len(files) % 2:
        raise InputError(f"outputs come in pairs, FIRST and SECOND, but the number of files is {len(files)}.")
    splits = [path for folder in plans or [] for path in plan_files(folder)]
    if splits and len(splits) != len(files):
        raise InputError(f"give one --plan for each pair: {len(files) // 2}, not {len(splits) // 2}.")
    check_destinations(json, report, [*files, *splits, labels, shadow, sensitivity])

    models = [read_outputs(path, labels=labels, **reading) for path in files]
    if splits:
        models = [with_planned_split(model, path) for model, path in zip(models, splits, strict=True)]
    result = score_pairs(
        list(zip(models[::2], models[1::2], strict=True)),
        shadow=None if shadow is None else read_outputs(shadow, **reading),
        sensitivity=None if sensitivity is None else read_weights(sensitivity),
        planned=bool(splits),
        tolerance=tolerance,
    )
    deliver(result, json, report)
    if check:
        exit_by(result.verdict)
