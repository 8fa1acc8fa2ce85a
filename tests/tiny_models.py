"""Small models and data for the tests of training and unlearning."""

import copy
import functools
from typing import NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from vestige import Recipe, unlearn
from vestige.methods import Data, build_network, train

FORGOTTEN = 3
RECIPE = Recipe(epochs=6, batch_size=32)


class Transformer(nn.Module):
    """Reads an image's rows as tokens. Its head is neither named `head` nor registered last."""

    def __init__(self):
        super().__init__()
        self.out = nn.Linear(12, 5)
        self.embed = nn.Linear(8, 12)
        self.positions = nn.Parameter(torch.randn(8, 12) / 10)
        self.block = nn.TransformerEncoderLayer(12, 2, 5, dropout=0.1, batch_first=True)

    def forward(self, images):
        return self.out(self.block(self.embed(images[:, 0]) + self.positions).mean(1))


FACTORIES = {
    "cnn": lambda: build_network("cnn", (1, 8, 8), 5, width=4),
    "mlp": lambda: build_network("mlp", (1, 8, 8), 5, width=16),
    "transformer": Transformer,
}


@functools.cache
def digits():
    """200 images of the digits 0 to 4."""
    x, y = load_digits(n_class=5, return_X_y=True)
    return Data.from_arrays((x[:200] * 15).astype(np.uint8).reshape(-1, 8, 8), y[:200], mean=0.3, std=0.35)


class Task(NamedTuple):
    model: nn.Module
    retain: Data
    forget: Data
    factory: object

    def run(self, method, **changes):
        given = {"retain": self.retain, "forget": self.forget, "classes": [FORGOTTEN]}
        return unlearn(self.model, method, **given | {"factory": self.factory, "recipe": RECIPE} | changes)


@functools.cache
def _trained(network):
    return train(FACTORIES[network], digits(), RECIPE, seed=1, device="cpu")


def task(network="cnn"):
    data = digits()
    gone = data.labels == FORGOTTEN
    return Task(copy.deepcopy(_trained(network)), data.subset(~gone), data.subset(gone), FACTORIES[network])


def whole(data):
    return data.take(range(len(data)))


def passes(model):
    """A list that gains the inputs whenever the model, or a copy of it, runs."""
    seen = []
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    return seen


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def identical(first, second):
    one, other = first.state_dict(), second.state_dict()
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


class Rows(torch.utils.data.Dataset):
    """A Dataset that Vestige can only read row by row."""

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, row):
        return self.x[row], int(self.y[row])


class Forbidden(torch.utils.data.Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, row):
        raise AssertionError("this set must not be read")
