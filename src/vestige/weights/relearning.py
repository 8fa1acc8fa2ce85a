"""Relearning time: how many steps of fine-tuning bring the forgotten classes back."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from vestige.training.data import Data
from vestige.training.devices import device_of, seeded
from vestige.training.inference import accuracy, check_fit
from vestige.training.loop import Trainer, cross_entropy
from vestige.training.recipe import Recipe
from vestige.training.settings import Amount, Checked, Size
from vestige.weights.rows import forgotten_rows, some_of_each_class

LR = 0.01
MAX_STEPS = 300

_TARGET_SHARE = 0.95  # of the original's accuracy on the forgotten classes
_BATCH_SIZE = 64
_SCORED_ROWS = 300


@dataclass(frozen=True)
class Relearning(Checked):
    """The settings of `relearning_steps`, checked before any model is run."""

    lr: Amount
    max_steps: Size


def relearning_target(original: nn.Module, train: Data, test: Data, classes: Sequence[int]) -> float:
    """The accuracy that counts as relearnt."""
    return _TARGET_SHARE * accuracy(original, _scored(train, test, classes))


def relearning_steps(
    model: nn.Module,
    train: Data,
    test: Data,
    classes: Sequence[int],
    *,
    target: float,
    lr: float = LR,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
) -> int | None:
    """Steps of SGD on `train`, all classes, until the forgotten test rows reach `target` accuracy.

    None if `max_steps` are not enough. A copy is trained. Accuracy is measured after each of the first
    20 steps and then whenever their number has grown by a tenth, since measuring costs more than a step.
    """
    scored = _scored(train, test, classes)
    model = copy.deepcopy(model).requires_grad_()  # a method may have left layers frozen
    check_fit(model, train, "training data")
    trainer = Trainer(model, Recipe(lr=lr, weight_decay=0, schedule="constant"))
    with seeded(seed, device_of(model)):
        batches, steps = train.for_model(model).endless(_BATCH_SIZE), 0
        while accuracy(model, scored) < target:
            if steps == max_steps:
                return None
            count = min(max(1, steps // 10), max_steps - steps)
            trainer.run((next(batches) for _ in range(count)), count, cross_entropy)
            steps += count
    return steps


def anamnesis_index(steps: int | None, retrained: Sequence[int | None]) -> float | None:
    """Steps as a share of the retrained models' mean. Far below 1 means that knowledge was left.

    None where a run never reached the target, or the retrained models needed no steps.
    """
    finished = [count for count in retrained if count is not None]
    if steps is None or len(finished) < len(retrained) or not any(finished):
        return None
    return steps / float(np.mean(finished))


def _scored(train: Data, test: Data, classes: Sequence[int]) -> Data:
    forgotten = test.subset(forgotten_rows(train, test, classes))
    return forgotten.subset(some_of_each_class(forgotten.labels, math.ceil(_SCORED_ROWS / len(classes)), 0))
