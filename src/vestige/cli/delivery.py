"""The flags and the last steps of every command that gives a verdict."""

import shlex
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

import typer
from rich.console import Console

from vestige.api.results import Audit, ColumnAudit, Probe, Receipt, Swap
from vestige.cli.flags import Flag, Given, Groups, switch
from vestige.errors import InputError
from vestige.files import check_targets
from vestige.report.terminal import view
from vestige.report.text import plain
from vestige.results.base import Filing, Verdict
from vestige.tables.names import encodable


class Failure(StrEnum):
    LEAK = "leak"
    INCONCLUSIVE = "inconclusive"


REPORT = Flag("report", "FILE", "Write an HTML report.", Path | None)
CHECK = switch("check", "Exit 0 for no-leak-found, 1 for a leak and 3 for any other verdict.")
FILING: Groups = {
    "What the result is filed under": [
        Flag("request", "TEXT", "The request that this answers."),
        Flag("model_version", "TEXT", "Which model it is."),
        Flag("method", "TEXT", "How it was made to forget."),
        Flag("operator", "TEXT", "Who ran the test."),
    ]
}
DELIVERY: Groups = {
    "The result": [
        REPORT,
        Flag("json", "FILE", "Write the result as JSON; - for standard output."),
        switch("details", "Print every figure and skipped check."),
        CHECK,
        Flag(
            "fail_on",
            "WHEN",
            "leak: exit 1 for a leak, and else 0. inconclusive: as --check.",
            Failure | None,
        ),
    ],
    **FILING,
}


def deliver(
    function: Callable[..., Audit | ColumnAudit | Probe | Receipt | Swap],
    *,
    json: str | None = None,
    report: Path | None = None,
    exposure: Path | None = None,
    details: bool = False,
    check: bool = False,
    fail_on: Failure | None = None,
    **given: Given,
) -> None:
    """Call the function with all other flags, write the files that were asked for, print, and exit."""
    filing = {name: given.pop(name, None) for name in Filing.model_fields}
    check_targets([None if json == "-" else json, report, exposure], given.values())
    result = function(**given).filed(**filing)
    provenance = result.provenance.model_copy(update={"command": command_line()})
    result = result.model_copy(update={"provenance": provenance})
    if exposure is not None and isinstance(result, Audit):
        result.save_exposure(exposure)
    elif exposure is not None:
        typer.echo(f"{exposure} was not written: replay decided, and it ranks nobody.", err=True)
    if report is not None:
        result.report(report)
    if json == "-":
        if sys.stdout is None:
            raise InputError("standard output is closed. Give --json a file's name.")
        sys.stdout.buffer.write(result.to_json().encode())
    else:
        if json is not None:
            result.save(json)
        Console(highlight=False).print(view(result.document(), details=True) if details else result)
        if report is not None:
            say(f"Report: {report}")
    if check or fail_on is Failure.INCONCLUSIVE or (fail_on is Failure.LEAK and result.verdict == "leak"):
        exit_by(result.verdict)


def command_line() -> str:
    return encodable(shlex.join(["vestige", *sys.argv[1:]]))


def say(line: str, style: str = "") -> None:
    Console(highlight=False, soft_wrap=True).print(plain(line, style))


def exit_by(verdict: Verdict) -> None:
    raise typer.Exit({"no-leak-found": 0, "leak": 1}.get(verdict, 3))
