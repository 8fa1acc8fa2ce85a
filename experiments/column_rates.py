"""How often the test of a forgotten column accuses, with one reference and with three.

    python experiments/column_rates.py [DATA_SETS]

Every honest model is trained without age, by one recipe and with a seed of its own, and may read a proxy of
it. A leaking model reads a near copy of age that its references lack.
"""

import sys
import warnings
from collections import Counter, defaultdict
from itertools import product

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.neural_network import MLPClassifier

import vestige

SEEDS, TRAIN, ROWS, CLASSES = 6, 2000, 6000, 4
MODELS = {
    "Linear, by SGD": lambda seed: SGDClassifier("log_loss", random_state=seed),
    "MLP": lambda seed: MLPClassifier((16,), max_iter=30, learning_rate_init=0.01, random_state=seed),
    "Forest": lambda seed: RandomForestClassifier(30, min_samples_leaf=5, random_state=seed),
}


def verdicts(make, number: int):
    """For one data set: whether the model is honest, how many references it had, and its verdict."""
    random = np.random.default_rng(100 + number)
    x, age = random.normal(size=(ROWS, 3)), random.normal(size=ROWS)
    proxy, copy = (np.c_[x, age + noise * random.normal(size=ROWS)] for noise in (0.3, 0.05))
    signal = 3 * x[:, :2] @ random.normal(size=(2, CLASSES)) + random.gumbel(size=(ROWS, CLASSES))
    by_age = signal + 3 * np.outer(age, random.normal(size=CLASSES))

    def trained(inputs, scores):
        y = scores.argmax(axis=1)
        models = (make(seed).fit(inputs[:TRAIN], y[:TRAIN]) for seed in range(SEEDS))
        return [{"probs": model.predict_proba(inputs[TRAIN:]), "labels": y[TRAIN:]} for model in models]

    honest = trained(proxy, by_age if number % 2 else signal)
    cases = {"honest": (honest, honest), "leaking": (trained(copy, by_age), trained(x, by_age))}
    for (kind, (models, others)), seed, count in product(cases.items(), range(SEEDS), (1, 3)):
        references = [others[(seed + step) % SEEDS] for step in range(1, count + 1)]
        result = vestige.audit_column(models[seed], dict(models[seed]), age[TRAIN:], references=references)
        yield kind, count, result.verdict


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, make in MODELS.items():
        counts = defaultdict(Counter)
        for number in range(int(sys.argv[1]) if sys.argv[1:] else 8):
            for kind, count, verdict in verdicts(make, number):
                counts[kind, count][verdict] += 1
        cells = (f"{c['leak']} / {c['no-leak-found']} of {c.total()} |" for c in counts.values())
        print(f"| {name} |", *cells, flush=True)
