"""The arguments that `audit` and `recover` share."""

from pathlib import Path
from typing import Annotated

import typer

OutputsArgument = Annotated[
    Path, typer.Argument(metavar="OUTPUTS", help="The model's logits or probabilities, one row per example.")
]
ForgottenOption = Annotated[
    list[str] | None,
    typer.Option(
        "--forgotten",
        metavar="CLASS",
        help="A class that should be forgotten; by default they are detected. Repeatable.",
    ),
]
ShareOption = Annotated[
    float | None,
    typer.Option(
        "--share", metavar="FRACTION", help="The forgotten classes' expected total share of the rows."
    ),
]
DetectionOption = Annotated[
    str,
    typer.Option(
        "--detection", metavar="RULE", help="How classes are detected: predictions, or paper for Eq. 8."
    ),
]
KappaOption = Annotated[
    float,
    typer.Option(
        "--kappa", metavar="FRACTION", help="A class is suppressed below this fraction of its expected share."
    ),
]
ThresholdOption = Annotated[
    str,
    typer.Option(
        "--threshold",
        metavar="RULE",
        help="How the paper's attack and the baselines cut: otsu, gmm or kmeans.",
    ),
]
