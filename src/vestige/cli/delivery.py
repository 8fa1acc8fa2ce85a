"""The flags and the last steps of every command that gives a verdict."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from vestige.api.results import Shown
from vestige.errors import InputError
from vestige.files import check_targets
from vestige.report.terminal import view
from vestige.report.text import plain
from vestige.results.base import Verdict

JsonOption = Annotated[
    str | None,
    typer.Option("--json", metavar="PATH|-", help="Write the result as JSON; - for standard output."),
]
ReportOption = Annotated[Path | None, typer.Option("--report", metavar="PATH", help="Write an HTML report.")]
CheckOption = Annotated[
    bool, typer.Option("--check", help="Exit 0 for no-leak-found, 1 for a leak and 3 for any other verdict.")
]


def check_destinations(json: str | None, report: Path | None, inputs: Iterable[object]) -> None:
    check_targets([None if json == "-" else json, report], inputs)


def command_line() -> str:
    return shlex.join(["vestige", *sys.argv[1:]])


def deliver(result: Shown, json: str | None, report: Path | None, details: bool = False) -> None:
    """Write the files that were asked for, then print the result."""
    provenance = result.provenance.model_copy(update={"command": command_line()})
    result = result.model_copy(update={"provenance": provenance})
    if report is not None:
        result.report(report)
    if json == "-":
        if sys.stdout is None:
            raise InputError("standard output is closed. Give --json a file's name.")
        sys.stdout.buffer.write(result.to_json().encode())
        return
    if json is not None:
        result.save(json)
    console = Console(highlight=False)
    console.print(view(result.document(), details=True) if details else result)
    if report is not None:
        console.print(plain(f"Report: {report}"), soft_wrap=True)


def say(line: str, style: str = "") -> None:
    Console(highlight=False, soft_wrap=True).print(plain(line, style))


def exit_by(verdict: Verdict) -> None:
    raise typer.Exit({"no-leak-found": 0, "leak": 1}.get(verdict, 3))
