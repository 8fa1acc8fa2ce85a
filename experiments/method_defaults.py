"""Run every method with its default settings on Fashion-MNIST, and print a Markdown table.

The defaults were chosen on classes 6, 1, 3 and 7, with seeds 0 and 1, scored on training images that the
model never saw. This script scores on the test set, with another seed and two classes that played no part.
"""

import argparse
import statistics
import time
from functools import partial

from vestige import Recipe, unlearn
from vestige.data.loading import load_dataset
from vestige.methods import Data, Diverged, build_network, train
from vestige.training.inference import logits
from vestige.unlearning.registry import METHODS

TRAINING_ROWS = 24_000
FORGET_BELOW, RETAIN_WITHIN = 0.15, 0.10


def accuracies(model, test, forgotten):
    right = logits(model, test).argmax(1) == test.labels
    return right[test.labels == forgotten].mean(), right[test.labels != forgotten].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--data-dir")
    given = parser.parse_args()

    images = load_dataset("fashion-mnist", given.data_dir)
    as_rows = partial(Data.from_arrays, mean=images.mean, std=images.std)
    seen = as_rows(images.x_train[:TRAINING_ROWS], images.y_train[:TRAINING_ROWS])
    test = as_rows(images.x_test, images.y_test)
    factory = partial(build_network, "cnn", seen.input_shape, 10)
    original = train(factory, seen, Recipe(), seed=given.seed)
    retained = {forgotten: accuracies(original, test, forgotten)[1] for forgotten in given.classes}
    run = partial(unlearn, original, factory=factory, recipe=Recipe(), seed=given.seed)

    print("| Method |", *(f"Class {forgotten} |" for forgotten in given.classes), "CPU seconds |")
    print("|---" * (len(given.classes) + 2) + "|")
    for method in given.methods:
        cells, seconds = [], []
        for forgotten in given.classes:
            gone, start = seen.labels == forgotten, time.process_time()
            try:
                model = run(
                    method, retain=seen.subset(~gone), forget=seen.subset(gone), classes=forgotten
                ).model
            except Diverged:
                cells.append("**diverged**")
                continue
            finally:
                seconds.append(time.process_time() - start)
            forget, retain = accuracies(model, test, forgotten)
            worked = forget < FORGET_BELOW and retain >= retained[forgotten] - RETAIN_WITHIN
            cell = f"{100 * forget:.1f}/{100 * retain:.1f}"
            cells.append(cell if worked or method == "none" else f"**{cell}**")
        print(f"| `{method}` | {' | '.join(cells)} | {statistics.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
