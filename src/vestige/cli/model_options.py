"""The arguments that say which model, data and request a command is for."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vestige.cli.flags import Flag, Groups, repeated, switch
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


FORGOTTEN = repeated("forgotten", "--forgotten", "CLASS", "A class to forget.")
FORGET_IDS = Flag("forget_ids", "FILE", "The rows to forget; with --group-column, the people.", Path | None)
LEDGER = Flag("ledger", "FILE", "The requests so far, if they are not beside the model.", Path | None)
LABEL_COLUMN = Flag("label_column", "NAME", "A table's label.")
GROUP_COLUMN = Flag("group_column", "NAME", "The column that says whose each row is.")
REQUEST = [FORGET_IDS, FORGOTTEN, GROUP_COLUMN, LABEL_COLUMN, LEDGER]

MODEL_OPTIONS: Groups = {
    "Reading the data": [
        LABEL_COLUMN,
        GROUP_COLUMN,
        Flag("feature_columns", "A,B,…", "A table's inputs in the model's order, if it does not name them."),
        repeated("text_column", "--text-column", "NAME", "A table's texts; two columns for pairs."),
        Flag("data_dir", "DIR", "The folder that holds the named data set.", Path | None),
    ],
    "Opening the model": [
        Flag("weights", "FILE", "The factory's safetensors or state-dict checkpoint.", Path | None),
        Flag("base", "NAME", "The folder or hub name of the model that it was fine-tuned from."),
        Flag(
            "recipe", "LIST", "How it was trained: epochs=3,lr=5e-5", parse=partial(assignments, "--recipe")
        ),
        Flag("class_names", "A,B,…", "Its classes in order. By default its own, or the data's."),
        repeated("dropped", "--dropped", "CLASS", "A class whose output was removed."),
        Flag("values", "KIND", "What it returns: logits, log-probabilities, probabilities or percentages."),
        switch("regression", "It predicts a number."),
        Flag("output_name", "NAME", "The ONNX output with the scores."),
        Flag("batch_size", "N", "Rows or requests at a time, when predicting.", int | None),
        Flag("device", "NAME", "For PyTorch: cpu, cuda or mps. By default the best."),
        Flag("progress", None, "Show progress bars on a terminal.", bool, True, "--progress/--no-progress"),
    ],
    "Preparing the inputs": [
        Flag(
            "mean",
            "X,…",
            "Subtracted after --divide-by; one, or one a channel.",
            parse=partial(_numbers, "--mean"),
        ),
        Flag("std", "X,…", "Divided by after --mean.", parse=partial(_numbers, "--std")),
        Flag("divide_by", "X", "By default 255 for images and 1 for tables.", float | None),
        Flag("resize", "N|HxW", "The shorter side, or both sides.", parse=_size),
        Flag("crop", "N", "Keep the central square of this side.", int | None),
        Flag(
            "channels_last",
            None,
            "By default what an ONNX model declares, else first.",
            bool | None,
            spelling="--channels-last/--channels-first",
        ),
    ],
    "Language models": [
        Flag(
            "chat",
            None,
            "Use the chat template. By default, if any.",
            bool | None,
            spelling="--chat/--no-chat",
        ),
        switch("bfloat16", "Open the model in half the memory."),
        Flag("recovery_lr", "RATE", "Also score it after recovery attacks at this rate.", float | None),
        Flag("samples", "N", "Sampled replies, beside the greedy one. By default 3.", int | None),
        Flag("model_name", "NAME", "Which of the server's models to ask, if the model is a URL."),
    ],
}
