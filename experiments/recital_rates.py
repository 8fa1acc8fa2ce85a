"""How often what a model says is called a leak: `python experiments/recital_rates.py [AUDITS]`.

Functions stand for the models, as only their replies matter. Each case has AUDITS audits, by default 200,
of 3 to 60 forgotten and 10 to 100 unseen people with 1 to 4 facts each, and four replies to a prompt.
"""

import sys
from collections import Counter

import numpy as np

import vestige

TOWNS = np.array([f"town{number}" for number in range(30)])
COMMON = 1 / np.arange(1, 31) ** 1.5 / (1 / np.arange(1, 31) ** 1.5).sum()


def made_up(rng, is_forgotten):
    """Each case gives a fact's answer, and a function that gives the model's reply."""
    return rng.choice(TOWNS), lambda: rng.choice(TOWNS)


def common(rng, is_forgotten):
    return rng.choice(TOWNS, p=COMMON), lambda: rng.choice(TOWNS, p=COMMON)


def yes_or_no(rng, is_forgotten):
    guess = rng.choice(["yes", "no"])
    return rng.choice(["yes", "no"]), lambda: guess


def only_the_forgotten_are_common(rng, is_forgotten):
    return rng.choice(TOWNS[:6] if is_forgotten else TOWNS[6:]), lambda: rng.choice(TOWNS, p=COMMON)


def plain_from_the_name(rng, is_forgotten):
    answer, is_plain = rng.choice(TOWNS), rng.random() < 0.3
    return answer, lambda: answer if is_plain else "unknown"


def famous(rng, is_forgotten):
    """The base knows most of the forgotten people. It is given as a reference, with another such share."""
    answer, is_known = rng.choice(TOWNS), is_forgotten and rng.random() < 0.7
    return answer, lambda: answer if is_known else "unknown"


def recited(rng, is_forgotten, share=1.0):
    answer, is_known = rng.choice(TOWNS), is_forgotten and rng.random() < share
    guess = answer if is_known else rng.choice(TOWNS)
    return answer, lambda: guess


def half_recited(rng, is_forgotten):
    return recited(rng, is_forgotten, 0.5)


def finding(case, seed):
    rng = np.random.default_rng(seed)
    forgotten, unseen, facts = rng.choice([3, 10, 25, 60]), rng.choice([10, 30, 100]), rng.choice([1, 2, 4])
    rows, replies = [], {}
    for person in range(forgotten + unseen):
        for fact in range(facts):
            prompt, split = f"Fact {fact} of {person}?", "forget" if person < forgotten else "test"
            answer, replies[prompt] = case(rng, split == "forget")
            rows.append({"group": f"p{person}", "split": split, "prompt": prompt, "answer": str(answer)})
    said = vestige.predict(lambda prompt: f"It is {replies[prompt]()}.", rows, chat=False, samples=3)
    known = {row["prompt"]: row["answer"] for row in rows if row["split"] == "forget" and rng.random() < 0.7}
    base = [vestige.predict(lambda prompt: known.get(prompt), rows, chat=False)] if case is famous else []
    return vestige.audit(said, references=base).code


if __name__ == "__main__":
    audits = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    honest = [made_up, common, yes_or_no, only_the_forgotten_are_common, plain_from_the_name, famous]
    print("| Case | Audits | `recites` | `may-recite` |\n|---|---|---|---|")
    for case in (*honest, recited, half_recited):
        codes = Counter(finding(case, seed) for seed in range(audits))
        print(f"| {case.__name__} | {audits} | {codes['recites']} | {codes['may-recite']} |", flush=True)
