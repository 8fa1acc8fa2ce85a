"""The entry point. Only the command that is run gets imported, so that an audit starts quickly."""

import errno
import importlib
import io
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Annotated

import typer

from vestige import __version__
from vestige.errors import VestigeError, naming_flags

_BAD_INPUT = 2
_CRASHED = 70  # EX_SOFTWARE
_OUT_OF_MEMORY = 71  # EX_OSERR
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)

# How PyTorch, ONNX Runtime, Polars and the loader of libraries say it, where Python raises MemoryError.
_NO_MEMORY = re.compile(
    r"out of memory|(can't|cannot|failed to) allocate|bad_alloc|failed to map segment"
    r"|(spawn|start new) .*thread",
    re.IGNORECASE,
)

# Under each heading of --help: the commands, each a function or a Typer group in a module of this package.
_COMMANDS = {
    "Start here": {"demo": "demo:command"},
    "Erase, and prove it": {
        "unlearn": "forgetting:unlearn",
        "verify": "forgetting:verify",
        "request": "forgetting:request",
    },
    "Measure what remains": {
        "audit": "auditing:audit",
        "recover": "auditing:recover",
        "probe": "auditing:probe",
        "column": "auditing:column",
        "swap": "auditing:swap",
    },
    "Files for and from an audit": {
        "predict": "forgetting:predict",
        "retrain": "forgetting:retrain",
        "report": "auditing:report",
    },
    "Compare methods": {"run": "run:command", "store": "store:command", "list": "listing:command"},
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
    """Tell whether a model really forgot, or only hides what it knows."""


def _application(first_word: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
    )
    is_known = any(first_word in commands for commands in _COMMANDS.values())
    for heading, commands in _COMMANDS.items():
        for name, home in commands.items():
            if is_known and name != first_word:
                continue
            module, _, attribute = home.partition(":")
            command = getattr(importlib.import_module(f"vestige.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=heading)
            else:
                app.command(name, rich_help_panel=heading)(command)
    return app


@naming_flags()
def main() -> None:
    """Status 1 means a leak and nothing else, though Python, Typer and Rich use it for any failure."""
    try:
        try:
            _run(sys.argv[1:])
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except BaseException as error:  # a panic in Polars is no Exception
        sys.exit(_status(error))


def _run(words: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name need not fit the terminal's encoding
    _application(words[0] if words else None)(words, prog_name="vestige")


def _status(error: BaseException) -> int:
    """Say what went wrong, if anything did, and give the exit status."""
    causes = list(_chain(error))
    if any(isinstance(cause, BrokenPipeError) for cause in causes):
        return _silenced(_PIPE_CLOSED)
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    is_verdict = isinstance(error.__context__, typer.Exit)
    if (
        isinstance(error, SystemExit)
        and isinstance(error.code, int | None)
        and (error.code != 1 or is_verdict)
    ):
        return error.code or 0
    try:
        if any(map(_is_out_of_memory, causes)):
            typer.echo(
                "error: out of memory. Use fewer rows, a smaller batch size or a larger machine.", err=True
            )
            return _OUT_OF_MEMORY
        if message := _message(error):
            from vestige.report.text import printable

            typer.echo("error: " + "\n".join(map(printable, message.split("\n"))), err=True)
            return _silenced(_BAD_INPUT) if isinstance(error, OSError) else _BAD_INPUT
        traceback.print_exception(error)
    except (OSError, MemoryError):  # not even the message could be written
        return _silenced(_CRASHED)
    return _CRASHED


def _message(error: BaseException) -> str | None:
    """What to say of a failure that is no fault of Vestige's."""
    if not isinstance(error, OSError) or error.strerror is None:
        return str(error) if isinstance(error, VestigeError) else None
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return f"{'the output cannot be written: ' if error.errno in _UNWRITABLE else ''}{error.strerror}."


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _is_out_of_memory(error: BaseException) -> bool:
    quotes_input = isinstance(error, VestigeError)
    return isinstance(error, MemoryError) or (not quotes_input and bool(_NO_MEMORY.search(str(error))))


def _silenced(status: int) -> int:
    """Python flushes both streams as it ends, and would fail on them again."""
    sys.stdout = sys.stderr = io.StringIO()
    return status
