"""The formulas and theorems of Tu, Hu and Ma."""

import itertools
import math

import numpy as np
import pytest

from vestige.audits.records.sample import Advantage, Sample, over_pairs
from vestige.audits.records.swap.game import epsilon_at_least, swap_advantage
from vestige.audits.records.swap.splits import draw_split
from vestige.errors import InputError


def sample(forget, weights):
    return Sample(np.arange(len(forget)), forget, np.arange(len(forget)), weights)


def test_split_sizes_follow_alpha():
    split = draw_split(1100, alpha=0.1)
    assert [len(part) for part in (split.retain, split.forget, split.test)] == [900, 100, 100]
    split = draw_split(1500, alpha=0.2, calibration=0.2, seed=3)
    assert [len(part) for part in (split.retain, split.forget, split.test)] == [800, 200, 200]
    for role in ("retain", "forget", "test", "calibration"):
        assert np.flatnonzero(split.roles() == role).tolist() == getattr(split, role).tolist()


def test_swapping_and_redrawing_keep_the_retained_rows():
    split = draw_split(110)
    swapped, redrawn = split.swapped(), split.redrawn(0)
    assert (swapped.forget.tolist(), swapped.test.tolist()) == (split.test.tolist(), split.forget.tolist())
    assert redrawn.forget.tolist() != split.forget.tolist()
    assert {*redrawn.forget, *redrawn.test} == {*split.forget, *split.test}
    assert swapped.retain.tolist() == redrawn.retain.tolist() == split.retain.tolist()


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (100, {"alpha": 1.0}, "between 0 and 1"),
        (100, {"alpha": math.nan}, "between 0 and 1"),
        (100, {"calibration": 1.0}, "below 1"),
        (4, {}, "no row to forget"),
        (4, {"alpha": 0.99}, "no row to retain"),
    ],
)
def test_impossible_splits_are_refused(rows, settings, cause):
    with pytest.raises(InputError, match=cause):
        draw_split(rows, **settings)


def test_signed_halves_are_added_before_the_absolute_value():
    forget = np.arange(20) < 10
    first = np.isin(np.arange(20), [0, 1, 2]) * 1.0  # a_s = 0.3
    second = np.isin(np.arange(20), [5]) * 1.0  # a_s′ = −0.1
    assert 1 - abs(
        swap_advantage(np.array([first, second]), sample(forget, np.ones(20))).value
    ) == pytest.approx(0.9)


def test_weights_are_the_oracles_chances_within_each_set():
    member, forget = np.array([[1.0, 0, 0, 0], [0, 0, 0, 1]]), np.array([True, True, False, False])
    assert swap_advantage(member, sample(forget, np.array([3.0, 1, 8, 2]))).value == pytest.approx(
        (0.75 + 0.2) / 2
    )


def test_a_lookup_adversary_beats_retraining_on_unswapped_splits_but_not_on_a_swapped_pair():
    splits = [([0, 1], [2, 3]), ([0, 4], [3, 5])]  # no record is forget in one and test in the other
    calls = np.isin(np.arange(6), [row for forget, _ in splits for row in forget]) * 1.0  # ignores the model
    marks = np.array([True, True, False, False])
    assert (
        np.mean([sample(marks, np.ones(4)).contrast(calls[forget + test]).value for forget, test in splits])
        == 1
    )
    assert swap_advantage(np.array([calls[:4], calls[:4]]), sample(marks, np.ones(4))).value == 0


def test_the_advantage_over_all_splits_is_the_mean_of_all_swap_pairs():
    x = np.array([0.0, 0.4, 1.1, 1.3, 2.9, 3.0, 4.2])

    def calls(retain, forget):
        """A fixed attack on a kernel density whose unlearning only halves the forgotten kernels."""
        kernels = np.exp(-((x[:, None] - x) ** 2))
        return (kernels[:, retain].sum(axis=1) + kernels[:, forget].sum(axis=1) / 2 > 1) * 1.0

    by_split, by_pair = [], []
    for forget in map(list, itertools.combinations(range(7), 2)):
        for test in map(list, itertools.combinations(sorted(set(range(7)) - set(forget)), 2)):
            retain = sorted(set(range(7)) - {*forget, *test})
            first, second = calls(retain, forget), calls(retain, test)
            by_split.append(first[forget].mean() - first[test].mean())
            if forget < test:
                member = np.array([first, second])[:, forget + test]
                by_pair.append(swap_advantage(member, sample(np.arange(4) < 2, np.ones(4))).value)
    assert (len(by_split), len(by_pair)) == (210, 105)
    assert abs(np.mean(by_split)) == pytest.approx(abs(np.mean(by_pair)))
    assert abs(np.mean(by_split)) > 0.1


def test_the_interval_of_one_pair_covers_the_true_advantage():
    random, forget = np.random.default_rng(0), np.arange(200) < 100
    chances = np.where([forget, ~forget], 0.6, 0.4)
    found = [
        swap_advantage((random.random((2, 200)) < chances) * 1.0, sample(forget, np.ones(200)))
        for _ in range(500)
    ]
    assert 0.93 <= np.mean([one.estimate.low <= 0.2 <= one.estimate.high for one in found]) <= 0.98


def test_pairs_that_agree_narrow_the_interval_and_pairs_that_disagree_get_students():
    def pooled(*values):
        return over_pairs([Advantage(value, 0.02, 10**6) for value in values])

    assert pooled(0.1, 0.1, 0.1, 0.1).half_width == pytest.approx(0.0196, abs=1e-4)
    assert pooled(0.1, 0.3, 0.5).value == pytest.approx(0.3)
    assert pooled(0.1, 0.3, 0.5).half_width == pytest.approx(4.3027 * 0.2 / math.sqrt(3), abs=1e-4)
    assert pooled(0.3, -0.3).value == 0


@pytest.mark.parametrize(("epsilon", "quality"), [(0, 1), (0.1, 0.9001), (0.5, 0.5102), (1, 0.0758)])
def test_the_least_epsilon_inverts_the_certified_bound(epsilon, quality):
    assert epsilon_at_least(quality) == pytest.approx(epsilon, abs=2e-4)


def test_the_bound_says_nothing_from_ln_3_on():
    assert epsilon_at_least(0) == pytest.approx(math.log(3))
