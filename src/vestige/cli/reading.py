"""The flags that say how to read an outputs file, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def _option(name: str, kind: Any, flag: str, metavar: str | None, text: str) -> inspect.Parameter:
    annotation: Any = Annotated[kind, typer.Option(flag, metavar=metavar, help=text, show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_TEXT = str | None
_OPTIONS = [
    _option(
        "values",
        _TEXT,
        "--values",
        "KIND",
        "What the numbers are: logits, log-probabilities, probabilities, percentages or losses.",
    ),
    _option(
        "class_names",
        _TEXT,
        "--class-names",
        "NAMES",
        "Every class, in the order of the labels' indices: cat,dog or 0..9 or a file with one name a line.",
    ),
    _option(
        "dropped",
        list[str] | None,
        "--dropped",
        "CLASS",
        "A class that has no column in files with fewer columns than --class-names. Repeatable.",
    ),
    _option("one_based", bool | None, "--one-based", None, "Labels given as indices count from 1."),
    _option(
        "columns",
        _TEXT,
        "--columns",
        "NAMES",
        "The columns, or the array, that hold the outputs: cat,dog or 'prob_*' or positions such as 2..11.",
    ),
    _option("id_column", _TEXT, "--id-column", "NAME", "The column of row ids; '' for none."),
    _option("label_column", _TEXT, "--label-column", "NAME", "The column of true classes; '' for none."),
    _option(
        "split_column", _TEXT, "--split-column", "NAME", "The column of retain, forget and test; '' for none."
    ),
    _option(
        "group_column",
        _TEXT,
        "--group-column",
        "NAME",
        "The column that says whose row it is, such as a customer id; '' for none.",
    ),
    _option("header", bool | None, "--header/--no-header", None, "Whether the first row names the columns."),
    _option("sheet", _TEXT, "--sheet", "NAME", "The sheet of an Excel workbook."),
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's argument `reading` by the flags, and hand it those that were given.

    The keys are the keyword arguments of `read_outputs`.
    """

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        flags = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        command(**arguments, reading={name: value for name, value in flags.items() if value is not None})

    signature = inspect.signature(command, eval_str=True)
    own = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in signature.parameters.values()
        if parameter.name != "reading"
    ]
    wrapped.__signature__ = signature.replace(parameters=own + _OPTIONS)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in own + _OPTIONS}
    return wrapped
