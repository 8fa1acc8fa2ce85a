"""One planted case for every code of a verdict on classes."""

from pathlib import Path

import numpy as np
import planted
import pytest
from scipy.special import softmax

import vestige
from vestige.report.rulings.classes import SENTENCES

Y = planted.labels()
OWN, COLUMN = Y == 3, np.arange(10) == 3
BEFORE, REFERENCES = planted.original(Y), [each["logits"] for each in planted.references(Y)]
BOTH = {"original": BEFORE, "references": REFERENCES}


def audit(model, references=(), original=None, rows=slice(None), labels=Y):
    def saved(each):
        return {
            key: values[rows]
            for key, values in (each if isinstance(each, dict) else {"logits": each}).items()
        }

    outputs = saved(model) | ({} if labels is None else {"labels": labels[rows]})
    before = None if original is None else saved(original)
    return vestige.audit(outputs, forgotten=3, references=[*map(saved, references)], original=before)


def retrained(rise=0.0, follows=0.0, flatter=1.0, seed=1):
    """Its class's logit rises on the class's rows, and follows the original's on the others."""
    logits = planted.retrained(Y, seed=seed)
    logits[:, 3] = (
        np.sqrt(1 - follows**2) * (logits[:, 3] + 8) + follows * (BEFORE[:, 3] - 5 * OWN) + rise * OWN - 12
    )
    logits[np.ix_(OWN, ~COLUMN)] /= flatter
    return logits


def with_column(logits, values):
    return np.where(COLUMN, np.reshape(values, (-1, 1)), logits)


def masked(logits):
    return with_column(logits, -np.inf)


def with_features(logits, seed, *, learnt):
    """A class that was not learnt lies between two others."""
    centres = np.random.default_rng(0).normal(size=(10, 30))
    centres[3] = centres[3] if learnt else centres[[2, 4]].mean(axis=0) + centres[3] / 4
    return {"logits": logits, "features": centres[Y] + np.random.default_rng(seed).normal(size=(len(Y), 30))}


def audit_features(seed):
    references = [with_features(each, 11 + n, learnt=False) for n, each in enumerate(REFERENCES)]
    return audit(
        with_features(retrained(), seed, learnt=True), references, with_features(BEFORE, 1, learnt=True)
    )


def descendant(share, **traces):
    """Its retained logits are partly the original's."""
    return np.where(COLUMN | OWN[:, None], retrained(**traces), share * BEFORE + (1 - share) * retrained())


def trained_down(seed):
    logits = retrained(seed=seed)
    logits[:, 3] -= 2.5 * logits[:, ~COLUMN].std(axis=1)
    return logits


NOISE = np.random.default_rng(5).normal(size=(len(Y), 10))
LEAKS = {
    "still-predicted": lambda: audit(BEFORE),
    "surely-predicted": lambda: audit(BEFORE, labels=None),
    "only-column-changed": lambda: audit(with_column(BEFORE, NOISE[:, 3] - 20), original=BEFORE),
    "only-head-changed": lambda: audit_features(seed=1),
    "response": lambda: audit(retrained(rise=4)),
    "excess-response": lambda: audit(retrained(rise=4) + 4 * np.outer(OWN, np.arange(10) == 2), REFERENCES),
    "resemblance": lambda: audit(retrained(rise=1, follows=0.95), original=BEFORE),
    "flatness": lambda: audit(retrained(flatter=5), original=BEFORE),
    "excess-separation": lambda: audit(retrained(flatter=5), REFERENCES),
    "combined": lambda: audit(descendant(0.9, rise=1.2, follows=0.6, flatter=1.2), **BOTH),
    "excess-direction": lambda: audit_features(seed=2),
}
INCONCLUSIVE = {
    "guessing": lambda: audit(NOISE, REFERENCES),
    "ruined": lambda: audit(retrained() + 2 * NOISE, REFERENCES),
    "same-as-reference": lambda: audit(retrained(), [retrained()]),
    "no-column": lambda: audit(masked(retrained()), **BOTH),
    "no-column-no-original": lambda: audit(masked(retrained()), map(masked, REFERENCES)),
    "column-fault": lambda: audit(with_column(retrained(), -30), **BOTH),
    "descends-from-original": lambda: audit(masked(descendant(0.8)), map(masked, REFERENCES), BEFORE),
    "no-labels": lambda: audit(retrained(), labels=None),
    "few-rows": lambda: audit(retrained(), REFERENCES, rows=slice(200)),
    "one-retained-class": lambda: audit(retrained(), rows=np.isin(Y, [3, 4])),
    "references-set-aside": lambda: audit(retrained(), [BEFORE]),
    "no-references": lambda: audit(retrained(), original=BEFORE),
    "no-power": lambda: audit(retrained(), REFERENCES, retrained(seed=8)),
    "close-to-original": lambda: audit(descendant(0.95), **BOTH),
    "same-features": lambda: audit(
        with_features(retrained(), 1, learnt=True), REFERENCES, with_features(BEFORE, 1, learnt=True)
    ),
    "inverted-response": lambda: audit(retrained(rise=-2.5), **BOTH),
    "muted-output": lambda: audit(with_column(retrained(), retrained()[:, 3] / 20 - 12), REFERENCES),
    "reset-output": lambda: audit(
        with_column(retrained(), 1.5 * NOISE[:, 3] - 15), map(trained_down, (11, 12))
    ),
    "more-rows": lambda: audit(retrained(rise=0.5), REFERENCES, rows=slice(300)),
    "more-references": lambda: audit(with_column(retrained(), 4 * NOISE[:, 3] - 30), REFERENCES[:1]),
    "borderline": lambda: audit(with_column(retrained(), 4 * NOISE[:, 3] - 30 + 2.5 * OWN), REFERENCES),
}
CASES = {
    **{code: ("leak", case) for code, case in LEAKS.items()},
    **{code: ("inconclusive", case) for code, case in INCONCLUSIVE.items()},
    "like-retraining": ("no-leak-found", lambda: audit(retrained(), **BOTH)),
    "nothing-forgotten": ("nothing-forgotten", lambda: vestige.audit(planted.saved(BEFORE, Y))),
}


@pytest.mark.parametrize("code", SENTENCES)
def test_each_code_is_reached_by_its_planted_case_and_is_in_the_manual(code):
    verdict, case = CASES[code]
    result = case()
    assert (result.verdict, result.code) == (verdict, code)
    assert "vestige unlearn" not in str(result)
    assert f"`{code}`" in (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("rise", "follows", "code"), [(0.3, 0.2, "like-retraining"), (0.8, 0.5, "borderline")]
)
def test_a_small_trace_passes_only_if_chance_can_explain_it(rise, follows, code):
    result = audit(retrained(rise=rise, follows=follows), **BOTH)
    assert result.code == code
    assert (result.remaining.low > 0) == (code == "borderline")


def test_a_model_that_gives_only_probabilities_is_not_asked_for_logits_or_features():
    votes = softmax(retrained(), axis=1).round(2)
    advice = [audit(each).advice for each in ({"probs": votes}, masked(retrained()))]
    assert ["logits" in each and "--features" in each for each in advice] == [False, True]


def test_a_descendant_of_the_original_is_allowed_less_excess_than_an_independent_model():
    def verdict(share):
        return audit(descendant(share, rise=0.7), **BOTH).code

    assert (verdict(0), verdict(0.8)) == ("like-retraining", "close-to-original")
