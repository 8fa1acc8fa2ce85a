import numpy as np
import planted
import pytest
from scipy.special import softmax

import vestige
from vestige.audits.classes.detection import detect
from vestige.audits.classes.forgotten import choose_forgotten, detection_warnings
from vestige.readers.reading import read_aligned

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


def chosen_and_warnings(data, original=None):
    outputs = vestige.read_outputs(data)
    before = None if original is None else read_aligned(original, outputs, name="original")
    found = detect(outputs)
    chosen, _ = choose_forgotten(outputs, None, found, before)
    warnings = detection_warnings(outputs, chosen, found, before)
    return [outputs.label_names[column] for column in chosen], " ".join(warnings)


@pytest.mark.parametrize("squash", [lambda z: z / 10, lambda z: softmax(z, axis=1)], ids=["tenth", "softmax"])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("classes", [2, 4, 10])
def test_squashed_outputs_are_read_like_plain_ones(squash, labelled, classes):
    y = planted.labels(40 * classes, classes)
    given = y if labelled else None
    assert flagged(squash(planted.hidden(y, (1,), by=12)), given) == [1]
    assert flagged(squash(planted.original(y)), given) == []


def test_a_class_kept_just_below_the_top_needs_many_labelled_rows():
    logits = planted.original(Y, strength=9)
    logits[:, 3] = np.delete(logits, 3, axis=1).max(axis=1) - np.where(Y == 3, 0.01, 2.5)
    assert softmax(logits, axis=1)[:, 3].mean() > 0.06
    assert (flagged(logits, Y), flagged(logits[:500], Y[:500])) == ([3], [])


def test_a_rare_class_that_an_honest_model_never_predicts_gets_only_a_warning():
    generator = np.random.default_rng(0)
    risk = generator.uniform(0, 0.04, 20_000)
    y = (generator.random(len(risk)) < risk).astype(int)
    chosen, warnings = chosen_and_warnings({"probs": np.c_[1 - risk, risk], "labels": y})
    assert chosen == [] and "never predicted" in warnings
    assert chosen_and_warnings({"probs": np.c_[1 - risk / 3, risk / 3], "labels": y})[0] == ["1"]


@pytest.mark.parametrize(
    ("label", "rows", "is_stray"), [("dgo", 1, True), ("Unknown", 200, True), ("dog", 200, False)]
)
def test_a_stray_label_is_not_a_forgotten_class(label, rows, is_stray):
    names = np.array(list("abcdefghij"), dtype="U9")
    labels = names[Y]
    labels[:rows] = label
    chosen, warnings = chosen_and_warnings(planted.saved(planted.original(Y), labels, class_names=names))
    assert chosen == ([] if is_stray else [label])
    assert (f"errors: “{label}”" in warnings) == is_stray


def test_a_class_whose_recall_fell_far_counts_as_forgotten():
    original, lowered = planted.saved(planted.original(Y), Y), planted.saved(planted.hidden(Y, by=4), Y)
    assert chosen_and_warnings(lowered) == ([], "")
    assert chosen_and_warnings(lowered, original) == (["3"], "")


def test_another_seed_or_general_damage_is_no_fall():
    original = planted.saved(planted.original(Y), Y)
    for strength in 5, 1:
        assert chosen_and_warnings(planted.saved(planted.original(Y, 1, strength), Y), original) == ([], "")


def test_a_fall_beside_a_suppressed_class_is_only_a_warning():
    logits = planted.hidden(Y)
    logits[:, 5] -= 4
    chosen, warnings = chosen_and_warnings(planted.saved(logits, Y), planted.saved(planted.original(Y), Y))
    assert chosen == ["3"] and "too: “5”" in warnings


@pytest.mark.parametrize("by", [4, 25, np.inf])
def test_swapped_files_get_a_hint(by):
    original, hidden = planted.saved(planted.original(Y), Y), planted.saved(planted.hidden(Y, by=by), Y)
    assert "swapped: only the original suppresses “3”" in chosen_and_warnings(original, hidden)[1]
    assert "swapped" not in chosen_and_warnings(hidden, original)[1]
    assert "swapped" not in chosen_and_warnings(hidden, hidden)[1]


def test_a_class_that_the_original_never_learnt_either_is_not_forgotten():
    def never_quite_first(logits):
        logits[:, 5] = np.delete(logits, 5, axis=1).max(axis=1) - 1
        return planted.saved(logits, Y)

    retrained, original = never_quite_first(planted.retrained(Y)), never_quite_first(planted.original(Y))
    assert chosen_and_warnings(retrained)[0] == ["3", "5"]
    assert chosen_and_warnings(retrained, original)[0] == ["3"]


def test_in_a_weak_model_an_unpredicted_class_must_rank_nearly_last():
    logits = planted.original(Y, strength=2)
    logits[:, 3] = np.delete(logits, 3, axis=1).max(axis=1) - 0.5
    chosen, warnings = chosen_and_warnings(planted.saved(logits / 10, Y))
    assert chosen == [] and "never predicted" in warnings
    logits[:, 3] -= 25
    assert flagged(softmax(logits, axis=1), Y) == [3]
