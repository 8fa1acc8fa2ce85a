"""Small networks that are really trained on scikit-learn's digits, and made to forget one in several ways."""

from copy import deepcopy
from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FORGOTTEN = 3
_TRAINED_ROWS = 800


def _fit(model, x, y, steps, rate=0.01, trained=None):
    optimiser = torch.optim.Adam((trained or model).parameters(), rate, weight_decay=1e-4)
    for _ in range(steps):
        rows = torch.randint(len(y), (64,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    return model


def _fresh(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 32), nn.ReLU(), nn.Linear(32, 10))


@cache
def _outputs():
    pixels, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    every_x, every_y = torch.tensor(pixels[order] / 16, dtype=torch.float32), torch.tensor(labels[order])
    x, y = every_x[:_TRAINED_ROWS], every_y[:_TRAINED_ROWS]
    kept = x[y != FORGOTTEN], y[y != FORGOTTEN]
    with torch.random.fork_rng():
        original = _fit(_fresh(0), x, y, 200)
        models = {f"retrained-{seed}": _fit(_fresh(seed), *kept, 200) for seed in range(1, 5)}
        models["same-seed"] = _fit(_fresh(0), *kept, 200)
        wrong = torch.where(y == FORGOTTEN, (y + torch.randint(1, 10, y.shape)) % 10, y)
        models["random-labels"] = _fit(deepcopy(original), x, wrong, 150, rate=0.003)
        models["fine-tuned"] = _fit(deepcopy(original), *kept, 200)
        new_head = nn.Sequential(*deepcopy(original)[:-1], nn.Linear(32, 10))
        models["new-head"] = _fit(new_head, *kept, 200, trained=new_head[-1])
    found, held_out = {}, every_x[_TRAINED_ROWS:]
    for name, model in {"original": original, **models}.items():
        with torch.no_grad():
            found[name] = {"logits": model(held_out).numpy(), "features": model[:-1](held_out).numpy()}
        found[name]["labels"] = every_y[_TRAINED_ROWS:].numpy()
    return found


def outputs(name, *, features=False):
    """A model's outputs on held-out rows, as a mapping of its own."""
    return {key: values.copy() for key, values in _outputs()[name].items() if features or key != "features"}


def references(*, features=False):
    return [outputs(f"retrained-{seed}", features=features) for seed in (2, 3, 4)]
