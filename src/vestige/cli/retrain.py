"""`vestige retrain`: references for an audit, trained from the start without what is to be forgotten."""

import shlex
from typing import Annotated, Any

import typer

from vestige.cli.delivery import say
from vestige.cli.model_options import (
    ClassesOption,
    DataArgument,
    FolderOption,
    IdsOption,
    LedgerOption,
    ModelArgument,
    with_model_options,
)


@with_model_options("dropped", "values", "output_name")
def command(
    model: ModelArgument,
    data: DataArgument,
    out: FolderOption,
    options: dict[str, Any],
    forgotten: ClassesOption = None,
    forget_ids: IdsOption = None,
    ledger: LedgerOption = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many references to train.")] = 3,
    keep: Annotated[bool, typer.Option("--keep", help="Save each model too, for vestige probe.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The first reference's seed; the others count up.")] = 1,
) -> None:
    """Retrain without some people, rows or classes, and write their outputs as an audit's references."""
    from vestige.api.retrain import retrain
    from vestige.models.naming import fit_in_words

    made = retrain(
        model,
        data,
        forgotten=forgotten,
        forget_ids=forget_ids,
        ledger=ledger,
        out=out,
        count=count,
        keep=keep,
        seed=seed,
        **options,
    )
    paths = [out / f"reference-{number}.npz" for number in range(seed, seed + count)]
    for path, outputs in zip(paths, made, strict=True):
        say(f"{path.name}: {fit_in_words(outputs).lower()} on the {len(outputs):,} audited rows.")
    for warning in dict.fromkeys(warning for outputs in made for warning in outputs.warnings):
        say(warning, "yellow")
    say(f"Give vestige audit: {shlex.join(word for path in paths for word in ('--reference', str(path)))}")
