"""`vestige.probe`: an audit of some models' outputs and features, and both probes of their weights."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
from scipy.special import stdtrit
from torch import nn

from vestige import __version__
from vestige.api.audit import audit
from vestige.api.pretrained import taking_pretrained
from vestige.api.results import Probe
from vestige.errors import InputError
from vestige.outputs.evidence import Outputs, Source
from vestige.outputs.reading import read_outputs
from vestige.results.audit import AuditResult
from vestige.results.base import Provenance
from vestige.results.probe import Probed
from vestige.stats.arrays import Mask
from vestige.stats.intervals import Estimate
from vestige.training.data import Data, as_data
from vestige.training.head import features, find_head
from vestige.training.inference import logits
from vestige.training.names import class_indices, class_names
from vestige.training.progress import showing_progress, tracked
from vestige.weights.linear import linear_probe
from vestige.weights.relearning import LR, MAX_STEPS, anamnesis_index, relearning_steps, relearning_target

_DAMAGE = 0.1  # retained accuracy lost, beyond which a model's features count as damaged


@taking_pretrained
def probe(
    model: nn.Module,
    *,
    references: Sequence[nn.Module] = (),
    train: Any,
    test: Any,
    classes: Sequence[int | str],
    original: nn.Module | None = None,
    head: str | None = None,
    lr: float = LR,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    progress: bool = True,
) -> Probe:
    """Tell from a model's weights whether it forgot some classes. No model is changed.

    Args:
        model: The model after unlearning.
        references: Models retrained without the classes. Without any, a leak can be found but none ruled out.
        train, test: Rows of all classes, forgotten ones included, in any form that `unlearn` takes.
        classes: The forgotten classes, by index or by name.
        original: The model before unlearning. The verdict compares with it, and relearning needs it.
        head: The name of the last linear layer, if it cannot be found by running the model.
        lr, max_steps: The learning rate for relearning, and when to give up.
    """
    references = [references] if isinstance(references, nn.Module) else list(references)
    models = {"unlearned": model, **{f"retrained {n}": each for n, each in enumerate(references, 1)}}
    if original is not None:
        models["original"] = original
    for name, each in models.items():
        if not isinstance(each, nn.Module):
            raise InputError(f"the {name} model must be an nn.Module, not {type(each).__name__}.")
    names = class_names(original or model, train, test)
    train, test, classes = as_data(train, names), as_data(test, names), class_indices(classes, names)
    target = None if original is None else relearning_target(original, train, test, classes)
    probed, found, outputs = [], [], []
    with showing_progress("Probing", progress):
        for name, each in tracked(models.items(), len(models)):
            linear, steps = linear_probe(each, train, test, classes, head=head, seed=seed), None
            if target is not None:
                steps = relearning_steps(
                    each, train, test, classes, target=target, lr=lr, max_steps=max_steps, seed=seed
                )
            found.append(linear.found)
            outputs.append(_outputs(each, name, test, head, names, classes))
            probed.append(
                Probed(
                    name=name,
                    forget_accuracy=linear.forget_accuracy,
                    retain_accuracy=linear.retain_accuracy,
                    relearning_steps=steps,
                )
            )
    retrained = slice(1, 1 + len(references))
    audited = audit(
        outputs[0],
        forgotten=[names[index] if names else str(index) for index in classes],
        references=outputs[retrained],
        original=None if original is None else outputs[-1],
    )
    result = Probe(
        verdict=audited.verdict,
        code=audited.code,
        reason=audited.reason,
        audit=AuditResult.model_construct(**dict(audited)),
        provenance=Provenance(
            version=__version__, date=date.today(), settings={"head": head, "lr": lr}, seed=seed
        ),
        forgotten=list(classes),
        model=probed[0],
        references=probed[retrained],
        original=None if original is None else probed[-1],
        excess=probe_excess(found[0], np.stack(found[retrained])) if references else None,
        target=target,
        max_steps=max_steps,
        anamnesis_index=anamnesis_index(
            probed[0].relearning_steps, [each.relearning_steps for each in probed[retrained]]
        ),
    )
    return result.model_copy(update={"warnings": [*audited.warnings, *_warnings(result)]})


def _outputs(
    model: nn.Module, name: str, test: Data, head: str | None, names: Sequence[str], classes: Sequence[int]
) -> Outputs:
    scores = logits(model, test)
    names = list(names or map(str, range(max(test.labels.max() + 1, scores.shape[1]))))
    kept = [each for index, each in enumerate(names) if index not in classes]
    arrays = {
        "logits": scores,
        "features": features(model, test, find_head(model, test, head)).cpu().float().numpy(),
        "labels": np.array(names)[test.labels],
        "class_names": kept if scores.shape[1] == len(kept) else names,  # a head may lack the forgotten rows
    }
    return replace(read_outputs(arrays), source=Source(name))


def probe_excess(found: Mask, references: Mask) -> Estimate:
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
    if len(references) == 1:
        yield "one retrained model does not show how much retraining varies, so there is no interval."
    if (
        references
        and result.model.retain_accuracy < np.mean([each.retain_accuracy for each in references]) - _DAMAGE
    ):
        yield "the features of the retained classes are damaged too, so a low probe proves nothing."
    if result.original is None:
        yield "relearning was not measured, because it needs the original model."
        return
    if result.excess is not None and result.excess.high is not None:
        lead = result.original.forget_accuracy - np.mean([each.forget_accuracy for each in references])
        if lead <= result.excess.high - result.excess.value:
            yield "the linear probe cannot tell even the original from retraining, so it says nothing."
    if any(each.relearning_steps is None for each in (result.model, *references)):
        yield f"a model did not relearn within {result.max_steps} steps. Raise max_steps, or change lr."
