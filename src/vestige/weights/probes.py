"""How well a new head reads the forgotten classes, and how soon fine-tuning brings them back."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.training.data import Data
from vestige.training.devices import device_of, seeded
from vestige.training.head import features, find_head
from vestige.training.inference import accuracy, check_fit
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


def linear_probe(
    model: nn.Module,
    train: Data,
    test: Data,
    classes: Sequence[int],
    *,
    head: str | None = None,
    seed: int = 0,
) -> ProbeAccuracy:
    """Fit a head on the features of `train`, which holds every class, and score it on `test`.

    The head is a shrunk linear discriminant with equal priors. It has a closed form, so no model is
    favoured by converging sooner, and the features' scales do not matter. The seed picks the rows.
    """
    # scikit-learn takes two seconds to import.
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    forgotten = forgotten_rows(train, test, classes)
    layer = find_head(model, train, head)
    train = train.subset(_some_of_each_class(train.labels, _ROWS_PER_CLASS, seed))
    count = len(np.unique(train.labels))
    if len(train) <= count:
        raise InputError("the linear probe needs more than one training row of each class.")
    discriminant = LinearDiscriminantAnalysis("lsqr", _SHRINKAGE, priors=np.full(count, 1 / count))
    probe = make_pipeline(StandardScaler(), discriminant).fit(_features(model, train, layer), train.labels)
    right = probe.predict(_features(model, test, layer)) == test.labels
    return ProbeAccuracy(float(right[forgotten].mean()), float(right[~forgotten].mean()), right[forgotten])


def _features(model: nn.Module, data: Data, head: nn.Linear) -> Floats:
    values = features(model, data, head).cpu().double().numpy()
    if not np.isfinite(values).all():
        raise InputError("the model's features hold NaN or infinity, so it cannot be probed.")
    return values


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
    return forgotten.subset(_some_of_each_class(forgotten.labels, math.ceil(_SCORED_ROWS / len(classes)), 0))


def forgotten_rows(train: Data, test: Data, classes: Sequence[int]) -> Mask:
    """Which test rows are of the forgotten classes, once both sets are known to hold what a probe needs."""
    if not len(classes):
        raise InputError("name the forgotten classes, as in forgotten=[3].")
    for name, data in (("train", train), ("test", test)):
        if lacking := sorted(set(classes) - set(data.labels.tolist())):
            raise InputError(
                f"{name} has no rows of class {lacking[0]}. It must hold the forgotten classes too."
            )
        if np.isin(data.labels, classes).all():
            raise InputError(f"{name} has only forgotten classes. It must hold the retained classes too.")
    return np.isin(test.labels, classes)


def _some_of_each_class(labels: Ints, limit: int, seed: int) -> Ints:
    """The positions of up to `limit` random rows of each class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == label][:limit] for label in np.unique(labels)]))
