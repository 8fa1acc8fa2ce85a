"""The fast paths of training, each beside its obvious version, on the small CNN."""

import random
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from benchmarks.timing import Row, best_of
from vestige import Recipe, unlearn
from vestige.methods import Data, build_network, fit
from vestige.training.information import add_by_loop, fisher_information

IMAGES, BATCH = 4096, 128
MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)


class PillowImages(Dataset):
    """Crop, flip and normalise one image at a time, the usual way."""

    def __init__(self, images, labels):
        self.images, self.labels = images, labels
        self.mean, self.std = torch.tensor(MEAN).view(3, 1, 1), torch.tensor(STD).view(3, 1, 1)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, row):
        left, top = random.randint(0, 8), random.randint(0, 8)
        image = ImageOps.expand(Image.fromarray(self.images[row]), 4).crop((left, top, left + 32, top + 32))
        if random.random() < 0.5:
            image = ImageOps.mirror(image)
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous().float().div(255)
        return (pixels - self.mean) / self.std, self.labels[row]


def plain_loop(model, batches):
    optimizer = torch.optim.SGD(model.train().parameters(), 0.01, momentum=0.9, weight_decay=5e-4)
    for x, y in batches:
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()


def training(model, images, labels) -> Iterator[Row]:
    data = Data.from_arrays(images, labels, mean=MEAN, std=STD, augment="crop-flip")
    loader = DataLoader(PillowImages(images, labels), BATCH, shuffle=True)
    resident = [data.take(range(BATCH))[:2]] * (IMAGES // BATCH)
    ours, pillow, ceiling = best_of(
        5,
        partial(fit, model, data, Recipe(epochs=1, lr=0.01, batch_size=BATCH)),
        partial(plain_loop, model, loader),
        partial(plain_loop, model, resident),
    )
    # No loop beats the resident batch, so that sets the bar. The loader's cost depends on the machine.
    yield Row("Training with crop and flip, against a Pillow DataLoader", ours, pillow, pillow / ours, None)
    yield Row("Training with crop and flip, against one resident batch", ours, ceiling, ceiling / ours, 0.85)


def fisher(model, data) -> Row:
    data = data.subset(range(256))
    totals = {parameter: torch.zeros_like(parameter) for parameter in model.eval().parameters()}
    ours, loop = best_of(
        3,
        partial(fisher_information, model, data),
        partial(add_by_loop, model, data.take(range(256)).x, totals),
    )
    return Row(
        "Per-example Fisher information, against a loop of backward passes", ours, loop, loop / ours, 3
    )


def final_layer(model, data, method) -> Row:
    cached = partial(unlearn, model, method, retain=data, progress=False)

    def uncached():
        with mock.patch.object(Data, "fixed", False):
            cached()

    ours, frozen = best_of(3, cached, uncached)
    return Row(f"{method}, against running the frozen layers every epoch", ours, frozen, frozen / ours, 5)


def rows() -> Iterator[Row]:
    generator = np.random.default_rng(0)
    images = generator.integers(0, 256, (IMAGES, 32, 32, 3), dtype=np.uint8)
    labels = generator.integers(0, 10, IMAGES)
    model = build_network("cnn", (3, 32, 32), 10)
    yield from training(model, images, labels)
    data = Data.from_arrays(images, labels, mean=MEAN, std=STD)
    yield fisher(model, data)
    for method in ("retrain-final", "finetune-final"):
        yield final_layer(model, data, method)
