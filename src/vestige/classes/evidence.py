"""What a verdict on classes is decided from: the audited model, and those that it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

from vestige.classes.model import Model
from vestige.outputs.evidence import Outputs
from vestige.stats.arrays import Ints
from vestige.verdicts.calibration import Calibration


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
    model, *others = (Model(each, forgotten, calibration) for each in (outputs, *references))
    return ClassEvidence(model, others, None if original is None else Model(original, forgotten, calibration))
