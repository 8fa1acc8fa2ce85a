"""`vestige verify`: prove by replay that a model was trained without some people, rows or classes."""

from typing import Any

from vestige.cli.delivery import JsonOption, ReportOption, check_destinations, deliver, exit_by
from vestige.cli.filing import ModelVersionOption, OperatorOption, RequestOption
from vestige.cli.model_options import (
    ClassesOption,
    DataArgument,
    IdsOption,
    LedgerOption,
    ModelArgument,
    with_model_options,
)
from vestige.cli.policy import DetailsOption


@with_model_options("dropped", "values", "output_name", "recovery_lr")
def command(
    model: ModelArgument,
    data: DataArgument,
    options: dict[str, Any],
    forget_ids: IdsOption = None,
    forgotten: ClassesOption = None,
    ledger: LedgerOption = None,
    report: ReportOption = None,
    json: JsonOption = None,
    details: DetailsOption = False,
    request: RequestOption = None,
    model_version: ModelVersionOption = None,
    operator: OperatorOption = None,
) -> None:
    """Train the model again to prove an erasure. Exits 0 if it is proven, 1 for a leak, and 3 otherwise."""
    from vestige.api.verify import verify

    check_destinations(json, report, [model, data, forget_ids, ledger, *options.values()])
    receipt = verify(model, data, forgotten=forgotten, forget_ids=forget_ids, ledger=ledger, **options)
    deliver(
        receipt.filed(request=request, model_version=model_version, operator=operator), json, report, details
    )
    exit_by(receipt.verdict)
