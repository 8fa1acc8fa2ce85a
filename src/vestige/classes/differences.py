"""Signs that a model is unlike its references. They are too unsteady to accuse it, but bar clearing it."""

from collections.abc import Sequence

from vestige.classes.effects import EXCESS_RESPONSE, Tested
from vestige.classes.measures import Signals
from vestige.classes.model import Model, named

_INVERTED = 0.1  # how far the response may lie below the references', beyond its interval
_STRAY_RECALL = 0.02
_MUTED = 0.6  # of the references' liveliness
_USUAL_LIVELINESS = 0.15  # assumed where no reference has the column
_LARGEST_REMAINDER = 0.6
# Each sign of a logit that was trained down, with the value from which references count as showing it.
_TRAINED_DOWN = ((Signals.depth, 0.5), (Signals.sinking, 0.2))


def find_oddity(model: Model, references: Sequence[Model], tests: Sequence[Tested]) -> str | None:
    most_recalled = max((other.scorer.before.forget_interval or (0, 0))[1] for other in references)
    if (model.scorer.before.forget_interval or (0, 0))[0] > most_recalled + _STRAY_RECALL:
        return f"The model still gets {model.scorer.before.forget_accuracy:.0%} of the forgotten rows right"
    for tested in tests:
        if tested.test is EXCESS_RESPONSE and tested.shortfall > tested.reach + _INVERTED:
            return f"The output for {named(tested.classes)} falls on its own rows, unlike the references'"
    for position, name in enumerate(model.names):
        with_column = [other.signals for other in references if name not in other.blind]
        if _is_muted(model.signals, with_column, position):
            return f"The output for {named([name])} varies too little, as if it were shrunk or fixed"
        usual = max(0.0, *(other.signals.remainder(position) for other in references))
        if model.signals.remainder(position) > usual + _LARGEST_REMAINDER:
            return f"The output for {named([name])} holds a faint signal that the references' lacks"
        if _is_untrained(model.signals, with_column, position):
            return f"The output for {named([name])} looks reset or replaced, unlike the references'"
    return None


def _is_muted(model: Signals, references: Sequence[Signals], position: int) -> bool:
    forms = zip(*(signals.liveliness(position) for signals in (model, *references)), strict=False)
    return any(ours < _MUTED * min(theirs, default=_USUAL_LIVELINESS) for ours, *theirs in forms)


def _is_untrained(model: Signals, references: Sequence[Signals], position: int) -> bool:
    """Training pushes down the logit of a class that never occurs. Resetting it, or noise, does not."""
    for sign, shown_from in _TRAINED_DOWN:
        theirs = min((sign(reference, position) for reference in references), default=0.0)
        if theirs >= shown_from and sign(model, position) < theirs / 2:
            return True
    return False
