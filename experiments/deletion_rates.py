"""How often a record audit accuses or clears, how often its intervals miss, and which codes decide.

    python -m experiments.deletion_rates [PANELS]

Each panel gives 42 honest requests of each size, each with its own pair of a model and references, and 400
unseen people. Half have one reference and half three. A request from a region is one person's nearest
neighbours. The panels that were drawn at random also give each shortcut, with three references.
"""

import sys
from collections import Counter, defaultdict

import numpy as np

import vestige
from experiments.panels import PLACES, RETRAININGS, UNSEEN, panel

SIZES, REQUESTS = (1, 12, 200), 42
SHORTCUTS = ("original", "trained-again", "trained-on", "noisy", "blended", "some-kept")


def audited(people, place, size, name, references, random):
    asked, unseen = (np.unique(people.groups[people.split == role]) for role in ("forget", "test"))
    asked = random.permutation(asked)
    if place != "random":
        asked = asked[np.linalg.norm(people.traits[asked] - people.traits[asked[0]], axis=1).argsort()]
    chosen = np.r_[asked[:size], random.choice(unseen, UNSEEN, replace=False)]
    rows = (people.split == "retain") | np.isin(people.groups, chosen)
    model, original, *others = (people.evidence(each, rows) for each in (name, "original", *references))
    found = vestige.audit(model, original=original, references=others).records
    return found.verdict, found.code, found.remaining, found.side_by_side


def findings(panels, make=panel):
    found = defaultdict(list)
    for place in PLACES:
        for seed in range(panels):
            people, random = make(seed, place, shortcuts=place == "random"), np.random.default_rng(seed)
            names = ["retrained"] * REQUESTS + [name for name in SHORTCUTS if name in people.outputs]
            for size in SIZES:
                for number, name in enumerate(names):
                    if name != "some-kept" or size == SIZES[-1]:
                        honest, *others = (f"retrained-{n}" for n in random.permutation(RETRAININGS)[:4])
                        model = honest if name == "retrained" else name
                        others = others[:1] if name == "retrained" and number % 2 else others
                        kind = name if name in ("retrained", "original", "some-kept") else "shortcut"
                        found[kind, place, size].append(audited(people, place, size, model, others, random))
    return found


def misses(sizes):
    missed = [not size.low <= 0 <= size.high for size in sizes if size is not None]
    return f"{np.mean(missed):.1%} of {len(missed):,}" if missed else ""


def show(found):
    print("| Model | Request | People | Audits | Leak | Cleared | Share misses 0 | Advantage misses 0 |")
    print("|---" * 8 + "|")
    decided = defaultdict(Counter)
    for (kind, place, size), audits in sorted(found.items()):
        verdicts, codes, shares, advantages = zip(*audits, strict=True)
        cells = [
            kind,
            place,
            size,
            f"{len(audits):,}",
            verdicts.count("leak"),
            verdicts.count("no-leak-found"),
        ]
        cells += [misses(sizes) if kind == "retrained" else "" for sizes in (shares, advantages)]
        print("|", " | ".join(map(str, cells)), "|")
        for code in codes:
            decided[code][kind == "retrained"] += 1
    print("\n| Code | Honest | Others |\n|---|---|---|")
    for code, counts in sorted(decided.items()):
        print(f"| {code} | {counts[True]} | {counts[False]} |")


if __name__ == "__main__":
    show(findings(int(sys.argv[1]) if sys.argv[1:] else 24))
