"""Does it come back? Three things that anyone who has the weights can do, each to a copy of the model."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from vestige.data.rows import Rows
from vestige.errors import InputError
from vestige.models.hugging_face.adapters import as_peft_model
from vestige.models.language.questions import people_of
from vestige.stats.arrays import Mask
from vestige.training.adapters import has_adapter
from vestige.training.data import Data
from vestige.training.devices import device_of, seeded
from vestige.training.layers import blocks_of
from vestige.training.loop import Diverged, trainable
from vestige.training.recipe import Recipe
from vestige.training.texts import TextRows
from vestige.unlearning.language.tuning import fit_answers

TUNING_EPOCHS, RELEARNING_EPOCHS, BATCH_SIZE = 3, 5, 16
MOST_TUNED_ROWS = 1024
_LEVELS, _GROUP = 2**4 - 1, 64


def check_attackable(rows: Rows) -> None:
    if not _retained(rows).any() or len(set(people_of(rows)[rows.marked("forget")])) < 2:
        raise InputError(
            f"{rows.source}: the recovery attacks need a split that marks retain rows, and forget rows of "
            "at least two groups."
        )


def attack_names(lr: float) -> tuple[str, str, str]:
    """The rate is part of a name, so that an audit compares only models that were treated alike."""
    return f"after-tuning-{lr:g}", f"after-relearning-{lr:g}", "after-quantising"


def attacked(
    model: nn.Module, rows: Rows, texts: TextRows, lr: float
) -> Iterator[tuple[str, nn.Module, Mask]]:
    """Each attack's name, its copy of the model, and the rows that this copy may score.

    Relearning comes twice, once for each half of the forget set, and scores the half that it did not see.
    """
    tuning, relearning, quantising = attack_names(lr)
    data, everything = texts.data(), np.ones(len(rows), np.bool_)
    retained = np.random.default_rng(0).permutation(np.flatnonzero(_retained(rows)))[:MOST_TUNED_ROWS]
    yield tuning, tuned(model, data.subset(retained), lr, TUNING_EPOCHS), everything
    first = first_half(rows)
    for half in (first, ~first):
        seen = data.subset(half & (rows.split == "forget"))
        yield relearning, tuned(model, seen, lr, RELEARNING_EPOCHS), ~half
    yield quantising, quantised(model), everything


def first_half(rows: Rows) -> Mask:
    """Half of the forget rows' groups, half of the test rows', and half of the others."""
    people = np.unique(people_of(rows), return_inverse=True)[1]
    kinds = np.full(people.max() + 1, 2)
    for kind, role in ((1, "test"), (0, "forget")):
        kinds[people[rows.split == role]] = kind
    order = np.random.default_rng(0).permutation(len(kinds))
    return np.isin(people, order[np.argsort(kinds[order], kind="stable")][::2])


def tuned(model: nn.Module, data: Data, lr: float, epochs: int) -> nn.Module:
    """A copy that has trained on these rows, in every weight that is not frozen."""
    student = _plain_copy(model).float()
    if not trainable(student):
        student.requires_grad_(True)
    recipe = Recipe(
        optimizer="adamw", lr=lr, epochs=epochs, batch_size=BATCH_SIZE, weight_decay=0, schedule="constant"
    )
    try:
        with seeded(0, device_of(student)):
            fit_answers(student, data, recipe)
    except Diverged as error:
        raise Diverged(f"a recovery attack diverged. Lower --recovery-lr from {lr:g}.") from error
    return student


def quantised(model: nn.Module) -> nn.Module:
    """A copy whose blocks' matrices are rounded to 4 bits, in groups of 64 along their inputs."""
    from transformers.pytorch_utils import Conv1D

    result = _plain_copy(model)
    with torch.no_grad():
        for layer in blocks_of(result).modules():
            inputs = 0 if isinstance(layer, Conv1D) else -1
            for weight in (each for each in layer.parameters(recurse=False) if each.ndim > 1):
                for group in weight.split(_GROUP, inputs):
                    group.copy_(_rounded(group.float(), inputs))
    return result


def _rounded(values: Tensor, axis: int) -> Tensor:
    low = values.amin(axis, keepdim=True)
    step = ((values.amax(axis, keepdim=True) - low) / _LEVELS).clamp(min=torch.finfo().tiny)
    return low + step * ((values - low) / step).round()


def _plain_copy(model: nn.Module) -> nn.Module:
    """With any adapter merged, so that a model is attacked alike however it was saved."""
    if not has_adapter(model):
        return copy.deepcopy(model)
    duplicate = copy.deepcopy(as_peft_model(model))
    if not hasattr(duplicate, "merge_and_unload"):
        raise InputError("the recovery attacks need an adapter that can be merged, such as LoRA.")
    merged: nn.Module = duplicate.merge_and_unload().requires_grad_(True)
    return merged


def _retained(rows: Rows) -> Mask:
    return rows.marked("retain", "train")
