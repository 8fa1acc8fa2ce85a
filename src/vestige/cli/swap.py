"""`vestige swap`: the SWAP test for models from any framework."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from vestige.api.swap_score import Halves, score_pairs
from vestige.audits.records.limits import LEAST_UNITS
from vestige.audits.records.swap.plan_files import (
    Roster,
    plan_files,
    read_request,
    read_roster,
    read_weights,
    with_planned_split,
    write_plan,
)
from vestige.audits.records.swap.splits import ALPHA, Owners
from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, check_destinations, deliver
from vestige.cli.filing import MethodOption, ModelVersionOption, OperatorOption, RequestOption
from vestige.cli.policy import (
    DetailsOption,
    FailOnOption,
    RandomSplitOption,
    SeedOption,
    ToleranceOption,
    exit_as_asked,
)
from vestige.cli.reading import with_reading_options
from vestige.errors import InputError
from vestige.files import check_targets
from vestige.readers.reading import read_outputs
from vestige.report.text import printable

command = typer.Typer(
    help="Test whether records were forgotten, by exchanging the forget and test sets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@command.command()
def plan(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write the two files.")],
    rows: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10**8, help="The number of rows in the data set.")
    ] = None,
    groups: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Whose each row is: one group a line, or the data's own table."),
    ] = None,
    group_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of --groups that holds them.")
    ] = None,
    within: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Test inside a request: its people, or else its ids, one a line."),
    ] = None,
    alpha: Annotated[float, typer.Option(metavar="A", help="The share of training rows to forget.")] = ALPHA,
    calibration: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of rows to keep from both models.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed gives another pair.")] = 0,
) -> None:
    """Write a random split and its swap, as two id,split files."""
    roster = _roster(rows, groups, group_column)
    owners = Owners(len(roster.ids), roster.groups, None if within is None else read_request(within, roster))
    split = owners.draw(alpha, calibration, seed)
    check_targets([*plan_files(out)], [groups, within])
    write_plan(owners.rows_of(split), roster, out)
    first, second = (printable(str(path)) for path in plan_files(out))
    spare = f", {len(split.calibration):,} calibration" if len(split.calibration) else ""
    counted = ". Ids are row numbers from 0" if groups is None else f" people, with {len(roster.ids):,} rows"
    typer.echo(
        f"Wrote {first} and {second}: {len(split.retain):,} retain, {len(split.forget):,} forget, "
        f"{len(split.test):,} test{spare}{counted}.\n"
        "For each file: train on its retain and forget rows, unlearn its forget rows, and save the\n"
        "unlearned model's logits and the labels, or its losses, for all rows. Then run:\n"
        f"  vestige swap score FIRST SECOND --plan {printable(str(out))}"
    )
    least, unit = LEAST_UNITS, "rows" if groups is None else "people"
    if len(split.forget) < least:
        step = "Raise --alpha, or add" if within is None else "Add"
        typer.echo(
            f"Warning: a verdict seldom comes from fewer than {least} forget {unit}. {step} pairs.", err=True
        )


def _roster(rows: int | None, groups: Path | None, group_column: str | None) -> Roster:
    if groups is None:
        if rows is None or group_column is not None:
            raise InputError("give the number of rows with --rows, or whose each row is with --groups FILE.")
        return Roster(np.arange(rows).astype(np.str_))
    roster = read_roster(groups, group_column)
    if rows not in (None, len(roster.ids)):
        raise InputError(f"{groups}: has {len(roster.ids):,} rows, but --rows says {rows:,}.")
    return roster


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
    original: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Outputs before unlearning. Give one for each model, in order."),
    ] = None,
    lira_shadow: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A model that unlearned another deal, for U-LiRA. Repeatable."),
    ] = None,
    random_split: RandomSplitOption = False,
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
    """Give the Unlearning Quality, its interval and a verdict."""
    if len(files) % 2:
        raise InputError(f"outputs come in pairs, FIRST and SECOND, but the number of files is {len(files)}.")
    splits = [path for folder in plans or [] for path in plan_files(folder)]
    if splits and len(splits) != len(files):
        raise InputError(f"give one --plan for each pair: {len(files) // 2}, not {len(splits) // 2}.")
    originals, shadows = original or [], lira_shadow or []
    if originals and len(originals) != len(files):
        raise InputError(f"give one --original for each model: {len(files)}, not {len(originals)}.")
    check_destinations(json, report, [*files, *splits, *originals, *shadows, labels, shadow, sensitivity])

    def paired(paths: list[Path]) -> list[Halves]:
        models = [read_outputs(path, labels=labels, **reading) for path in paths]
        if splits and models:
            models = [with_planned_split(model, path) for model, path in zip(models, splits, strict=True)]
        return list(zip(models[::2], models[1::2], strict=True))

    result = score_pairs(
        paired(files),
        shadow=None if shadow is None else read_outputs(shadow, **reading),
        lira_shadows=[read_outputs(path, labels=labels, **reading) for path in shadows],
        originals=paired(originals),
        sensitivity=None if sensitivity is None else read_weights(sensitivity),
        planned=bool(splits),
        random_split=random_split,
        tolerance=tolerance,
        seed=seed,
    ).filed(request=request, model_version=model_version, method=method, operator=operator)
    deliver(result, json, report, details)
    exit_as_asked(result.verdict, check, fail_on)
