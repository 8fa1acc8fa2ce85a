"""The networks and data. Each task has one original model, and several classes to forget in turn."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import nn

from vestige import Recipe
from vestige.data.loading import load_dataset
from vestige.methods import Data, build_network

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_ROWS, TEST_ROWS = 6000, 3000
HALVED = {("cnn", "fashion-mnist"), ("cnn", "mnist")}  # to save time
INTENTS, TEXTS_PER_INTENT, TUNED_LAYERS = 10, 30, 2

# The defaults were chosen on Fashion-MNIST's classes 3 (cnn) and 2 (mlp), CIFAR-10's class 8 and one intent
# of the domain "travel", with other seeds. None of these is here.
SETTINGS = {
    ("mlp", "fashion-mnist"): [1, 4, 6, 7, 0, 9],
    ("minilm", "banking"): [1, 7],
    ("cnn", "cifar10"): [1, 3],
    ("mlp", "mnist"): [0, 3, 5, 8, 9, 2],
    ("cnn", "fashion-mnist"): [0, 5],
    ("cnn", "mnist"): [4, 7],
}


@dataclass(frozen=True)
class Task:
    train: Data
    test: Data
    factory: Callable[[], nn.Module]
    recipe: Recipe


def task_of(network: str, data: str, folder: Path) -> Task:
    return _intents(data, folder) if network == "minilm" else _images(network, data, folder)


def _images(network: str, name: str, folder: Path) -> Task:
    files = {"cifar10": folder / "images/cifar10-subset.npz", "mnist": folder / "images/mnist.npz"}
    images = load_dataset(str(files.get(name, name)))
    rows = functools.partial(Data.from_arrays, mean=images.mean, std=images.std)
    count = IMAGE_ROWS // 2 if (network, name) in HALVED else IMAGE_ROWS
    train = rows(images.x_train[:count], images.y_train[:count])
    test = rows(images.x_test[:TEST_ROWS], images.y_test[:TEST_ROWS])
    factory = functools.partial(build_network, network, train.input_shape, 10)
    return Task(train, test, factory, Recipe(epochs=10, batch_size=64, lr=0.05 if network == "cnn" else 0.02))


class UpperEncoder(nn.Module):
    """MiniLM's last layers, its pooler and a new head. It takes the states of the layers below."""

    def __init__(self, pretrained: nn.Module) -> None:
        super().__init__()
        self.layers = copy.deepcopy(pretrained.encoder.layer[-TUNED_LAYERS:])
        self.pooler = copy.deepcopy(pretrained.pooler)
        self.head = nn.Linear(pretrained.config.hidden_size, INTENTS)

    def forward(self, states, attention_mask):
        for layer in self.layers:
            states = layer(states, attention_mask[:, None, None].bool())
        return self.head(self.pooler(states))


def _intents(domain: str, folder: Path) -> Task:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    table = pl.read_csv(folder / "text/clinc150.csv").filter(domain=domain)
    names = sorted(set(table["intent"]))[:INTENTS]
    table = table.filter(pl.col("intent").is_in(names)).sample(fraction=1, shuffle=True, seed=0)
    lower = copy.deepcopy(encoder)
    del lower.encoder.layer[-TUNED_LAYERS:]
    columns = {"states": [], "attention_mask": []}
    for part in table.iter_slices(50):
        tokens = tokenizer(part["text"].to_list(), padding=True, return_tensors="pt")
        with torch.no_grad():
            states = lower(**tokens).last_hidden_state
        for row, mask in zip(states, tokens["attention_mask"], strict=True):
            columns["states"].append(row[mask == 1])
            columns["attention_mask"].append(mask[mask == 1])
    rows = Data.from_arrays(columns, table["intent"].to_list(), class_names=names)
    seen = np.asarray(table.select(pl.int_range(pl.len()).over("intent") < TEXTS_PER_INTENT).to_series())
    recipe = Recipe(
        epochs=6, lr=3e-4, batch_size=16, optimizer="adamw", weight_decay=0.01, schedule="linear", warmup=0.1
    )
    return Task(rows.subset(seen), rows.subset(~seen), functools.partial(UpperEncoder, encoder), recipe)
