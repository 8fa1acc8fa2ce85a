"""How a model is trained."""

import math
from dataclasses import dataclass
from typing import Literal

from vestige.errors import InputError
from vestige.training.settings import Amount, Checked, Count, Momentum, Size

Optimizer = Literal["sgd", "adam"]
Schedule = Literal["cosine", "constant", "milestones"]


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
    """The optimiser and its schedule. Augmentation belongs to the data, so that it stays on in unlearning.

    `schedule="cosine"` takes the rate from `lr` to zero, step by step. `schedule="milestones"` divides it
    by ten once each epoch in `milestones` is over. `momentum` is SGD's; Adam's weight decay is the coupled
    L2 kind. `mixed_precision` trains in bfloat16 on CUDA and has no effect elsewhere.
    """

    epochs: Count = 5
    lr: Amount = 0.05
    batch_size: Size = 128
    optimizer: Optimizer = "sgd"
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4
    schedule: Schedule = "cosine"
    milestones: tuple[Size, ...] = ()
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.milestones) != (self.schedule == "milestones"):
            raise InputError("Recipe: give milestones and schedule='milestones' together, or neither.")

    def rate(self, epochs_done: float) -> float:
        """The learning rate after this many epochs, which may be a fraction."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * epochs_done / self.epochs)) / 2
        return self.lr * 0.1 ** sum(epochs_done >= milestone for milestone in self.milestones)


def check_recipe(recipe: object) -> None:
    if not isinstance(recipe, Recipe):
        raise InputError(f"recipe must be a vestige.Recipe, not {type(recipe).__name__}.")
