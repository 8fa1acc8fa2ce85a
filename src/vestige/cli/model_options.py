"""The arguments that say which model, data and request a command is for. Each is a function's too."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vestige.cli.shared import Command, option, sharing
from vestige.errors import InputError

ModelArgument = Annotated[
    str,
    typer.Argument(
        help="A LightGBM, XGBoost, skops or ONNX file, a Hugging Face folder or hub name, or module:function."
    ),
]
DataArgument = Annotated[
    str,
    typer.Argument(help="A table of texts or features, an image folder, an .npz file or a data set's name."),
]
FolderOption = Annotated[
    Path, typer.Option("-o", "--out", metavar="DIR", help="A new folder for the results.")
]
ClassesOption = Annotated[
    list[str] | None, typer.Option("--forgotten", metavar="CLASS", help="A class to forget. Repeatable.")
]
IdsOption = Annotated[
    Path | None,
    typer.Option(
        "--forget-ids",
        metavar="FILE",
        help="The ids of the rows to forget; with --group-column, of the people.",
    ),
]
LedgerOption = Annotated[
    Path | None,
    typer.Option("--ledger", metavar="FILE", help="The requests so far, if they are not beside the model."),
]

_OPTIONS = [
    option("label_column", "NAME", "A table's label."),
    option("group_column", "NAME", "The column that says whose each row is."),
    option("feature_columns", "A,B,…", "A table's inputs in the model's order, if it does not name them."),
    option("text_column", "NAME", "A table's texts. Twice for pairs of texts.", list[str] | None),
    option("weights", "FILE", "The factory's safetensors or state-dict checkpoint.", Path | None),
    option("base", "FOLDER|NAME", "The pretrained model that MODEL was fine-tuned from."),
    option("recipe", "NAME=VALUE,…", "How MODEL was trained, such as epochs=3,lr=5e-5."),
    option("class_names", "A,B,…", "The model's classes in order. By default its own, or the data's."),
    option("dropped", "CLASS", "A class whose output was removed. Repeatable.", list[str] | None),
    option(
        "values", "KIND", "What the model returns: logits, log-probabilities, probabilities or percentages."
    ),
    option("regression", None, "The model predicts a number.", bool | None),
    option("output_name", "NAME", "The ONNX output with the scores."),
    option("data_dir", "DIR", "The folder that holds the named data set.", Path | None),
    option("mean", "X[,X…]", "Subtracted after --divide-by; one, or one a channel."),
    option("std", "X[,X…]", "Divided by after --mean."),
    option("divide_by", "X", "By default 255 for images and 1 for tables.", float | None),
    option("resize", "N|HxW", "The shorter side, or both sides."),
    option("crop", "N", "Keep the central square of this side.", int | None),
    option(
        "channels_last",
        None,
        "By default what an ONNX model declares, else first.",
        bool | None,
        "--channels-last/--channels-first",
    ),
    option(
        "chat",
        None,
        "Use a language model's chat template. By default, if it has one.",
        bool | None,
        "--chat/--no-chat",
    ),
    option("bfloat16", None, "Open a language model in half the memory.", bool | None),
    option(
        "recovery_lr",
        "RATE",
        "Also score a language model after recovery attacks at this rate.",
        float | None,
    ),
    option(
        "samples", "N", "A language model's sampled replies, beside the greedy one. By default 3.", int | None
    ),
    option("model_name", "NAME", "Which of the server's models to ask, if MODEL is a URL."),
    option("batch_size", "N", "Rows or requests at a time, when predicting.", int | None),
    option("device", "NAME", "For PyTorch: cpu, cuda or mps. By default the best."),
    option(
        "progress",
        None,
        "Show progress bars on a terminal, as by default.",
        bool | None,
        "--progress/--no-progress",
    ),
]


def with_model_options(*without: str) -> Callable[[Command], Command]:
    """The command's argument `options` gets the fields of `ModelOptions` that were given."""
    parsers = {name: partial(_numbers, f"--{name}") for name in ("mean", "std")}
    return sharing(
        "options", _OPTIONS, {**parsers, "resize": _size, "recipe": partial(assignments, "--recipe")}, without
    )


def assignments(flag: str, text: str) -> dict[str, object]:
    """From NAME=VALUE, with commas between. A value is JSON, or else text."""
    values = {}
    for part in re.split(r",(?![^\[]*\])", text):
        name, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, such as epochs=3, not {part!r}.")
        try:
            values[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            values[name.replace("-", "_")] = value
    return values


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} takes numbers with commas between, such as 0.5,0.4,0.4, not {text!r}."
        ) from None


def _size(text: str) -> int | tuple[int, int]:
    sides = re.fullmatch(r"([0-9]{1,9})(?:[xX×]([0-9]{1,9}))?", text)
    if sides is None:
        raise InputError(
            f"--resize takes the shorter side, such as 256, or both, such as 224x224, not {text!r}."
        )
    return int(sides[1]) if sides[2] is None else (int(sides[1]), int(sides[2]))
