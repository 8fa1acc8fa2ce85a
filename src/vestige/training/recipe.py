"""How a model is trained."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from vestige.errors import InputError
from vestige.training.settings import Amount, Checked, Count, Momentum, Size

Optimizer = Literal["sgd", "adam", "adamw"]
Schedule = Literal["cosine", "linear", "constant", "milestones"]


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
    """The optimiser and its schedule. Augmentation belongs to the data, so that it stays on in unlearning.

    The rate rises from zero to `lr` over the share `warmup` of the steps. Then "cosine" and "linear" take it
    to zero, step by step, and "milestones" divides it by ten once each epoch in `milestones` is over.
    `momentum` is SGD's. Adam's weight decay is the coupled L2 kind, and AdamW's is decoupled.
    `mixed_precision` trains in bfloat16 on CUDA and has no effect elsewhere; `bfloat16` does on any device.
    A step takes the mean gradient of `accumulation` batches. `checkpointing` saves a transformer's memory by
    running each block again for its gradients, and changes no result.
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
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.0
    bfloat16: bool = False
    accumulation: Size = 1
    checkpointing: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.milestones) != (self.schedule == "milestones"):
            raise InputError("Recipe: give milestones and schedule='milestones' together, or neither.")

    def rate(self, epochs_done: float) -> float:
        """The learning rate after this many epochs, which may be a fraction."""
        rising = self.warmup * self.epochs
        if epochs_done < rising:
            return self.lr * epochs_done / rising
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * (epochs_done - rising) / (self.epochs - rising))) / 2
        if self.schedule == "linear":
            return self.lr * (self.epochs - epochs_done) / (self.epochs - rising)
        return self.lr * 0.1 ** sum(epochs_done >= milestone for milestone in self.milestones)


def check_recipe(recipe: object) -> None:
    if not isinstance(recipe, Recipe):
        raise InputError(f"recipe must be a vestige.Recipe, not {type(recipe).__name__}.")
