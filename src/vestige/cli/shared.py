"""Giving several commands the same flags."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated

import typer

Command = Callable[..., None]


def option(
    name: str, metavar: str | None, text: str, kind: object = str | None, flag: str = ""
) -> inspect.Parameter:
    """A flag that is None unless it is given, so that the function's own default applies."""
    typed = typer.Option(
        flag or "--" + name.replace("_", "-"), metavar=metavar, help=text, show_default=False
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, typed]
    )


def sharing(
    argument: str,
    flags: Sequence[inspect.Parameter],
    parsers: Mapping[str, Callable[[str], object]] | None = None,
    without: Collection[str] = (),
) -> Callable[[Command], Command]:
    """Replace a command's `argument` by the flags that it lacks, and hand it those that were given."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [
            each.replace(kind=each.KEYWORD_ONLY)
            for each in signature.parameters.values()
            if each.name != argument
        ]
        added = [each for each in flags if each.name not in (*signature.parameters, *without)]

        @functools.wraps(command)
        def wrapped(**arguments: object) -> None:
            values = {each.name: value for each in added if (value := arguments.pop(each.name)) is not None}
            values |= {
                name: parse(str(values[name])) for name, parse in (parsers or {}).items() if name in values
            }
            command(**arguments, **{argument: values})

        wrapped.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {each.name: each.annotation for each in own + added}
        return wrapped

    return decorate
