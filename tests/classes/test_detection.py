import numpy as np
import planted
import pytest

import vestige
from vestige.classes.detection import detect

Y = planted.labels()


def flagged(logits, y=None, **options):
    return list(np.flatnonzero(detect(vestige.read_outputs(planted.saved(logits, y)), **options).suppressed))


@pytest.mark.parametrize("rule", ["predictions", "paper"])
@pytest.mark.parametrize("y", [None, Y], ids=["no labels", "labels"])
def test_both_rules_find_lowered_classes_and_nothing_else(rule, y):
    assert flagged(planted.hidden(Y, (2, 7)), y, rule=rule) == [2, 7]
    assert flagged(planted.original(Y), y, rule=rule) == []


def test_the_papers_rule_is_a_mean_probability_below_kappa_over_k():
    logits = np.log(np.tile([0.5, 0.45, 0.026, 0.024], (5, 1))) + 1
    assert flagged(logits, rule="paper") == [3]
    assert flagged(logits, rule="paper", kappa=0.11) == [2, 3]


def test_a_class_spread_evenly_is_found_though_the_papers_rule_misses_it():
    logits = planted.original(Y)
    logits[Y == 3] *= 0.1
    logits[:, 3] = np.delete(logits, 3, axis=1).max(axis=1) - np.where(Y == 3, 0.3, 4.5)
    assert (flagged(logits, rule="paper"), flagged(logits)) == ([], [3])


def test_labels_tell_a_rare_class_from_a_suppressed_one():
    y = Y[(Y != 3) | (np.arange(len(Y)) < 100)]
    logits = planted.original(y, strength=9)
    assert (flagged(logits), flagged(logits, y)) == ([3], [])
    logits[:, 3] -= 30
    assert flagged(logits, y) == [3]


def test_classes_that_merely_have_no_rows_are_not_flagged():
    y = np.random.default_rng(0).integers(200, size=300)
    assert flagged(planted.original(y, strength=12)) == []
