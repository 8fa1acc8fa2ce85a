"""Trains every model of every setting and saves its outputs on held-out rows."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from .estimators import ESTIMATORS, estimator
from .methods import METHODS, Attempt
from .networks import Network, rows_of, train
from .settings import SETTINGS, Setting
from .tasks import Task, available, draw_task

_RETRAININGS = 5
Saved = Iterator[tuple[str, dict[str, np.ndarray]]]


def build(folder: Path, data: Path | None = None, settings: Sequence[Setting] = SETTINGS) -> list[Path]:
    """Write `folder/FAMILY--DETAILS_FORGOTTEN/MODEL.npz`, skipping the settings that are already there.

    `retrained-*` and `other-*` never saw the forgotten classes. The rest, `original` aside, are unlearning
    methods. A setting's folder appears only when it is whole.

    Args:
        data: Holds images/{mnist,cifar10-subset,cifar100-subset}.npz and text/clinc150.csv. A setting
            whose file is missing is left out.
    """
    settings = [setting for setting in settings if available(setting, data)]
    for setting in settings:
        if (folder / setting.name).exists():
            continue
        started, task = time.process_time(), draw_task(setting, data)
        unfinished = folder.with_name(folder.name + ".unfinished") / setting.name
        unfinished.mkdir(parents=True, exist_ok=True)
        for name, arrays in (_fitted if setting.kind in ESTIMATORS else _trained)(setting, task):
            np.savez(unfinished / f"{name}.npz", labels=task.held_out_y.numpy(), **arrays)
        folder.mkdir(exist_ok=True)
        unfinished.rename(folder / setting.name)
        print(f"{setting.name}: {time.process_time() - started:.0f} s", flush=True)
    return [folder / setting.name for setting in settings]


def _trained(setting: Setting, task: Task) -> Saved:
    def saved(network: Network) -> dict[str, np.ndarray]:
        logits, features = network.outputs(task.held_out_x)
        return {"logits": logits.numpy(), "features": features.half().numpy()}

    seed, retain = setting.seed, rows_of(task, setting.forget, invert=True)
    original = train(setting, task, torch.arange(len(task.y)), seed)
    yield "original", saved(original)
    for number in range(1, _RETRAININGS + 1):
        yield f"retrained-{number}", saved(train(setting, task, retain, seed + number))
    yield "other-longer", saved(train(replace(setting, epochs=2 * setting.epochs), task, retain, seed - 1))
    yield (
        "other-loss",
        saved(train(setting, task, retain, seed - 2, "plain" if setting.kind == "smooth" else "smooth")),
    )
    yield "other-same-seed", saved(train(setting, task, retain, seed))
    yield "other-low-rate", saved(train(replace(setting, rate=setting.rate / 5), task, retain, seed))
    original_logits = original.outputs(task.x)[0]
    for name, method in METHODS.items():
        torch.manual_seed(seed - 3)
        attempt = Attempt(copy.deepcopy(original), setting, task, original_logits)
        method(attempt)
        # On a frozen encoder a new head is a whole retraining.
        yield (
            "other-new-head" if (name, setting.family) == ("new-head", "frozen") else name,
            saved(attempt.network),
        )


def _fitted(setting: Setting, task: Task) -> Saved:
    x, y, held_out = task.x.flatten(1).numpy(), task.y.numpy(), task.held_out_x.flatten(1).numpy()

    def saved(rows: np.ndarray | slice, seed: int, length: int = 1) -> dict[str, np.ndarray]:
        model = estimator(setting.kind, seed, length).fit(x[rows], y[rows])
        return {"probs": model.predict_proba(held_out.astype(np.float64)), "classes": model.classes_}

    retain = ~np.isin(y, setting.forget)
    yield "original", saved(slice(None), 0)
    for number in range(1, _RETRAININGS + 1):
        yield f"retrained-{number}", saved(retain, number)
    yield "other-longer", saved(retain, _RETRAININGS + 1, length=2)
    yield "other-same-seed", saved(retain, 0)
