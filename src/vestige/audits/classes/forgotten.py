"""Which classes an audit or a recovery is about: those named, else those detected."""

from collections.abc import Iterable

import numpy as np
from scipy.special import bdtr

from vestige.audits.classes.detection import MANY_ROWS, Detection, detect, stray_labels
from vestige.errors import InputError
from vestige.evidence.alignment import find_classes
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Ints, Mask

ClassNames = Iterable[str | int] | str | int | None

_MOST_KEPT = 0.6  # of its recall in the original, after allowing for what the other classes lost
_LEAST_FALL = 0.4  # of the class's rows; weak models differ by nearly this much from seed to seed
_STEADY = 0.6  # accuracy on the other classes, below which whole classes come and go with the seed


def choose_forgotten(
    outputs: Outputs, names: ClassNames, detection: Detection, original: Outputs | None = None
) -> tuple[Ints, bool]:
    """Ascending indices into `label_names`, and whether they were named.

    They are the classes named, else those suppressed, else those whose recall fell far below that of
    `original`, which is aligned with `outputs`.
    """
    named = np.sort(find_classes(outputs, () if names is None else names))
    forgotten = named if len(named) else np.flatnonzero(_detected(outputs, detection, original))
    if np.isin(np.arange(len(outputs.classes)), forgotten).all():
        how = "named as forgotten" if len(named) else "suppressed"
        raise InputError(f"{outputs.source.name}: every class is {how}, so none is left to compare with.")
    return forgotten, bool(len(named))


def _detected(outputs: Outputs, detection: Detection, original: Outputs | None) -> Mask:
    suppressed = detection.suppressed
    if original is None:
        return suppressed
    # A class that keeps some probability, and that the original did not predict either, was never learnt.
    if (doubtful := suppressed & ~detection.by_paper).any():
        suppressed = suppressed & ~(doubtful & detect(original).suppressed[: len(suppressed)])
    # Beside a suppressed class, a fall may be a side effect.
    return suppressed if suppressed.any() else fallen(outputs, original)


def fallen(outputs: Outputs, original: Outputs) -> Mask:
    """The classes whose recall is far below the original's, beyond chance and beyond any general damage."""
    labels, classes = outputs.labels, len(outputs.label_names)
    if labels is None:
        return np.zeros(classes, dtype=bool)
    right, was_right = outputs.predictions == labels, original.predictions == labels
    rows, now, before, gained, lost = (
        np.bincount(labels[chosen], minlength=classes)
        for chosen in (slice(None), right, was_right, right & ~was_right, was_right & ~right)
    )
    expected = before * np.minimum(1, (now.sum() - now + 1) / (before.sum() - before + 1))
    beyond_chance = bdtr(gained, gained + lost, 0.5) < 0.001 / classes  # McNemar's exact test
    steady = now.sum() - now >= _STEADY * (len(labels) - rows)
    far: Mask = steady & (now < _MOST_KEPT * expected) & (expected - now > _LEAST_FALL * rows) & beyond_chance
    return far


def detection_warnings(
    outputs: Outputs, forgotten: Ints, detection: Detection, original: Outputs | None = None
) -> list[str]:
    """What the user should know about the classes that were not taken as forgotten."""
    other = ~np.isin(np.arange(len(outputs.label_names)), forgotten)
    unflagged = other & ~detection.suppressed
    stray = stray_labels(outputs)
    many = (detection.expected_share * len(outputs) >= MANY_ROWS - 0.5) & (outputs.labels is not None)
    name_it = "If one should be forgotten, name it with --forgotten."
    remarks = {
        "Classes that were not named look suppressed too: {}.": other & detection.suppressed,
        "These labels have no column and look like slips or placeholders, so their rows count as errors: {}. "
        + name_it: other & stray,
        "These classes are never predicted, as also happens in weak models and to rare classes: {}. "
        + name_it: unflagged & many & ~stray & (detection.predicted_share == 0),
    }
    if original is not None:
        fell = unflagged & fallen(outputs, original)
        remarks["The recall of other classes fell far below the original's too: {}. " + name_it] = fell
        hint = "The audited file and --original look swapped: only the original suppresses {}."
        remarks[hint] = looks_swapped(outputs, detection, original)
    return [text.format(_listed(outputs, classes)) for text, classes in remarks.items() if classes.any()]


def looks_swapped(outputs: Outputs, detection: Detection, original: Outputs) -> Mask:
    """The classes that only the original suppresses, where the audited model suppresses none of its own."""
    classes = len(outputs.label_names)
    before = detect(original).suppressed[:classes]
    if (detection.suppressed & ~before).any() or fallen(outputs, original).any():
        return np.zeros(classes, dtype=bool)
    only_before: Mask = (before | fallen(original, outputs)[:classes]) & ~detection.suppressed
    return only_before & (detection.predicted_share > 0)


def _listed(outputs: Outputs, classes: Mask) -> str:
    names = [f"“{outputs.label_names[column]}”" for column in np.flatnonzero(classes)]
    return ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
