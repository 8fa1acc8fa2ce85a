"""`vestige recover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.api.recover import recover
from vestige.audits.classes.attacks.registry import ATTACKS, DEFAULT_ATTACK
from vestige.cli.reading import with_reading_options
from vestige.cli.recovery_options import (
    DetectionOption,
    ForgottenOption,
    KappaOption,
    OutputsArgument,
    ShareOption,
    ThresholdOption,
)
from vestige.files import check_targets
from vestige.report.text import printable


@with_reading_options
def command(
    outputs: OutputsArgument,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.csv", help="Where to write the predictions.")
    ],
    reading: dict[str, Any],
    forgotten: ForgottenOption = None,
    attack: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(ATTACKS)}; or module:Name.")
    ] = DEFAULT_ATTACK,
    share: ShareOption = None,
    detection: DetectionOption = "predictions",
    kappa: KappaOption = 0.1,
    threshold: ThresholdOption = "otsu",
) -> None:
    """Predict the forgotten classes again, without labels."""
    check_targets([out], [outputs, *reading.values()])
    recovery = recover(
        outputs,
        forgotten=forgotten,
        attack=attack,
        share=share,
        detection=detection,
        kappa=kappa,
        threshold=threshold,
        **reading,
    )
    recovery.save(out)
    warnings = [f"Warning: {warning}" for warning in recovery.warnings]
    for line in (f"Read {outputs}: {recovery.reading}", *warnings, repr(recovery), f"Wrote {out}"):
        typer.echo(printable(line))
