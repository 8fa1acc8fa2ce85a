"""The flags that say how strict a test of records is, and when it fails a pipeline."""

from enum import StrEnum
from typing import Annotated

import typer

from vestige.cli.delivery import exit_by
from vestige.results.base import Verdict


class Failure(StrEnum):
    LEAK = "leak"
    INCONCLUSIVE = "inconclusive"


FailOnOption = Annotated[
    Failure | None,
    typer.Option(
        case_sensitive=False,
        help="With leak, exit 1 for a leak and 0 for any other verdict. With inconclusive, as --check.",
    ),
]
ToleranceOption = Annotated[
    float | None,
    typer.Option(
        metavar="SIZE", help="An advantage to stay below for no-leak-found. Without --original, 0.1."
    ),
]
SeedOption = Annotated[int, typer.Option(metavar="N", min=0, help="Fixes the permutations and folds.")]
RandomSplitOption = Annotated[
    bool, typer.Option("--random-split", help="You drew the forget set and the test set at random.")
]
DetailsOption = Annotated[bool, typer.Option("--details", help="Print every figure and skipped check.")]


def exit_as_asked(verdict: Verdict, check: bool, fail_on: Failure | None) -> None:
    if check or fail_on is Failure.INCONCLUSIVE or (fail_on is Failure.LEAK and verdict == "leak"):
        exit_by(verdict)
