"""Signs that a model is unlike its references. They are too unsteady to accuse it, but bar clearing it."""

from collections.abc import Iterator, Sequence

from vestige.audits.class_limits import ClassLimits
from vestige.audits.classes.measures import OutputMeasures
from vestige.audits.classes.model import Model
from vestige.audits.ruling import Ruling, inconclusive


def differences(model: Model, references: Sequence[Model], limits: ClassLimits) -> Iterator[Ruling]:
    most_recalled = max((other.scorer.before.forget_interval or (0, 0))[1] for other in references)
    if (model.scorer.before.forget_interval or (0, 0))[0] > most_recalled + limits.stray_recall:
        yield inconclusive("stray-recall", value=model.scorer.before.forget_accuracy)
    if model.kinship(references) > limits.largest_kinship:
        yield inconclusive("close-to-original", what="outputs")
    ours, *theirs = (each.feature_change for each in (model, *references))
    usual = min((change for change in theirs if change is not None), default=0)
    if ours is not None and usual > 2 * limits.unchanged_below and ours < limits.least_change * usual:
        yield inconclusive("close-to-original", what="features")
    if ours is not None and ours < limits.unchanged_below and set(theirs) == {None}:
        yield inconclusive("same-features")
    for position, name in enumerate(model.names):
        if name in model.faults:
            continue
        with_column = [other.measures for other in references if name not in other.faults]
        if _is_muted(model.measures, with_column, position, limits):
            yield inconclusive("muted-output", classes=[name])
        usual = max(0.0, *(other.measures.remainder(position) for other in references))
        if model.measures.remainder(position) > usual + limits.largest_remainder:
            yield inconclusive("faint-signal", classes=[name])
        if _is_untrained(model.measures, with_column, position, limits):
            yield inconclusive("reset-output", classes=[name])


def _is_muted(
    model: OutputMeasures, references: Sequence[OutputMeasures], position: int, limits: ClassLimits
) -> bool:
    forms = zip(*(measures.liveliness(position) for measures in (model, *references)), strict=False)
    return any(
        ours < limits.least_liveliness * min(theirs, default=limits.usual_liveliness)
        for ours, *theirs in forms
    )


def _is_untrained(
    model: OutputMeasures, references: Sequence[OutputMeasures], position: int, limits: ClassLimits
) -> bool:
    """Training pushes down the logit of a class that never occurs. Resetting it, or noise, does not."""
    signs = (OutputMeasures.depth, limits.trained_depth), (OutputMeasures.sinking, limits.trained_sinking)
    for sign, shown_from in signs:
        theirs = min((sign(reference, position) for reference in references), default=0.0)
        if theirs >= shown_from and sign(model, position) < theirs / 2:
            return True
    return False
