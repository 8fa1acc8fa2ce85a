"""`vestige audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.api.audit import audit
from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, check_destinations, deliver, exit_by
from vestige.cli.reading import with_reading_options
from vestige.cli.recovery_options import (
    DetectionOption,
    ForgottenOption,
    KappaOption,
    OutputsArgument,
    ShareOption,
    ThresholdOption,
)


@with_reading_options
def command(
    outputs: OutputsArgument,
    reading: dict[str, Any],
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="The rows' true classes.")] = None,
    forgotten: ForgottenOption = None,
    reference: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A retrained model's outputs on the same rows. Repeatable."),
    ] = None,
    original: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The outputs before unlearning.")
    ] = None,
    json: JsonOption = None,
    report: ReportOption = None,
    check: CheckOption = False,
    share: ShareOption = None,
    attack: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further attack, as module:Name. Repeatable.")
    ] = None,
    detection: DetectionOption = "predictions",
    kappa: KappaOption = 0.1,
    delta: Annotated[
        float,
        typer.Option(metavar="FRACTION", help="How far retain accuracy may move in a recovery (Eq. 2)."),
    ] = 0.05,
    threshold: ThresholdOption = "otsu",
) -> None:
    """Tell from a model's outputs whether it forgot, or only hides."""
    check_destinations(json, report, [outputs, labels, original, *(reference or []), *reading.values()])
    result = audit(
        outputs,
        labels=labels,
        forgotten=forgotten,
        references=reference,
        original=original,
        share=share,
        attacks=attack or (),
        detection=detection,
        kappa=kappa,
        delta=delta,
        threshold=threshold,
        **reading,
    )
    deliver(result, json, report)
    if check:
        exit_by(result.verdict)
