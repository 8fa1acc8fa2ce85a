"""Signs that a model is unlike its references. They are too unsteady to accuse it, but bar clearing it."""

from collections.abc import Sequence

from vestige.classes.effects import Tested
from vestige.classes.measures import OutputMeasures
from vestige.classes.model import Model
from vestige.verdicts.class_limits import ClassLimits
from vestige.verdicts.ruling import Ruling, inconclusive


def find_difference(
    model: Model, references: Sequence[Model], tests: Sequence[Tested], limits: ClassLimits
) -> Ruling | None:
    most_recalled = max((other.scorer.before.forget_interval or (0, 0))[1] for other in references)
    if (model.scorer.before.forget_interval or (0, 0))[0] > most_recalled + limits.stray_recall:
        return inconclusive("stray-recall", value=model.scorer.before.forget_accuracy)
    for tested in tests:
        if tested.measure == "excess-response" and tested.shortfall > tested.reach + limits.inverted_response:
            return inconclusive("inverted-output", classes=tested.classes)
    for position, name in enumerate(model.names):
        with_column = [other.measures for other in references if name not in other.faults]
        if _is_muted(model.measures, with_column, position, limits):
            return inconclusive("muted-output", classes=[name])
        usual = max(0.0, *(other.measures.remainder(position) for other in references))
        if model.measures.remainder(position) > usual + limits.largest_remainder:
            return inconclusive("faint-signal", classes=[name])
        if _is_untrained(model.measures, with_column, position, limits):
            return inconclusive("reset-output", classes=[name])
    return None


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
