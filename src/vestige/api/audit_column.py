"""`vestige.audit_column`: did a model forget one of its input columns?"""

import os
from pathlib import Path
from typing import Any

import numpy as np

from vestige.api.audit_inputs import provenance_of, reference_list, warnings_of
from vestige.api.audit_records import RecordSettings
from vestige.api.results import ColumnAudit
from vestige.audits.records.column import decide
from vestige.audits.records.cuts import cut_column
from vestige.audits.records.limits import TOLERANCE
from vestige.audits.records.scores import labels_of
from vestige.errors import InputError
from vestige.evidence.outputs import Losses
from vestige.evidence.rows import one_per_row
from vestige.files import PathLike
from vestige.readers.reading import check_reading, read_aligned, read_column, read_outputs
from vestige.report.rulings.column import describe_column
from vestige.report.rulings.records import Given
from vestige.tables.messages import blaming
from vestige.tables.names import Array, as_texts


def audit_column(
    outputs: object,
    shuffled: object,
    column: object = None,
    *,
    data: PathLike | None = None,
    name: str | None = None,
    labels: object = None,
    references: object = (),
    tolerance: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> ColumnAudit:
    """Tell whether a model still uses an input column, and whether its outputs give the column away.

    Args:
        outputs: The model's outputs or losses on held-out rows, in any form that `audit` takes.
        shuffled: The same after the column's values were shuffled between the rows.
        column: The column's true values, in the order of the rows of `outputs`.
        data: In its place, a table of those rows that has the column `name`. It is joined as labels are.
        name: What the report calls the column. By default, the name of a series.
        labels: The rows' true classes, where `outputs` lacks them.
        references: The outputs, on the unshuffled rows, of models retrained without the column.
        tolerance: The excess that the interval must stay below for `no-leak-found`; 0.1 by default.
        seed: Fixes the attacker's folds.
        reading: The options of `read_outputs`, for every input.
    """
    check_reading(reading, "audit_column")
    RecordSettings(tolerance=tolerance, seed=seed)
    files = [Path(each).resolve() for each in (outputs, shuffled) if isinstance(each, str | os.PathLike)]
    if shuffled is outputs or len(set(files)) < len(files):
        raise InputError("the outputs are given twice. Run the model again, with the column shuffled.")
    model = read_outputs(outputs, labels=labels, **reading)
    if column is None and data is not None and name is not None:
        column = read_column(data, name, outputs, model, **reading)
    elif column is None or data is not None:
        raise InputError("give either the column's values, or a table as --data with the column's --name.")
    if not isinstance(model, Losses):
        labels_of(model)
    mixed = read_aligned(shuffled, model, name="shuffled", **reading)
    retrained = [
        read_aligned(source, model, name=f"reference {number}", **reading)
        for number, source in enumerate(reference_list(references), 1)
    ]
    with blaming("column"):
        cuts = cut_column(as_texts(one_per_row(_as_array(column), "values", len(model))))

    tolerance = tolerance or TOLERANCE
    decision = decide(model, mixed, retrained, cuts, tolerance, seed)
    finding, excess = decision.finding, decision.guess.excess
    inputs = [("outputs", model), ("shuffled", mixed), *(("reference", other) for other in retrained)]
    warnings = warnings_of(inputs)
    if not cuts.known.all():
        warnings.append(f"Rows that were left out as the column is empty there: {(~cuts.known).sum():,}.")
    if excess is not None and excess.value + excess.half_width < -tolerance:
        warnings.append(
            "The references give the column away much more than the model does. Check that they were "
            "trained without it."
        )
    return ColumnAudit(
        provenance=provenance_of(inputs, {"tolerance": tolerance}, seed),
        warnings=warnings,
        **describe_column(finding, Given.of(model)),
        column=name or str(getattr(column, "name", None) or "") or None,
        rows=len(model),
        people=None if model.groups is None else len(np.unique(model.groups)),
        tolerance=tolerance,
        changed=decision.changed,
        harm=decision.harm.estimate,
        cut=decision.guess.question,
        advantage=decision.guess.advantage.estimate,
        excess=None if excess is None else excess.estimate,
    )


def _as_array(column: object) -> Array:
    try:
        return np.asarray(column)
    except ValueError as error:
        raise InputError("must hold one value a row, but holds lists of different lengths.") from error
