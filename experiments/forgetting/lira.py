"""U-LiRA: can an attacker with shadow models tell which rows of the forgotten class a model was trained on?

Every shadow model sees a random half of the class, and then forgets the class. Each in turn is the target.
"""

import json

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

from vestige import unlearn
from vestige.audits.records.attacks.likelihood import fit_lira
from vestige.methods import train
from vestige.training.inference import logits

from .tasks import task_of

SHADOWS, FORGOTTEN, ROWS = 16, 6, 3000
METHODS = ("none", "masked-distillation", "rebuild")


def lira(data, out):
    """Save each method's AUROC against each target."""
    task = task_of("mlp", "fashion-mnist", data)
    rows = task.train.subset(range(ROWS))
    own, retain = rows.subset(rows.labels == FORGOTTEN), rows.subset(rows.labels != FORGOTTEN)
    seen = np.random.default_rng(0).permuted(np.tile(np.arange(SHADOWS)[:, None] % 2 == 0, len(own)), axis=0)
    margins = {method: np.zeros(seen.shape) for method in METHODS}
    for seed, half in enumerate(seen):
        sets = {"retain": retain, "forget": own.subset(half), "classes": FORGOTTEN}
        model = train(task.factory, retain + sets["forget"], task.recipe, seed=seed)
        for method in METHODS:
            z = logits(unlearn(model, method, **sets, seed=SHADOWS + seed).model, own)
            margins[method][seed] = z[:, FORGOTTEN] - logsumexp(np.delete(z, FORGOTTEN, axis=1), axis=1)
    # A model's own level says nothing of its rows, and would hide what does.
    areas = {name: _areas(each - each.mean(1, keepdims=True), seen) for name, each in margins.items()}
    (out / "lira.json").write_text(json.dumps(areas))


def _areas(margins, seen):
    areas = []
    for target in range(SHADOWS):
        others = np.arange(SHADOWS) != target
        attack = fit_lira(margins[others], seen[others], ~seen[others])
        areas.append(roc_auc_score(seen[target], attack(margins[target])))
    return areas
