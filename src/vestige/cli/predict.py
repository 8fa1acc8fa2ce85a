"""`vestige predict`: write a model's outputs to a file."""

from pathlib import Path
from typing import Annotated

import typer

from vestige.api.predict import predict
from vestige.cli.delivery import say
from vestige.cli.model_options import DataArgument, ModelArgument, with_model_options
from vestige.data.loading import locate_dataset
from vestige.evidence.writing import check_suffix
from vestige.files import check_targets
from vestige.models.naming import fit_in_words
from vestige.models.opening import is_url


@with_model_options("recipe")
def command(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option("-o", "--out", help="The outputs file: .npz, .csv or .parquet.")],
    options: dict[str, Path],
    part: Annotated[
        str | None, typer.Option(help="train, test or all. By default the held-out rows, if there are both.")
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Also write the input of the model's last linear layer.")
    ] = False,
    replies: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep a language model's replies in this private CSV file."),
    ] = None,
) -> None:
    """Run a model over data and write the outputs file that the other commands read."""
    check_suffix(out)
    check_targets([out, replies], [model, *options.values(), locate_dataset(data, options.get("data_dir"))])
    # So that the same command takes up a run that was cut short.
    unfinished = out.with_name(f"{out.name}.unfinished.csv") if is_url(model) and replies is None else None
    outputs = predict(model, data, part=part, features=features, replies=replies or unfinished, **options)
    outputs.save(out)
    if unfinished is not None:
        unfinished.unlink(missing_ok=True)
    say(f"Ran the {outputs.source.reading}.")
    for warning in outputs.warnings:
        say(f"Warning: {warning}", "yellow")
    say(f"{fit_in_words(outputs)}. Wrote {out}")
