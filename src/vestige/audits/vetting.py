"""Which references can be trusted. A wrong one could accuse an honest model, or clear one that hides."""

from collections.abc import Sequence
from typing import Literal, Protocol, Self, TypeVar

from vestige.audits.calibration import Calibration
from vestige.audits.skill import Skill

Trace = Literal["predicts-class", "responds-to-class", "knows-records", "is-original"]
"""How a model shows that it was trained on the forgotten data."""
Objection = (
    Trace | Literal["audited-model", "repeated", "guessing", "less-accurate", "less-precise", "other-recipe"]
)


class Vetted(Protocol):
    """What vetting asks of a model, whatever it was to forget."""

    @property
    def skill(self) -> Skill | None: ...

    @property
    def zero_share(self) -> float:
        """Of its retained probabilities, the share that were saved as exactly zero."""

    def is_guessing(self, calibration: Calibration) -> bool: ...

    def is_same_as(self, other: Self, calibration: Calibration) -> bool: ...

    def trace(self, calibration: Calibration) -> Trace | None: ...


Kind = TypeVar("Kind", bound=Vetted)


def vet(references: Sequence[Kind], model: Kind, calibration: Calibration) -> list[Objection | None]:
    """For each reference, why it cannot stand for an honest retraining of `model`; None if it can."""
    accepted: list[Kind] = []
    objections = []
    for reference in references:
        objections.append(_objection(reference, model, accepted, calibration))
        if objections[-1] is None:
            accepted.append(reference)
    return objections


def _objection(
    reference: Kind, model: Kind, accepted: Sequence[Kind], calibration: Calibration
) -> Objection | None:
    if reference.is_same_as(model, calibration):
        return "audited-model"
    if any(reference.is_same_as(other, calibration) for other in accepted):
        return "repeated"
    if trace := reference.trace(calibration):
        return trace
    if reference.is_guessing(calibration):
        return "guessing"
    theirs, ours = reference.skill, model.skill
    if theirs and ours and theirs.high < ours.value - calibration.largest_skill_gap * ours.above_chance:
        return "less-accurate"
    if reference.zero_share > model.zero_share + calibration.more_zeros:
        return "less-precise"
    return None
