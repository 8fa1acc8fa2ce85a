"""How often the SWAP test accuses real networks that were honestly retrained with different seeds."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from vestige.api.swap_score import score_pairs
from vestige.readers.reading import read_outputs

MODELS, PAIRS, RETAINED, FORGOTTEN = 20, 200, 900, 100


def main() -> None:
    generator = np.random.default_rng(0)
    x, y = load_digits(return_X_y=True)
    order = generator.permutation(len(y))
    x, y = x[order] / 16, y[order]
    models = []
    for seed in range(MODELS):
        network = MLPClassifier((32,), max_iter=40, learning_rate_init=0.01, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(x[:RETAINED], y[:RETAINED])
        models.append(read_outputs({"probs": network.predict_proba(x), "labels": y}))

    # No model saw the other rows, so any two models with any deal of those rows are an honest pair.
    sizes = [RETAINED, FORGOTTEN, FORGOTTEN]
    splits = np.repeat(["retain", "forget", "test"], sizes), np.repeat(["retain", "test", "forget"], sizes)
    results = []
    for _ in range(PAIRS):
        dealt = np.r_[:RETAINED, RETAINED + generator.permutation(len(y) - RETAINED)[: 2 * FORGOTTEN]]
        chosen = generator.choice(MODELS, 2, replace=False)
        first, second = (replace(models[i].take(dealt), split=s) for i, s in zip(chosen, splits, strict=True))
        results.append(score_pairs([(first, second)]))
    accused = sum(result.verdict == "leak" for result in results)
    print(f"{accused} of {PAIRS} called a leak; mean quality {np.mean([r.quality for r in results]):.3f}")


if __name__ == "__main__":
    main()
