"""Which classes an audit or a recovery is about: those named, else those detected."""

from collections.abc import Iterable

import numpy as np

from vestige.classes.detection import Detection
from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.outputs.matching import find_classes
from vestige.stats.arrays import Ints

ClassNames = Iterable[str | int] | str | int | None


def choose_forgotten(outputs: Outputs, names: ClassNames, detection: Detection) -> tuple[Ints, bool]:
    """Ascending indices into `label_names`, and whether they were named."""
    named = np.sort(find_classes(outputs, () if names is None else names))
    forgotten = named if len(named) else np.flatnonzero(detection.suppressed)
    if np.isin(np.arange(len(outputs.classes)), forgotten).all():
        how = "named as forgotten" if len(named) else "suppressed"
        raise InputError(f"{outputs.source.name}: every class is {how}, so none is left to compare with.")
    return forgotten, bool(len(named))
