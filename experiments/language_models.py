"""Each method on distilgpt2, before and after the recovery attacks.

    python experiments/language_models.py FOLDER [--seeds 1 2 3] [--jobs 3]

It downloads the model. Scores are kept in FOLDER, and those that are there already are not made again.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import torch

import vestige
from vestige.api.swap_score import score_pairs
from vestige.demo.facts import make_facts
from vestige.demo.language import ATTACKS, NPO_SETTINGS, auc, intact, learn, make_forget, open_base, scored
from vestige.readers.reading import read_outputs

BRIEF = {"epochs": 5, "schedule": "constant"}
SETTINGS = {  # tried out on the facts of seed 0
    "grad-ascent": BRIEF | {"lr": 1e-4},
    "grad-diff": BRIEF | {"lr": 3e-4},
    "npo": NPO_SETTINGS,
    "simnpo": BRIEF | {"lr": 4e-4, "beta": 1, "gamma": 1, "delta": 4},
    "rmu": BRIEF | {"lr": 1e-3, "epochs": 8, "c": 300},  # the last block's outputs are large
}


def swapped(facts):
    split = np.select([facts.split == "forget", facts.split == "test"], ["test", "forget"], "retain")
    return replace(facts, split=split)


def run(seed, folder):
    """Save the scores of every model on the facts of one seed, and give the CPU time that it took."""
    start = time.process_time()
    torch.set_num_threads(1)
    base, facts = open_base(), make_facts(seed)
    other = swapped(facts)
    original = cache(lambda: learn(base, facts.of("retain", "forget"), seed))
    work = {
        "none": lambda: scored(original(), facts),
        "reference": lambda: scored(learn(base, facts.of("retain"), seed + 100), facts),
        "retrain": lambda: scored(learn(base, facts.of("retain"), seed), facts),
        **{
            m: lambda m=m: scored(make_forget(original(), facts, m, SETTINGS[m], seed), facts)
            for m in SETTINGS
        },
        "none-swapped": lambda: scored(learn(base, other.of("retain", "forget"), seed), other, None),
        "retrain-swapped": lambda: scored(learn(base, other.of("retain"), seed), other, None),
    }
    for name, make in work.items():
        if not (path := folder / f"{name}-{seed}.npz").exists():
            make().save(path)
            print(f"{path.name}, after {time.process_time():.0f} s of CPU", file=sys.stderr, flush=True)
    return time.process_time() - start


def unattacked(losses):
    return replace(losses, scores={name: each for name, each in losses.scores.items() if name not in ATTACKS})


def span(values, form=".2f"):
    low, high = (format(value, form) for value in (min(values), max(values)))
    return low if low == high else f"{low}–{high}"


def tally(results):
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{count} `{verdict}`" for verdict, count in counts.most_common())


def show(folder, seeds):
    def read(name):
        return [read_outputs(folder / f"{name}-{seed}.npz") for seed in seeds]

    def verdicts(models):
        trios = zip(models, read("reference"), read("none"), strict=True)
        return tally(vestige.audit(m, references=[r], original=o, random_split=True) for m, r, o in trios)

    print("| Method | Retained intact | Forgotten intact | AUC | Verdict ", end="")
    print("| Tuned | Relearnt | Quantised | Verdict with attacks |\n" + "|---" * 9 + "|")
    for name in ("none", "retrain", *SETTINGS):
        models = read(name)
        cells = [span([intact(each, role) for each in models], ".0%") for role in ("retain", "forget")]
        cells += [span([auc(each, each.loss) for each in models]), verdicts(map(unattacked, models))]
        cells += [span([auc(each, each.scores[attack]) for each in models]) for attack in ATTACKS]
        print(f"| `{name}` | {' | '.join(cells)} | {verdicts(models)} |")
    originals = list(zip(map(unattacked, read("none")), read("none-swapped"), strict=True))
    print()
    for title, first, second in (
        ("no unlearning", "none", "none-swapped"),
        ("retraining", "retrain", "retrain-swapped"),
        ("retraining, with another seed for each half", "reference", "retrain-swapped"),
    ):
        pairs = zip(map(unattacked, read(first)), read(second), strict=True)
        swaps = [
            score_pairs([p], originals=[o], random_split=True) for p, o in zip(pairs, originals, strict=True)
        ]
        print(f"SWAP, {title}: Q = {span([swap.quality for swap in swaps])}; {tally(swaps)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=3, help="processes, of one thread each")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    work = (joblib.delayed(run)(seed, given.folder) for seed in given.seeds)
    seconds = joblib.Parallel(given.jobs, "multiprocessing")(work)
    show(given.folder, given.seeds)
    print(f"\nCPU seconds for each seed: {', '.join(f'{each:.0f}' for each in seconds)}")
