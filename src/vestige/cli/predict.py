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
) -> None:
    """Run a model over data and write the outputs file that the other commands read."""
    check_suffix(out)
    check_targets([out], [model, *options.values(), locate_dataset(data, options.get("data_dir"))])
    outputs = predict(model, data, part=part, features=features, **options)
    outputs.save(out)
    say(f"Ran the {outputs.source.reading}.")
    for warning in outputs.warnings:
        say(f"Warning: {warning}", "yellow")
    say(f"{fit_in_words(outputs)}. Wrote {out}")
