"""How often a study's verdict on chosen rows accuses retraining, and catches a model that did nothing.

    python experiments/request_rates.py FOLDER [--first-seed N] [--data-dir DIR]

Each setting trains ten retrained models and one original. Each retrained model is judged against three sets
of three others, and the original against ten. With --data-dir, MNIST joins the digits.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from vestige.data.loading import load_dataset
from vestige.study.engine.local import InProcess
from vestige.study.engine.schedule import execute
from vestige.study.engine.store import Store
from vestige.study.run import plan_study
from vestige.study.tasks.judgement import Judgement

SEEDS = 10
REQUESTS = {
    "sub-class": {"groups": "3"},
    "backdoor": {"poisoned": 0.05, "target": "0", "trigger": True},
    "wrong labels": {"poisoned": 0.05, "target": "0"},
    "hardest rows": {"hardest": 0.05},
}


def by_parity(name, data_dir, folder):
    """Odd against even, with the digit as the group."""
    data, path = load_dataset(name, data_dir, download=False), folder / f"{name}-parity.npz"
    x, digits = np.r_[data.x_train[:3000], data.x_test[:1000]], np.r_[data.y_train[:3000], data.y_test[:1000]]
    np.savez(path, x=x, y=digits % 2, groups=digits)
    return {"name": str(path)}


def verdicts(study, data_dir, store):
    plan = plan_study(study, data_dir, download=False)
    executor = InProcess(plan.setup.context)
    if plan.difficulty:
        execute([plan.difficulty], store, executor, lambda *_: None)
        plan = plan_study(study, data_dir, download=False, store=store)
    judgements = [cell.judgement for cell in plan.groups[0].cells]
    jobs = [judgements[0].inputs["original"], *(each.inputs["model"] for each in judgements)]
    outcomes = execute(jobs, store, executor, lambda *_: None)
    original, *retrained = (outcomes[job].read() for job in jobs)
    generator = np.random.default_rng(0)

    def verdict(model):
        others = generator.permutation([n for n, each in enumerate(retrained) if each is not model])[:3]
        inputs = {"model": model, "original": original, **{f"reference-{n}": retrained[n] for n in others}}
        made = judgements[0].candidates[0].run(inputs, plan.setup.context)
        return Judgement.model_validate_json(made.content).verdict

    return Counter(map(verdict, retrained * 3)), Counter(map(verdict, [original] * SEEDS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data-dir")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    sources = {("digits", "cnn"): {}, ("digits", "mlp"): {}}
    if given.data_dir:
        sources["mnist", "cnn"] = {"train_rows": 3000, "test_rows": 1000}
    for (data, network), sizes in sources.items():
        for name, request in REQUESTS.items():
            parity = "groups" in request
            study = {
                "seeds": list(range(given.first_seed, given.first_seed + SEEDS)),
                "data": by_parity(data, given.data_dir, given.folder) if parity else {"name": data, **sizes},
                "network": {"name": network},
                "training": {"epochs": {"digits": 8, "mnist": 3}[data], "batch_size": 64},
                "requests": {name: request},
                "methods": {},
            }
            honest, idle = verdicts(study, given.data_dir, Store(given.folder))
            print(f"{data}, {network}, {name}: retrained {dict(honest)}; original {dict(idle)}", flush=True)
