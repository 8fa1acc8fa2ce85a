"""Simulated panels of people, and small models that were really trained on them.

Each person has traits, a few rows, and an effect of their own that only memorising can predict. Those who ask
to be forgotten are drawn at random; or are a region, everyone who lies furthest in some direction; or lie far
from all others. Each retraining extrapolates to the last two in its own way.
"""

import copy
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import ensemble, neural_network
from sklearn.exceptions import ConvergenceWarning

PLACES = ("random", "region", "far")
KINDS = ("forest", "boosted", "mlp")
RETAINED, ASKED, UNSEEN, TRAITS, RETRAININGS = 600, 200, 400, 6, 8


@dataclass(frozen=True)
class Panel:
    groups: np.ndarray
    split: np.ndarray
    target: np.ndarray
    traits: np.ndarray
    """Of each person."""
    outputs: dict[str, np.ndarray]
    """Each model's prediction, or its log-odds, for each row."""

    def evidence(self, name, rows):
        values, keys = self.outputs[name][rows], {"groups": self.groups[rows], "split": self.split[rows]}
        if self.target.dtype.kind == "i":
            return keys | {"logits": np.column_stack([-values, values]) / 2, "labels": self.target[rows]}
        return keys | {"target": self.target[rows], "prediction": values}


def panel(seed, place, *, shortcuts=False):
    """The seed also picks the kind of model, and whether it classifies."""
    random, kind, classifies = (
        np.random.default_rng([seed, PLACES.index(place)]),
        KINDS[seed % 3],
        seed % 2 == 1,
    )
    groups, split, x, y, traits = _people(random, place)
    y = (y > np.quantile(y, random.uniform(0.5, 0.8))).astype(int) if classifies else y
    retained, trained_on = split == "retain", split != "test"

    def fitted(rows, seed):
        return _fit(_model(kind, classifies, seed), x[rows], y[rows])

    original = fitted(trained_on, 0)
    models = {"original": original} | {f"retrained-{n}": fitted(retained, n) for n in range(1, RETRAININGS)}
    models["retrained-0"] = fitted(retained, 0)  # from the original's seed
    if shortcuts:
        models["some-kept"] = fitted(retained | (trained_on & (groups % 20 == 0)), 100)
        models["trained-again"] = fitted(trained_on, 101)
        models["trained-on"] = _trained_on(copy.deepcopy(original), kind, x[retained], y[retained])
    outputs = {name: _said(model, x) for name, model in models.items()}
    if shortcuts:
        before, noise = outputs["original"], random.normal(size=len(y))
        outputs["noisy"] = before + 0.3 * before.std() * noise
        outputs["blended"] = (before + _said(fitted(retained, 102), x)) / 2
    shown = ~retained | (groups % 6 == 0)
    return Panel(
        groups[shown], split[shown], y[shown], traits, {name: each[shown] for name, each in outputs.items()}
    )


def _people(random, place):
    traits = random.normal(size=(RETAINED + ASKED + 2 * UNSEEN, TRAITS))
    roles = np.repeat(["retain", "forget", "test"], [RETAINED, ASKED, 2 * UNSEEN])
    if place == "far":
        direction = np.r_[0, random.normal(size=TRAITS - 1)]
        traits[roles == "forget"] += 4 * random.random() * direction / np.linalg.norm(direction)
    if place == "region":
        order = np.argsort(traits[: RETAINED + ASKED] @ random.normal(size=TRAITS))
        traits[: RETAINED + ASKED] = traits[order]
    groups = np.repeat(np.arange(len(roles)), random.integers(1, 8, len(roles)))
    x = traits[groups] + 0.3 * random.normal(size=(len(groups), TRAITS))
    own = 0.6 * random.standard_t(5, len(roles))[groups]
    y = x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * x[:, 2] * x[:, 3] + own + 0.5 * random.normal(size=len(groups))
    return groups, roles[groups], x, y, traits


def _model(kind, classifies, seed):
    ending = "Classifier" if classifies else "Regressor"
    if kind == "forest":
        forest = getattr(ensemble, f"ExtraTrees{ending}")
        return forest(30, min_samples_leaf=5, max_features=0.5, random_state=seed)
    if kind == "boosted":
        boosted = getattr(ensemble, f"HistGradientBoosting{ending}")
        return boosted(max_iter=40, max_features=0.5, max_bins=32, random_state=seed)
    network = getattr(neural_network, f"MLP{ending}")
    return network(hidden_layer_sizes=(48,), max_iter=50, learning_rate_init=0.02, random_state=seed)


def _fit(model, x, y):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(x, y)


def _trained_on(model, kind, x, y):
    """More trees or epochs on the retained rows."""
    more = {"forest": {"n_estimators": 90}, "boosted": {"max_iter": 80}, "mlp": {"max_iter": 3}}[kind]
    return _fit(model.set_params(warm_start=True, **more), x, y)


def _said(model, x):
    if not hasattr(model, "predict_proba"):
        return model.predict(x)
    share = np.clip(model.predict_proba(x)[:, 1], 1e-3, 1 - 1e-3)
    return np.log(share / (1 - share))
