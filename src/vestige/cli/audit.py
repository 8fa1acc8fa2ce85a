"""`vestige audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.api.audit import audit
from vestige.api.results import Audit
from vestige.cli.delivery import CheckOption, JsonOption, ReportOption, deliver
from vestige.cli.filing import MethodOption, ModelVersionOption, OperatorOption, RequestOption
from vestige.cli.model_options import IdsOption, LedgerOption, with_model_options
from vestige.cli.policy import FailOnOption, RandomSplitOption, SeedOption, ToleranceOption, exit_as_asked
from vestige.cli.reading import with_reading_options
from vestige.cli.recovery_options import (
    DetectionOption,
    ForgottenOption,
    KappaOption,
    ShareOption,
    ThresholdOption,
)
from vestige.errors import InputError
from vestige.files import check_targets
from vestige.results.records import MOST_LISTED


@with_model_options("dropped", "values", "output_name", "data_dir", "bfloat16", "batch_size")
@with_reading_options
def command(
    outputs: Annotated[
        str, typer.Argument(help="A model's outputs or losses; with --data, the model itself.")
    ],
    reading: dict[str, Any],
    options: dict[str, Any],
    data: Annotated[
        str | None,
        typer.Option("--data", metavar="DATA", help="What the model was trained on, with rows marked test."),
    ] = None,
    forget_ids: IdsOption = None,
    ledger: LedgerOption = None,
    retrain: Annotated[
        int, typer.Option(min=0, metavar="N", help="With --data, train this many references.")
    ] = 0,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="The rows' true classes.")] = None,
    forgotten: ForgottenOption = None,
    reference: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A retrained model's outputs on the same rows. Repeatable."),
    ] = None,
    original: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The outputs before unlearning; with --data, that model."),
    ] = None,
    json: JsonOption = None,
    report: ReportOption = None,
    details: Annotated[
        bool, typer.Option("--details", help="Print every measure, attack and skipped check.")
    ] = False,
    check: CheckOption = False,
    fail_on: FailOnOption = None,
    random_split: RandomSplitOption = False,
    tolerance: ToleranceOption = None,
    seed: SeedOption = 0,
    exposure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the forgotten people, most exposed first, as CSV."),
    ] = None,
    show_ids: Annotated[
        bool, typer.Option("--show-ids", help="Name the most exposed in the JSON and the HTML report.")
    ] = False,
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
    request: RequestOption = None,
    model_version: ModelVersionOption = None,
    method: MethodOption = None,
    operator: OperatorOption = None,
) -> None:
    """Tell from a model, or from its outputs, whether it forgot or only hides."""
    flags = {"one_based", "columns", "id_column", "split_column", "header", "sheet"} & reading.keys()
    if misplaced := sorted(options if data is None else flags):
        wanted = "a model with its --data" if data is None else "files of outputs"
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for {wanted}.")
    inputs = [
        outputs,
        data,
        forget_ids,
        ledger,
        labels,
        original,
        *(reference or []),
        *reading.values(),
        *options.values(),
    ]
    check_targets([None if json == "-" else json, report, exposure], inputs)
    result = audit(
        outputs,
        data=data,
        forget_ids=forget_ids,
        ledger=ledger,
        retrain=retrain,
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
        random_split=random_split,
        tolerance=tolerance,
        seed=seed,
        most_listed=MOST_LISTED if exposure is None else None,
        show_ids=show_ids,
        **reading | options,
    ).filed(request=request, model_version=model_version, method=method, operator=operator)
    if exposure is not None and isinstance(result, Audit):
        result.save_exposure(exposure)
    deliver(result, json, report, details)
    exit_as_asked(result.verdict, check, fail_on)
