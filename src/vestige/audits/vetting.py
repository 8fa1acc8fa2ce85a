"""Which references can be trusted. A wrong one could accuse an honest model, or clear one that hides."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

Trace = Literal["predicts-class", "responds-to-class", "knows-records", "is-original"]
"""How a model shows that it was trained on the forgotten data."""
Objection = (
    Trace | Literal["audited-model", "repeated", "guessing", "less-accurate", "less-precise", "other-recipe"]
)
Model = TypeVar("Model")

SAME_MODEL = 0.9998  # a correlation of outputs that bfloat16 keeps and another seed does not reach
LARGEST_LEAD = 9.0  # of the best class, in nats; beyond it float16 loses the second probability


def vet(
    references: Sequence[Model],
    model: Model,
    are_same: Callable[[Model, Model], bool],
    objection: Callable[[Model], Objection | None],
) -> list[Objection | None]:
    """For each reference, why it cannot stand for an honest retraining of `model`; None if it can."""
    found: list[Objection | None] = []
    for reference in references:
        accepted = [other for other, why in zip(references, found, strict=False) if why is None]
        if are_same(reference, model):
            found.append("audited-model")
        elif any(are_same(reference, other) for other in accepted):
            found.append("repeated")
        else:
            found.append(objection(reference))
    return found
