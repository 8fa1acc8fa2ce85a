"""The arguments that `unlearn` and `retrain` share."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from vestige.errors import InputError
from vestige.report.text import plain

if TYPE_CHECKING:
    from vestige.training.recipe import Recipe

ModelArgument = Annotated[
    str, typer.Argument(help="A Hugging Face folder or hub name, or a PyTorch factory as module:function.")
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
BaseOption = Annotated[
    str | None,
    typer.Option(
        "--base", metavar="FOLDER|NAME", help="The pretrained model that MODEL was fine-tuned from."
    ),
]
RECIPE = typer.Option(
    "--recipe", metavar="NAME=VALUE,…", help="How MODEL was trained, such as epochs=3,lr=5e-5."
)


def assignments(given: Sequence[str], flag: str) -> dict[str, Any]:
    """From NAME=VALUE, with commas between. A value is JSON, or else text."""
    values = {}
    for part in (part for text in given for part in re.split(r",(?![^\[]*\])", text)):
        name, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, such as epochs=3, not {part!r}.")
        try:
            values[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            values[name.replace("-", "_")] = value
    return values


def parsed_recipe(text: str, *, pretrained: bool) -> "Recipe":
    """A Hugging Face model's defaults are those of Transformers' Trainer."""
    from dataclasses import fields

    from vestige.errors import unknown_name
    from vestige.training.recipe import Recipe

    given, known = assignments([text], "--recipe"), [field.name for field in fields(Recipe)]
    if unknown := [name for name in given if name not in known]:
        raise unknown_name("--recipe setting", unknown[0], known)
    if not {"epochs", "lr"} <= given.keys():
        raise InputError(
            "--recipe needs the epochs and lr that the model was trained with: epochs=3,lr=5e-5."
        )
    trainer: dict[str, Any] = {
        "optimizer": "adamw",
        "schedule": "linear",
        "weight_decay": 0.0,
        "batch_size": 8,
    }
    return Recipe(**(trainer if pretrained else {}) | given)


def say(line: str, style: str = "") -> None:
    Console(highlight=False, soft_wrap=True).print(plain(line, style))


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(warning, "yellow")
