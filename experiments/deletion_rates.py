"""How often a record audit accuses honest retraining, and how often its intervals miss 0.

    python experiments/deletion_rates.py [REQUESTS [classifier|regressor [SHAPE ...]]]

Small networks are trained on generated customers with different seeds. None saw the requests' customers, so
any two of them are an honest model and its reference. A region lies where no retained customer does, so
each network extrapolates to all of it in its own way.
"""

import sys
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

import vestige

MODELS, FEATURES = 12, 6
# People in each set, rows of each, and how far the forgotten ones lie from the rest.
SHAPES = {
    "rows": (800, 1, 0),
    "40x20": (40, 20, 0),
    "5x100": (5, 100, 0),
    "region-rows": (800, 1, 4),
    "region-40x20": (40, 20, 4),
}


def customers(random, people, rows, centre=0.0):
    owners = np.repeat(np.arange(people), rows)
    x = (
        centre
        + random.normal(size=(people, FEATURES))[owners]
        + 0.5 * random.normal(size=(len(owners), FEATURES))
    )
    return x, x[:, 0] + 0.5 * random.normal(size=people)[owners] + 0.3 * random.normal(size=len(owners))


def trained(random, regression):
    x, y = customers(random, 100, 10)
    kind, y = (MLPRegressor, y) if regression else (MLPClassifier, y > 0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [
            kind(hidden_layer_sizes=(32,), max_iter=40, learning_rate_init=0.01, random_state=s).fit(x, y)
            for s in range(MODELS)
        ]


def audited(random, models, people, rows, distance):
    direction = np.r_[0, random.normal(size=FEATURES - 1)]
    centres = distance * random.random() * direction / np.linalg.norm(direction), 0.0
    x, y = map(np.concatenate, zip(*(customers(random, people, rows, at) for at in centres), strict=True))
    keys = {"split": np.repeat(["forget", "test"], people * rows)}
    keys |= {"groups": np.arange(len(y)) // rows} if rows > 1 else {}
    model, reference = (
        keys | {"target": y, "prediction": models[chosen].predict(x)}
        if isinstance(models[chosen], MLPRegressor)
        else keys | {"probs": models[chosen].predict_proba(x), "labels": (y > 0).astype(int)}
        for chosen in random.choice(MODELS, 2, replace=False)
    )
    return vestige.audit(model, references=reference).records


def main(requests, kinds, shapes):
    print(
        "| Request | Model | Accused | Cleared | Intervals that miss 0 | Worst attack |\n" + "|---" * 6 + "|"
    )
    for kind in kinds:
        models = trained(np.random.default_rng(0), regression=kind == "regressor")
        for shape in shapes:
            random = np.random.default_rng([1, list(SHAPES).index(shape)])
            found = [audited(random, models, *SHAPES[shape]) for _ in range(requests)]
            verdicts = [finding.verdict for finding in found]
            sizes = [[f.side_by_side, *(a.excess for a in f.attacks.values())] for f in found if f.references]
            misses = np.array([[not size.low <= 0 <= size.high for size in row] for row in sizes])
            cells = [shape, kind]
            cells += [f"{verdicts.count(verdict)} of {requests}" for verdict in ("leak", "no-leak-found")]
            cells += [f"{misses.mean():.1%}", f"{misses.mean(axis=0).max():.1%}"]
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    words = sys.argv[1:]
    main(
        int(words[0]) if words else 200, words[1:2] or ["classifier", "regressor"], words[2:] or list(SHAPES)
    )
