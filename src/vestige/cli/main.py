"""The entry point. Only the command that is run gets imported, so that an audit starts quickly."""

import importlib
import io
import sys
import traceback
from typing import Annotated

import typer

from vestige import __version__
from vestige.errors import VestigeError
from vestige.report.text import printable

_CRASHED = 70  # EX_SOFTWARE

# Each module has a `command`: a function, or a Typer group.
_COMMANDS = {
    "demo": "demo",
    "audit": "audit",
    "recover": "recover",
    "swap": "swap",
    "predict": "predict",
    "run": "run",
    "report": "report",
    "list": "listing",
}


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"vestige {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tell whether a classifier really forgot, or only hides what it knows."""


def _application(first_word: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        command = importlib.import_module(f"vestige.cli.{_COMMANDS[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    words = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name need not fit the terminal's encoding
    try:
        _application(words[0] if words else None)(words, prog_name="vestige")
    except VestigeError as error:
        typer.echo("error: " + "\n".join(map(printable, str(error).split("\n"))), err=True)
        sys.exit(2)
    except Exception:
        # Python's own status for a crash is 1, which --check keeps for a leak.
        traceback.print_exc()
        sys.exit(_CRASHED)
