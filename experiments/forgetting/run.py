"""Train every model of every setting, and save its outputs, features and measures. It resumes by setting."""

import dataclasses
import json
import math
import time
from functools import partial

import numpy as np

from vestige import Recipe, unlearn
from vestige.methods import train

from .judge import REFERENCES
from .measures import evidence, probe_accuracy, relearning
from .tasks import SETTINGS, task_of


def run(data, out):
    for (network, name), classes in SETTINGS.items():
        folders = {forgotten: out / f"{network}-{name}-{forgotten}" for forgotten in classes}
        if all((folder / "measures.json").exists() for folder in folders.values()):
            continue
        task = task_of(network, name, data)
        train(task.factory, task.train.subset(range(32)), Recipe(epochs=1))  # the first step imports much
        original = train(task.factory, task.train, task.recipe, seed=0)
        for forgotten, folder in folders.items():
            if not (folder / "measures.json").exists():
                _save(
                    _models(task, original, forgotten, pretrained=network == "minilm"),
                    task,
                    forgotten,
                    folder,
                )
                print(folder.name, flush=True)


def _models(task, original, forgotten, *, pretrained):
    """Each model's name, the model and its CPU seconds."""
    gone, seconds, seed = task.train.labels == forgotten, {}, 10 * (1 + forgotten)
    retain = task.train.subset(~gone)
    forget = partial(unlearn, original, retain=retain, classes=forgotten, seed=seed)

    def timed(name, make):
        start = time.process_time()
        model = make()
        seconds[name] = time.process_time() - start
        return name, getattr(model, "model", model), seconds[name]

    yield "original", original, 0
    for number, name in enumerate([*REFERENCES, "retrained"], 1):
        yield timed(name, partial(train, task.factory, retain, task.recipe, seed=seed + number))
    yield timed("rebuild", partial(forget, factory=task.factory if pretrained else None))
    if pretrained:
        yield timed("rebuild-without-base", forget)
    epochs = math.ceil(
        task.recipe.epochs * seconds["rebuild"] / np.mean([seconds[each] for each in REFERENCES])
    )
    short = dataclasses.replace(task.recipe, epochs=epochs)
    yield timed("same-cost", partial(train, task.factory, retain, short, seed=seed + 5))
    yield timed("masked-distillation", partial(forget, "masked-distillation", forget=task.train.subset(gone)))


def _save(models, task, forgotten, folder):
    folder.mkdir(parents=True, exist_ok=True)
    measures = {}
    for name, model, seconds in models:
        outputs, layers = evidence(model, task.test)
        np.savez(folder / f"{name}.npz", **outputs)
        measures[name] = {
            "seconds": seconds,
            "probes": [probe_accuracy(layer, task.test.labels, forgotten) for layer in layers],
            "relearning": relearning(model, task, forgotten),
        }
    (folder / "measures.json").write_text(json.dumps(measures))
