"""The rows that a setting trains and tests on, drawn from images, requests or made-up clusters."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from vestige.data.loading import load_dataset

from . import pretrained
from .settings import Setting

_FILES = {
    "mnist": "images/mnist.npz",
    "cifar10": "images/cifar10-subset.npz",
    "cifar100": "images/cifar100-subset.npz",
    "intents": "text/clinc150.csv",
    "domains": "text/clinc150.csv",
}
_MADE_UP_COLUMNS = {"clusters": 32, "table": 8}


@dataclass(frozen=True, eq=False)
class Task:
    x: torch.Tensor
    y: torch.Tensor
    held_out_x: torch.Tensor
    held_out_y: torch.Tensor
    base: "Task | None"
    """The rows of the setting's pre-training."""


def available(setting: Setting, data: Path | None) -> bool:
    return setting.data not in _FILES or (data is not None and (data / _FILES[setting.data]).exists())


def draw_task(setting: Setting, data: Path | None) -> Task:
    """A setting's own sample of classes and rows, the same on every call."""
    generator = np.random.default_rng(setting.seed)
    is_made_up = setting.data in _MADE_UP_COLUMNS
    inputs, labels = _clusters(setting, generator) if is_made_up else _pool(setting.data, data)
    chosen = np.sort(generator.choice(labels.max() + 1, setting.classes, replace=False))
    held_out_each = max(30, -(-1500 // setting.classes))
    # Class sizes fall geometrically by `imbalance`, in random order, in training and held-out rows alike.
    sizes = generator.permutation(np.geomspace(1, 1 / setting.imbalance, setting.classes))
    training, held_out = [], []
    for label, size in zip(chosen, sizes / sizes.mean(), strict=True):
        rows = generator.permutation(np.flatnonzero(labels == label))
        count = min(max(30, round(held_out_each * size)), round(0.6 * len(rows)))
        held_out.append(rows[:count])
        training.append(rows[count:][: round(setting.rows / setting.classes * size)])
    training, held_out = np.concatenate(training), generator.permutation(np.concatenate(held_out))
    rows = np.concatenate([training, held_out])
    x, y = _prepare(inputs[rows], setting), torch.from_numpy(np.searchsorted(chosen, labels[rows]))
    cut = len(training)
    return Task(x[:cut], y[:cut], x[cut:], y[cut:], setting.base and draw_task(setting.base, data))


@cache
def _pool(name: str, data: Path | None) -> tuple[np.ndarray, np.ndarray]:
    if name in ("intents", "domains"):
        table = pd.read_csv(data / _FILES[name])
        return table["text"].to_numpy(), pd.factorize(table[name.removesuffix("s")])[0]
    if name in _FILES:
        arrays = dict(np.load(data / _FILES[name]))
    else:
        arrays = vars(load_dataset("fashion-mnist" if name == "fashion" else name))
    return tuple(np.concatenate([arrays[f"{part}_train"], arrays[f"{part}_test"]]) for part in "xy")


def _clusters(setting: Setting, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two overlapping blobs a class, in groups of similar classes."""
    classes, width = setting.classes, _MADE_UP_COLUMNS[setting.data]
    groups = generator.normal(0, 0.6, (classes // 4 + 1, width))
    centres = groups[generator.integers(len(groups), size=classes)] + generator.normal(
        0, 0.5, (classes, width)
    )
    blobs = centres[:, None] + generator.normal(0, 0.4, (classes, 2, width))
    labels = np.arange(40_000) % classes
    points = blobs[labels, generator.integers(2, size=len(labels))]
    return generator.normal(points).astype(np.float32), labels


def _prepare(inputs: np.ndarray, setting: Setting) -> torch.Tensor:
    if inputs.dtype == object:
        if setting.pretrained:
            is_tuned = setting.family in ("tuned", "based") and setting.base is None
            return pretrained.encode_text(list(inputs), last_layer=not is_tuned)
        return _word_numbers(inputs)
    x = torch.from_numpy(inputs).float()
    if x.ndim == 2:
        return x
    x = x.reshape(*x.shape[:3], -1).permute(0, 3, 1, 2)
    if setting.pretrained:
        return pretrained.encode_images(x / 255, last_block=setting.family != "tuned")
    if x.shape[-1] > 16:
        x = functional.adaptive_avg_pool2d(x, 8 if setting.family == "trees" else 16)
    return ((x - x.mean()) / x.std()).contiguous()


def _word_numbers(texts: np.ndarray) -> torch.Tensor:
    """Each text's first words as numbers, padded with 0."""
    numbers: dict[str, int] = {}
    table = torch.zeros(len(texts), pretrained.TOKENS, dtype=torch.long)
    for row, text in enumerate(texts):
        words = [numbers.setdefault(word, len(numbers) + 1) for word in text.split()[: pretrained.TOKENS]]
        table[row, : len(words)] = torch.tensor(words)
    return table
