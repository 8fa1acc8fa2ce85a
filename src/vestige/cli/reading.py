"""The flags that say how to read an outputs file, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated

import typer


def _option(name: str, metavar: str | None, text: str, kind: object = str | None) -> inspect.Parameter:
    flag = "--header/--no-header" if name == "header" else "--" + name.replace("_", "-")
    option = typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Reading files"
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


_OPTIONS = [
    _option("values", "KIND", "logits, log-probabilities, probabilities, percentages or losses."),
    _option("class_names", "NAMES", "Every class, in the labels' order: cat,dog or 0..9 or a file of names."),
    _option("dropped", "CLASS", "One of --class-names that has no column. Repeatable.", list[str] | None),
    _option("one_based", None, "Labels given as indices count from 1.", bool | None),
    _option("columns", "NAMES", "The columns or array with the outputs: cat,dog or 'prob_*' or 2..11."),
    _option("id_column", "NAME", "The column of row ids; '' for none."),
    _option("label_column", "NAME", "The column of true classes; '' for none."),
    _option("split_column", "NAME", "The column of retain, forget and test; '' for none."),
    _option("group_column", "NAME", "The column that says whose row it is, such as a customer; '' for none."),
    _option("header", None, "Whether the first row names the columns.", bool | None),
    _option("sheet", "NAME", "The sheet of an Excel workbook."),
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's argument `reading` by the flags, and hand it those that were given.

    The keys are the keyword arguments of `read_outputs`.
    """

    @functools.wraps(command)
    def wrapped(**arguments: object) -> None:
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
