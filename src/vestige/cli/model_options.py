"""The flags that say how to open a model and its data, for every command that runs one."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.errors import InputError

DataArgument = Annotated[
    str,
    typer.Argument(help="A table of texts or numbers, an image folder, an .npz file or a data set's name."),
]


def _options(
    *,
    weights: Annotated[
        Path | None, typer.Option(help="The factory's safetensors or state-dict checkpoint.")
    ] = None,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="A table's label.")] = None,
    text_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A table's texts. Twice for pairs of texts.")
    ] = None,
    group_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that says whose each row is.")
    ] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder that holds the named data set.")] = None,
    class_names: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,…", help="The model's classes in order. By default its own, or the data's."
        ),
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
    chat: Annotated[
        bool | None, typer.Option(help="Use a language model's chat template. By default, if it has one.")
    ] = None,
    recovery_lr: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Also score a language model after recovery attacks at this rate."),
    ] = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Rows at a time, when predicting.")] = 128,
    device: Annotated[
        str | None, typer.Option(help="For PyTorch: cpu, cuda or mps. By default the best.")
    ] = None,
    progress: Annotated[bool, typer.Option(help="Show a progress bar on a terminal.")] = True,
) -> None:
    """Only the signature is used. Each name is also an argument of `vestige.predict`."""


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's argument `options` by the flags, and hand it their values."""
    shared = inspect.signature(_options).parameters

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in shared}
        options |= {name: _numbers(options[name], f"--{name}") for name in ("mean", "std")}
        command(**arguments, options=options | {"resize": _size(options["resize"])})

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    wrapped.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *shared.values())}
    return wrapped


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
