"""`vestige.probe`: both probes on an unlearned model, against retrained ones."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit
from torch import nn

from vestige import __version__
from vestige.api.results import Probe
from vestige.errors import InputError
from vestige.results.base import Provenance
from vestige.results.probe import Probed
from vestige.stats.arrays import Mask
from vestige.stats.intervals import Estimate
from vestige.training.data import as_data
from vestige.training.progress import showing_progress, tracked
from vestige.weights.linear import linear_probe
from vestige.weights.relearning import LR, MAX_STEPS, anamnesis_index, relearning_steps, relearning_target

_DAMAGE = 0.1  # retained accuracy lost, beyond which a model's features count as damaged


def probe(
    model: nn.Module,
    *,
    references: Sequence[nn.Module],
    train: Any,
    test: Any,
    classes: Sequence[int],
    original: nn.Module | None = None,
    head: str | None = None,
    lr: float = LR,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    progress: bool = True,
) -> Probe:
    """Measure what a model's weights still hold about forgotten classes. No model is changed.

    Args:
        model: The model after unlearning.
        references: Models retrained without the classes. Two or more give an interval.
        train, test: Rows of all classes, forgotten ones included, in any form that `unlearn` takes.
        classes: The forgotten classes' indices.
        original: The model before unlearning. It sets the target for relearning, which needs it.
        head: The name of the last linear layer, if it cannot be found by running the model.
        lr, max_steps: The learning rate for relearning, and when to give up.
    """
    references = [references] if isinstance(references, nn.Module) else list(references)
    if not references:
        raise InputError("references is empty. A probe means something only beside a retrained model.")
    models = {"unlearned": model, **{f"retrained {n}": each for n, each in enumerate(references, 1)}}
    if original is not None:
        models["original"] = original
    for name, each in models.items():
        if not isinstance(each, nn.Module):
            raise InputError(f"the {name} model must be an nn.Module, not {type(each).__name__}.")
    train, test, classes = as_data(train), as_data(test), np.unique(classes).tolist()
    target = None if original is None else relearning_target(original, train, test, classes)
    probed, found = [], []
    with showing_progress("Probing", progress):
        for name, each in tracked(models.items(), len(models)):
            linear, steps = linear_probe(each, train, test, classes, head=head, seed=seed), None
            if target is not None:
                steps = relearning_steps(
                    each, train, test, classes, target=target, lr=lr, max_steps=max_steps, seed=seed
                )
            found.append(linear.found)
            probed.append(
                Probed(
                    name=name,
                    forget_accuracy=linear.forget_accuracy,
                    retain_accuracy=linear.retain_accuracy,
                    relearning_steps=steps,
                )
            )
    retrained = slice(1, 1 + len(references))
    result = Probe(
        provenance=Provenance(version=__version__, settings={"head": head, "lr": lr}, seed=seed),
        forgotten=list(classes),
        model=probed[0],
        references=probed[retrained],
        original=None if original is None else probed[-1],
        excess=excess(found[0], np.stack(found[retrained])),
        target=target,
        max_steps=max_steps,
        anamnesis_index=anamnesis_index(
            probed[0].relearning_steps, [each.relearning_steps for each in probed[retrained]]
        ),
    )
    return result.model_copy(update={"warnings": list(_warnings(result))})


def excess(found: Mask, references: Mask) -> Estimate:
    """The accuracy above the references' mean, from which rows each model got right.

    The interval is Student's for one more retrained model. A few references can agree by luck, so their
    spread counts as no less than their disagreement on single rows implies, nor than one row.
    """
    count, rows = references.shape
    value = float(found.mean() - references.mean())
    if count < 2:
        return Estimate(value)
    by_rows = references.var(axis=0, ddof=1).mean() / rows
    variance = max(references.mean(axis=1).var(ddof=1), by_rows, rows**-2)
    half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance * (1 + 1 / count))
    return Estimate(value, max(-1.0, value - half), min(1.0, value + half))


def _warnings(result: Probe) -> Iterator[str]:
    references = result.references
    if len(references) < 2:
        yield "one retrained model does not show how much retraining varies, so there is no interval."
    if result.model.retain_accuracy < np.mean([each.retain_accuracy for each in references]) - _DAMAGE:
        yield "the features of the retained classes are damaged too, so a low probe proves nothing."
    if result.original is None:
        yield "relearning was not measured, because it needs the original model."
        return
    lead = result.original.forget_accuracy - np.mean([each.forget_accuracy for each in references])
    if result.excess.high is not None and lead <= result.excess.high - result.excess.value:
        yield "the probe cannot tell even the original from retraining here, so a small excess says nothing."
    if any(each.relearning_steps is None for each in (result.model, *references)):
        yield f"a model did not relearn within {result.max_steps} steps. Raise max_steps, or change lr."
