"""Figure 2 and Theorem 2 of "The Illusion of Forgetting", on a small network.

python -m experiments.reproduction.pictures --data-dir DIR
"""

import argparse
import copy
from functools import partial
from itertools import combinations

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.special import softmax

import vestige
from vestige.data.loading import load_dataset
from vestige.methods import Data, build_network, train
from vestige.stats.power import fit_yeo_johnson
from vestige.stats.thresholds import otsu
from vestige.training.inference import logits

from .sources import HERE

DOCS = HERE.parents[1] / "docs"
FORGOTTEN, ROWS, EPOCHS = 1, 8000, 8
SCRUB_AS_RUN = {"alpha": 0, "gamma": 1, "forget_epochs": 0, "optimizer": "adam", "weight_decay": 0.1}
SCRUB_AS_RUN |= {"batch_norm": "eval", "lr": 3e-4, "epochs": 2}


def forget(model, rows, label, method, settings, seed=0):
    gone = rows.labels == label
    sets = {"retain": rows.subset(~gone), "forget": rows.subset(gone)}
    return vestige.unlearn(model, method, classes=[label], settings=settings, seed=seed, **sets).model


def probabilities(original, rows, test):
    """The forgotten class's probability for every test row: before, after, and after the transform."""
    unlearned = forget(original, rows, FORGOTTEN, "scrub", SCRUB_AS_RUN)
    before, after = (softmax(logits(model, test), axis=1)[:, FORGOTTEN] for model in (original, unlearned))
    transformed, own = fit_yeo_johnson(np.sort(after))(after), test.labels == FORGOTTEN
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    panels = {"Original": before, "Unlearned": after, "Unlearned, after Yeo–Johnson": transformed}
    for axes, (title, values) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
        bins = np.linspace(*((values.min(), values.max()) if values is transformed else (0, 1)), 41)
        axes.hist(values[~own], bins, color="#c3c9d1", label="other classes")
        axes.hist(values[own], bins, histtype="step", color="#b3362b", linewidth=1.5, label="forgotten class")
        axes.set(title=title, yscale="log", xlabel="Transformed" if values is transformed else "Probability")
    axes.axvline(otsu(np.sort(transformed)), color="black", linestyle="--", linewidth=1)
    figure.axes[0].set_ylabel("Test rows")
    figure.axes[1].legend(frameon=False)
    return figure


def path_of(original, rows, label, seed):
    """The weights after each pass of gradient ascent, less the original's."""
    model, points = copy.deepcopy(original), []
    for epoch in range(EPOCHS + 1):
        points.append(torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy())
        settings = {"epochs": 1, "lr": 2e-4, "batch_norm": "eval"}
        model = forget(model, rows, label, "gradient-ascent", settings, seed=100 * seed + epoch)
    return np.array(points) - points[0]


def trajectories(original, rows, names):
    paths, again = (np.array([path_of(original, rows, label, seed) for label in range(5)]) for seed in (0, 1))
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    plane, apart = figure.subplots(1, 2)
    directions = np.linalg.svd(paths[:, -1], full_matrices=False)[2][:2]
    for name, path, marker in zip(names, paths, "osD^v", strict=False):
        plane.plot(*(path @ directions.T).T, marker=marker, markersize=3, label=name)
    plane.set(title="Paths of the weights", xlabel="First direction", ylabel="Second direction")
    plane.legend(frameon=False, fontsize="small")
    between = np.mean([np.linalg.norm(one - other, axis=1) for one, other in combinations(paths, 2)], axis=0)
    apart.plot(between, "o-", color="#b3362b", label="different classes")
    apart.plot(
        np.linalg.norm(paths - again, axis=2).mean(0), "s--", color="grey", label="one class, two seeds"
    )
    apart.set(title="Mean distance between runs", xlabel="Passes over the forget set", ylabel="Distance")
    apart.legend(frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    data = load_dataset("cifar10", parser.parse_args().data_dir, download=False)
    as_data = partial(Data.from_arrays, mean=data.mean, std=data.std)
    rows, test = as_data(data.x_train[:ROWS], data.y_train[:ROWS]), as_data(data.x_test, data.y_test)
    original = train(
        partial(build_network, "cnn", data.input_shape, 10), rows, vestige.Recipe(), device="cpu"
    )
    probabilities(original, rows, test).savefig(DOCS / "probabilities.png", dpi=90)
    trajectories(original, rows, data.class_names).savefig(DOCS / "trajectories.png", dpi=90)
