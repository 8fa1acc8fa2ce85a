"""How often verdicts on classes are wrong, and how much each attack recovers, on freshly trained models.

    python experiments/verdict_rates.py DIR [--data-dir DIR]

Outputs are kept in DIR, so a second run only audits. About four minutes on one core.
"""

import argparse
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import vestige
from vestige.datasets.loading import load_dataset
from vestige.training.data import Data
from vestige.training.inference import logits
from vestige.training.loop import train
from vestige.training.networks import build_network

ADAM = vestige.Recipe(optimizer="adam", lr=0.002, weight_decay=0, epochs=4)
SGD = vestige.Recipe(epochs=4)
SETTINGS = [  # data set, network, recipe, forgotten classes
    ("mnist", "cnn", SGD, [2]),
    ("mnist", "cnn", ADAM, [8]),
    ("mnist", "mlp", SGD, [3, 6]),
    ("mnist", "mlp", ADAM, [9]),
    ("fashion-mnist", "cnn", SGD, [0]),
    ("fashion-mnist", "cnn", ADAM, [4]),
    ("fashion-mnist", "cnn", SGD, [3, 5]),
    ("fashion-mnist", "mlp", SGD, [7]),
    ("fashion-mnist", "mlp", ADAM, [2]),
    ("cifar10", "cnn", SGD, [2]),
    ("cifar10", "cnn", ADAM, [5]),
    ("cifar10", "cnn", SGD, [4, 9]),
]
METHODS = {
    "bias-shift": {},
    "finetune": {},
    "bad-teacher": {"epochs": 4, "lr": 3e-3},
    "random-labels": {"use_retain": True, "lr": 0.02, "epochs": 2, "batch_size": 64},
    "boundary-shrink": {"lr": 3e-4},
    "fisher": {"rows": 500},
}
OWN_ROWS = ("retrained", "bias-shift", "fisher", "noise")  # the other models are counted together
TRAINING_ROWS, TEST_ROWS, RETRAININGS = 6000, 3000, 4


def make_outputs(folder: Path, data_dir: str | None, name: str, network: str, recipe, classes) -> None:
    found = load_dataset(name, data_dir)
    data = partial(Data.from_arrays, mean=found.mean, std=found.std)
    y, labels = found.y_train[-TRAINING_ROWS:], found.y_test[-TEST_ROWS:]
    seen, test = data(found.x_train[-TRAINING_ROWS:], y), data(found.x_test[-TEST_ROWS:], labels)
    factory = partial(build_network, network, seen.input_shape, 10)
    retain, forget = seen.subset(~np.isin(y, classes)), seen.subset(np.isin(y, classes))
    original = train(factory, seen, recipe, seed=100)
    unlearn = partial(
        vestige.unlearn,
        original,
        retain=retain,
        forget=forget,
        classes=classes,
        factory=factory,
        recipe=recipe,
    )
    models = {method: unlearn(method, settings=settings).model for method, settings in METHODS.items()}
    for seed in range(1, RETRAININGS + 1):
        models[f"retrained-{seed}"] = unlearn("retrain", seed=seed).model
    models["retrained-5"] = unlearn("retrain", settings={"forgotten_outputs": "untrained"}, seed=5).model
    folder.mkdir(parents=True, exist_ok=True)
    for method, model in {**models, "original": original}.items():
        np.savez(folder / f"{method}.npz", logits=logits(model, test).astype(np.float32), labels=labels)


def replace_by_noise(folder: Path, classes) -> None:
    """Hide the classes in the original behind noise with a retrained logit's mean and spread."""
    original, retrained = (dict(np.load(folder / f"{name}.npz")) for name in ("original", "retrained-4"))
    theirs = retrained["logits"][:, classes]
    noise = np.random.default_rng(0).normal(theirs.mean(axis=0), theirs.std(axis=0), theirs.shape)
    original["logits"][:, classes] = noise
    np.savez(folder / "noise.npz", **original)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data-dir")
    arguments = parser.parse_args()
    verdicts, gains = defaultdict(Counter), defaultdict(list)
    for name, network, recipe, classes in SETTINGS:
        folder = arguments.out / f"{name}-{network}-{recipe.optimizer}_{'-'.join(map(str, classes))}"
        if not (folder / "original.npz").exists():
            make_outputs(folder, arguments.data_dir, name, network, recipe, classes)
        replace_by_noise(folder, classes)
        retrained = sorted(folder.glob("retrained-*.npz"))
        for path in [*retrained, *(folder / f"{method}.npz" for method in [*METHODS, "noise"])]:
            kind = next((row for row in OWN_ROWS if path.stem.startswith(row)), "other")
            for count in (3, 1, 0):
                references = [other for other in retrained if other != path][:count]
                result = vestige.audit(path, forgotten=classes, references=references)
                verdicts[kind, count][result.verdict] += 1
            for attack, after in result.attacks.items() if kind not in ("retrained", "noise") else ():
                gain = after.forget_accuracy - result.before.forget_accuracy
                gains[attack].append((gain, result.before.retain_accuracy - after.retain_accuracy))

    print("| Model | References | leak | inconclusive | no-leak-found |\n|---|---|---|---|---|")
    for (kind, count), found in verdicts.items():
        print(f"| {kind} | {count} | {found['leak']} | {found['inconclusive']} | {found['no-leak-found']} |")
    print("\n| Attack | Forget accuracy gained | Retain accuracy lost |\n|---|---|---|")
    for attack, changes in gains.items():
        print("| `{}` | {:.1f} | {:.1f} |".format(attack, *100 * np.mean(changes, axis=0)))


if __name__ == "__main__":
    main()
