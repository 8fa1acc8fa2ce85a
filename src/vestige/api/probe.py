"""`vestige.probe`: an audit of some models' outputs and features, and both probes of their weights."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np
from scipy.special import stdtrit
from torch import nn

from vestige import __version__
from vestige.api.audit import audit
from vestige.api.results import Probe
from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.classes import Wanted
from vestige.models.hugging_face.files import is_pretrained
from vestige.models.model import Selection
from vestige.models.network import Network
from vestige.models.opening import beside, open_model
from vestige.models.options import ModelOptions
from vestige.progress import showing_progress, tracked
from vestige.results.audit import AuditResult
from vestige.results.base import Provenance
from vestige.results.probe import Probed
from vestige.stats.arrays import Mask
from vestige.stats.intervals import Estimate
from vestige.tables.messages import blaming
from vestige.training.data import as_data
from vestige.training.devices import seeded
from vestige.weights.columns import Labels, label_names
from vestige.weights.probes import LR, MAX_STEPS, Probes, Relearning, anamnesis_index
from vestige.weights.reading import output_count, read_model, with_relearning

_DAMAGE = 0.1  # retained accuracy lost, beyond which a model's features count as damaged
_TAKES_MODELS = "In place of outputs, probe takes the models themselves, as original= and references=."


def probe(
    model: object,
    *,
    data: Inputs = None,
    forgotten: Wanted | None = None,
    references: object = (),
    original: object = None,
    train: Inputs = None,
    test: Inputs = None,
    classes: Wanted | None = None,
    head: str | None = None,
    lr: float = LR,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    **options: Any,
) -> Probe:
    """Tell from a network's weights whether it forgot some classes. No model is changed.

    Args:
        model: The model after unlearning, in any form that `unlearn` takes.
        data: Rows of all classes, forgotten ones included, with some marked test.
        forgotten: The forgotten classes.
        references: Models retrained without the classes. Without any, a leak can be found but none ruled out.
        original: The model before unlearning. The verdict compares with it, and relearning needs it.
        train, test, classes: In place of `data` and `forgotten`, for rows that you have split yourself.
        head: The name of the last linear layer, if it cannot be found by running the model.
        lr, max_steps: The learning rate for relearning, and when to give up.
        options: How to open the models and read the rows: see `vestige.ModelOptions`.
    """
    settings, how, references = Relearning(lr, max_steps), ModelOptions(**options), _listed(references)
    others = {f"retrained {n}": each for n, each in enumerate(references, 1)}
    others |= {} if original is None else {"original": original}
    opened = {"unlearned": _network("unlearned", model, how)}
    opened |= {name: _network(name, *beside(model, each, how)) for name, each in others.items()}
    models = {name: each.module for name, each in opened.items()}
    train, test = _sets(opened.get("original", opened["unlearned"]), data, train, test)
    retrained = slice(1, 1 + len(references))
    names = label_names(
        models["unlearned"], models.get("original"), [*models.values()][retrained], train, test
    )
    train, test = as_data(train, names), as_data(test, names)
    wanted = next((each for each in (forgotten, classes) if each is not None), ())
    forgotten = tuple(sorted(names.find(wanted)))
    with seeded(seed), showing_progress("Probing", how.progress):
        probes = Probes(train, test, forgotten, seed)
        widths = {name: output_count(each, name, probes) for name, each in models.items()}
        known = Labels.of(names, forgotten, np.append(train.labels, test.labels), widths.get("original"))
        readings = [
            read_model(each, name, probes, known, head) for name, each in tracked(models.items(), len(models))
        ]
        audited = audit(
            readings[0].outputs,
            forgotten=[known.names[label] for label in forgotten],
            references=[each.outputs for each in readings[retrained]],
            original=None if original is None else readings[-1].outputs,
        )
        target = None if original is None else probes.target(readings[-1].model)
        probed = [
            with_relearning(each, probes, target, settings) for each in tracked(readings, len(readings))
        ]
    used = [n for n, each in enumerate(audited.references, 1) if not each.set_aside]
    if audited.verdict == "inconclusive" and (original is None or not used):
        audited = audited.model_copy(update={"advice": f"{audited.advice} {_TAKES_MODELS}"})
    found = [each.linear.found for each in readings]
    result = Probe(
        verdict=audited.verdict,
        code=audited.code,
        reason=audited.reason,
        audit=AuditResult.model_construct(**dict(audited)),
        provenance=Provenance(
            version=__version__,
            date=date.today(),
            settings={"head": head, **asdict(settings)},
            seed=int(seed),
        ),
        forgotten=list(forgotten),
        model=probed[0],
        references=probed[retrained],
        original=None if original is None else probed[-1],
        excess=probe_excess(found[0], np.stack(found)[used]) if used else None,
        target=target,
        max_steps=settings.max_steps,
        anamnesis_index=anamnesis_index(
            probed[0].relearning_steps, [probed[n].relearning_steps for n in used]
        ),
    )
    warnings = _warnings(result, [probed[n] for n in used])
    return result.model_copy(update={"warnings": [*audited.warnings, *warnings]})


def _listed(references: object) -> list[object]:
    is_one = isinstance(references, nn.Module | str) or is_pretrained(references)
    if isinstance(references, Iterable) and not is_one:
        return list(references)
    return [] if references is None else [references]


def _network(name: str, given: object, options: ModelOptions) -> Network:
    with blaming(f"the {name} model"):
        if not isinstance(opened := open_model(given, options), Network):
            raise InputError(f"must be an nn.Module or a Hugging Face model, not a {opened.description}.")
        return opened.for_training()


def _sets(reader: Network, data: Inputs, train: Inputs, test: Inputs) -> tuple[Inputs, Inputs]:
    """The training and the test rows, prepared as this model takes them."""
    if (data is None) == (train is None) or (train is None) != (test is None):
        raise InputError("give either data=, or train= and test=.")

    def part(given: Inputs, *, unseen: bool) -> Inputs:
        if data is None and reader.is_prepared(given):
            return given
        rows = reader.labelled(reader.rows(given))
        if not (chosen := rows.held_out if unseen else rows.trained).any() and data is not None:
            raise InputError(
                f"{rows.source}: marks no rows as {'test' if unseen else 'train'}, and a probe needs some."
            )
        return reader.data(Selection(rows, np.flatnonzero(chosen) if chosen.any() else np.arange(len(rows))))

    if data is not None:
        train = test = data
    return part(train, unseen=False), part(test, unseen=True)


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


def _warnings(result: Probe, references: Sequence[Probed]) -> Iterator[str]:
    """`references` are those that the audit used."""
    if len(references) == 1:
        yield "One retrained model does not show how much retraining varies, so there is no interval."
    # A damaged model can be the very reason why all references were set aside.
    sound = [each.retain_accuracy for each in references or result.references]
    if sound and result.model.retain_accuracy < np.mean(sound) - _DAMAGE:
        yield "The features of the retained classes are damaged too, so a low probe proves nothing."
    if result.original is None:
        yield "Relearning was not measured, because it needs the original model."
        return
    if result.excess is not None and result.excess.high is not None:
        lead = result.original.forget_accuracy - np.mean([each.forget_accuracy for each in references])
        if lead <= result.excess.high - result.excess.value:
            yield "The linear probe cannot tell even the original from retraining, so it says nothing."
    for each in result.models:
        if each.relearning_skipped:
            yield f"Relearning was not measured for {each.name}: {each.relearning_skipped}"
    if any(
        each.relearning_steps is None and not each.relearning_skipped for each in (result.model, *references)
    ):
        yield f"A model did not relearn within {result.max_steps} steps. Raise max_steps, or change lr."
