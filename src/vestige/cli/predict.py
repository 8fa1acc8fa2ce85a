"""`vestige predict`: write a model's outputs to a file."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from vestige.cli.model_options import DataArgument, with_model_options
from vestige.files import check_targets
from vestige.readers.options import Values


@with_model_options
def command(
    model: Annotated[
        str,
        typer.Argument(
            help="A Hugging Face folder or hub name, an .onnx file, a LightGBM or XGBoost model file, or a "
            "PyTorch factory as module:function."
        ),
    ],
    data: DataArgument,
    out: Annotated[Path, typer.Option("-o", "--out", help="The outputs file: .npz, .csv or .parquet.")],
    options: dict[str, Any],
    part: Annotated[
        str | None, typer.Option(help="train, test or all. By default test, if there are both.")
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Also write the input of the model's last linear layer.")
    ] = False,
    regression: Annotated[
        bool, typer.Option("--regression", help="The model predicts a number; write each row's loss.")
    ] = False,
    dropped: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class whose output was removed. Repeatable.")
    ] = None,
    values: Annotated[Values | None, typer.Option(help="What the model returns.")] = None,
    output_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ONNX output with the scores.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="FOLDER|NAME", help="A language model's base, for the reference score."),
    ] = None,
    bfloat16: Annotated[
        bool, typer.Option("--bfloat16", help="Open a language model in half the memory.")
    ] = False,
) -> None:
    """Run a model over data and write the outputs file that the other commands read."""
    from vestige.data.loading import locate_dataset
    from vestige.evidence.writing import check_suffix
    from vestige.prediction.predict import fit_in_words, predict
    from vestige.report.text import plain

    check_suffix(out)
    check_targets([out], [model, *options.values(), locate_dataset(data, options["data_dir"])])
    outputs = predict(
        model,
        data,
        part=part,
        features=features,
        regression=regression,
        dropped=dropped or (),
        values=values,
        output_name=output_name,
        base=base,
        bfloat16=bfloat16,
        **options,
    )
    outputs.save(out)
    console = Console(highlight=False, soft_wrap=True)
    console.print(plain(f"Ran the {outputs.source.reading}."))
    for warning in outputs.warnings:
        console.print(plain(f"Warning: {warning}", "yellow"))
    console.print(plain(f"{fit_in_words(outputs)}. Wrote {out}"))
