"""How well a new head reads the forgotten classes, and how soon fine-tuning brings them back."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import nn

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Mask
from vestige.training.data import Data
from vestige.training.devices import device_of, seeded
from vestige.training.head import features, find_head
from vestige.training.inference import accuracy, check_fit, some_of_each_class
from vestige.training.loop import Trainer, cross_entropy
from vestige.training.recipe import Recipe
from vestige.training.settings import Amount, Checked, Size

LR = 0.01
MAX_STEPS = 300

_TARGET_SHARE = 0.95  # of the original's accuracy on the forgotten classes
_BATCH_SIZE = 64
_SCORED_ROWS = 300
_ROWS_PER_CLASS = 500
_SHRINKAGE = 0.1


@dataclass(frozen=True)
class ProbeAccuracy:
    """The new head's accuracy on the test rows. `found` says which forgotten rows it got right."""

    forget_accuracy: float
    retain_accuracy: float
    found: Mask


@dataclass(frozen=True)
class Relearning(Checked):
    """The learning rate, and when to give up."""

    lr: Amount = LR
    max_steps: Size = MAX_STEPS


@dataclass(frozen=True, eq=False)
class Probes:
    """Both probes learn from `train` and are scored on `test`. `classes` are the forgotten ones."""

    train: Data
    test: Data
    classes: tuple[int, ...]
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.classes:
            raise InputError("name the forgotten classes, as in forgotten=[3].")
        for name, data in (("train", self.train), ("test", self.test)):
            if lacking := sorted(set(self.classes) - set(data.labels.tolist())):
                raise InputError(
                    f"{name} has no rows of class {lacking[0]}. It must hold the forgotten classes too."
                )
            if np.isin(data.labels, self.classes).all():
                raise InputError(f"{name} has only forgotten classes. It must hold the retained classes too.")

    def linear(self, model: nn.Module, head: str | None = None) -> ProbeAccuracy:
        """Fit a new head on the model's features.

        It is a shrunk linear discriminant with equal priors. That has a closed form, so no model is
        favoured by converging sooner, and the features' scales do not matter.
        """
        # scikit-learn takes two seconds to import.
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        layer = find_head(model, self.train, head)
        train = self.train.subset(some_of_each_class(self.train.labels, _ROWS_PER_CLASS, self.seed))
        count = len(np.unique(train.labels))
        if len(train) <= count:
            raise InputError("the linear probe needs more than one training row of each class.")
        discriminant = LinearDiscriminantAnalysis("lsqr", _SHRINKAGE, priors=np.full(count, 1 / count))
        probe = make_pipeline(StandardScaler(), discriminant)
        probe.fit(_features(model, train, layer), train.labels)
        right = probe.predict(_features(model, self.test, layer)) == self.test.labels
        forgotten = np.isin(self.test.labels, self.classes)
        found = right[forgotten]
        return ProbeAccuracy(float(found.mean()), float(right[~forgotten].mean()), found)

    def target(self, original: nn.Module) -> float:
        """The accuracy that counts as relearnt."""
        return _TARGET_SHARE * accuracy(original, self._scored)

    def relearning_steps(self, model: nn.Module, target: float, settings: Relearning) -> int | None:
        """Steps of SGD on all classes until the forgotten test rows reach `target` accuracy.

        None if `max_steps` are not enough. A copy is trained. Accuracy is measured after each of the first
        20 steps and then whenever their number has grown by a tenth, since measuring costs more than a step.
        """
        model = copy.deepcopy(model).requires_grad_()  # a method may have left layers frozen
        check_fit(model, self.train, "training data")
        trainer = Trainer(model, Recipe(lr=settings.lr, weight_decay=0, schedule="constant"))
        with seeded(self.seed, device_of(model)):
            batches, steps = self.train.for_model(model).endless(_BATCH_SIZE), 0
            while accuracy(model, self._scored) < target:
                if steps == settings.max_steps:
                    return None
                count = min(max(1, steps // 10), settings.max_steps - steps)
                trainer.run((next(batches) for _ in range(count)), count, cross_entropy)
                steps += count
        return steps

    @cached_property
    def _scored(self) -> Data:
        rows = self.test.subset(np.isin(self.test.labels, self.classes))
        return rows.subset(some_of_each_class(rows.labels, math.ceil(_SCORED_ROWS / len(self.classes))))


def _features(model: nn.Module, data: Data, head: nn.Linear) -> Floats:
    values = features(model, data, head).cpu().double().numpy()
    if not np.isfinite(values).all():
        raise InputError("the model's features hold NaN or infinity, so it cannot be probed.")
    return values


def anamnesis_index(steps: int | None, retrained: Sequence[int | None]) -> float | None:
    """Steps as a share of the retrained models' mean. Far below 1 means that knowledge was left.

    None where a run never reached the target, or the retrained models needed no steps.
    """
    finished = [count for count in retrained if count is not None]
    if steps is None or len(finished) < len(retrained) or not any(finished):
        return None
    return steps / float(np.mean(finished))
