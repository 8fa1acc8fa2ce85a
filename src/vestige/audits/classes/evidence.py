"""What a verdict on classes is decided from: the audited model, and those that it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.audits.calibration import Calibration
from vestige.audits.classes.columns import Columns
from vestige.audits.classes.effects import ClassRows
from vestige.audits.classes.model import Model, with_every_column
from vestige.audits.units import units_of
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class ClassEvidence:
    model: Model
    references: Sequence[Model]
    """As they were given. The decision vets them."""
    original: Model | None


def measure(
    outputs: Outputs,
    references: Sequence[Outputs],
    original: Outputs | None,
    forgotten: Ints,
    calibration: Calibration,
) -> ClassEvidence:
    """All the outputs hold the same held-out rows and the same classes, in the same order."""

    def columns_of(each: Outputs) -> Columns:
        return Columns(with_every_column(each).without_labels(), forgotten)

    ours, theirs, rows = columns_of(outputs), [*map(columns_of, references)], None
    first = None if original is None else columns_of(original)
    if (labels := outputs.labels) is not None:
        names = [outputs.label_names[column] for column in forgotten]
        keys = [each.retained_mean for each in (ours, first, *theirs) if each is not None]
        units = (
            units_of(outputs.groups, keys, labels)
            if outputs.groups is not None or _has_ties(keys[0])
            else np.arange(len(labels))
        )
        rows = ClassRows(labels, forgotten, names, np.isin(labels, ours.working), units)
    before = None if first is None else Model(first, rows, None, calibration)
    model, *others = (Model(each, rows, before, calibration) for each in (ours, *theirs))
    return ClassEvidence(model, others, before)


def _has_ties(key: Floats) -> bool:
    """A quick look, which spares most large files the search for repeated rows."""
    return bool(np.mean(np.diff(np.sort(key), prepend=np.inf) == 0) > 0.01)
