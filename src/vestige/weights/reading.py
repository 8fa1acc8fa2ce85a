"""Both probes of one model, and its outputs and features for the audit. Errors name the model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import nn

from vestige.errors import InputError
from vestige.evidence.outputs import Outputs, Source
from vestige.evidence.scores import outputs_of
from vestige.results.probe import Probed
from vestige.tables.messages import blaming, some
from vestige.training.head import features, find_head
from vestige.training.inference import first_outputs, logits
from vestige.training.loop import Diverged
from vestige.weights.columns import InLabelOrder, Labels
from vestige.weights.probes import ProbeAccuracy, Probes, Relearning


def output_count(model: nn.Module, name: str, probes: Probes) -> int:
    """The number of outputs, once the model is known to run on both sets."""
    with blaming(name):
        first_outputs(model, probes.train, "training rows")
        return first_outputs(model, probes.test, "test rows").shape[1]


class Reading(NamedTuple):
    """What is read from one model without training it. `model` has its outputs in the labels' order."""

    model: nn.Module
    outputs: Outputs
    linear: ProbeAccuracy
    dropped: list[str]


def read_model(model: nn.Module, name: str, probes: Probes, known: Labels, head: str | None) -> Reading:
    with blaming(name):
        linear, test = probes.linear(model, head), probes.test
        scores = logits(model, test)
        labels = known.of_outputs(model, scores, test.labels)
        names = [*known.names, *map(str, range(len(known.names), len(labels)))]  # outputs may be to spare
        columns = tuple(names[label] for label in sorted(labels))
        dropped = [each for each in names if each not in columns]
        places = np.array([(*columns, *dropped).index(each) for each in names])
        outputs = replace(
            outputs_of(scores[:, np.argsort(labels)], None),
            classes=columns,
            absent=tuple(dropped),
            named=True,
            indexed=tuple(names),
            labels=places[test.labels],
            features=features(model, test, find_head(model, test, head)).cpu().float().numpy(),
            source=Source(name),
        )
    return Reading(InLabelOrder(model, labels), outputs, linear, dropped)


def with_relearning(reading: Reading, probes: Probes, target: float | None, settings: Relearning) -> Probed:
    """The model's figures. Relearning decides nothing, so a model that cannot be trained is only noted."""
    steps = skipped = None
    if target is not None and reading.dropped:
        skipped = f"it has no output for {some(reading.dropped)}."
    elif target is not None:
        try:
            steps = probes.relearning_steps(reading.model, target, settings)
        except (InputError, Diverged) as error:
            skipped = str(error)
    return Probed(
        name=reading.outputs.source.name,
        forget_accuracy=reading.linear.forget_accuracy,
        retain_accuracy=reading.linear.retain_accuracy,
        relearning_steps=steps,
        relearning_skipped=skipped,
    )
