"""`vestige predict`: write a model's outputs to a file."""

import re
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from vestige.errors import InputError
from vestige.files import check_targets
from vestige.outputs.options import Values


def command(
    model: Annotated[str, typer.Argument(help="An .onnx file, or a PyTorch factory as module:function.")],
    data: Annotated[
        str, typer.Argument(help="A data set's name, an .npz, .npy or CSV file, or an image folder.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", help="The outputs file: .npz, .csv or .parquet.")],
    weights: Annotated[
        Path | None, typer.Option(help="The factory's safetensors or state-dict checkpoint.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(help="train, test or all. By default test, if there are both.")
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label of a CSV table.")
    ] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder that holds the named data set.")] = None,
    class_names: Annotated[
        str | None, typer.Option(metavar="A,B,…", help="The model's classes in order. By default the data's.")
    ] = None,
    dropped: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class whose output was removed. Repeatable.")
    ] = None,
    values: Annotated[Values | None, typer.Option(help="What the model returns.")] = None,
    output_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ONNX output with the scores.")
    ] = None,
    mean: Annotated[
        str | None,
        typer.Option(metavar="X[,X…]", help="Subtracted after --divide-by; one, or one a channel."),
    ] = None,
    std: Annotated[str | None, typer.Option(metavar="X[,X…]", help="Divided by after --mean.")] = None,
    divide_by: Annotated[
        float | None, typer.Option(help="By default 255 for images and 1 for tables.")
    ] = None,
    resize: Annotated[
        str | None, typer.Option(metavar="N|HxW", help="The shorter side, or both sides.")
    ] = None,
    crop: Annotated[
        int | None, typer.Option(metavar="N", help="Keep the central square of this side.")
    ] = None,
    channels_last: Annotated[
        bool | None,
        typer.Option(
            "--channels-last/--channels-first", help="By default what an ONNX model declares, else first."
        ),
    ] = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Rows at a time.")] = 128,
    device: Annotated[
        str | None, typer.Option(help="For PyTorch: cpu, cuda or mps. By default the best.")
    ] = None,
    progress: Annotated[bool, typer.Option(help="Show a progress bar on a terminal.")] = True,
) -> None:
    """Run a model over data and write the outputs file that the other commands read."""
    from vestige.datasets.loading import locate_dataset
    from vestige.outputs.writing import check_suffix, write_outputs
    from vestige.prediction.predict import accuracy, predict
    from vestige.report.text import percent, plain

    check_suffix(out)
    check_targets([out], [model, weights, class_names, locate_dataset(data, data_dir)])
    outputs = predict(
        model,
        data,
        weights=weights,
        part=part,
        label_column=label_column,
        data_dir=data_dir,
        class_names=class_names,
        dropped=dropped or (),
        values=values,
        output_name=output_name,
        mean=_numbers(mean, "--mean"),
        std=_numbers(std, "--std"),
        divide_by=divide_by,
        resize=_size(resize),
        crop=crop,
        channels_last=channels_last,
        batch_size=batch_size,
        device=device,
        progress=progress,
    )
    write_outputs(outputs, out)
    console = Console(highlight=False, soft_wrap=True)
    console.print(plain(f"Ran the {outputs.source.reading}."))
    for warning in outputs.warnings:
        console.print(plain(f"Warning: {warning}", "yellow"))
    labels = "There are no labels" if outputs.labels is None else f"Accuracy {percent(accuracy(outputs))}"
    console.print(plain(f"{labels}. Wrote {out}"))


def _numbers(text: str | None, flag: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} takes numbers with commas between, such as 0.5,0.4,0.4, not {text!r}."
        ) from None


def _size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    sides = re.fullmatch(r"([0-9]{1,9})(?:[xX×]([0-9]{1,9}))?", text)
    if sides is None:
        raise InputError(
            f"--resize takes the shorter side, such as 256, or both, such as 224x224, not {text!r}."
        )
    return int(sides[1]) if sides[2] is None else (int(sides[1]), int(sides[2]))
