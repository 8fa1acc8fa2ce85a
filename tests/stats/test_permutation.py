import numpy as np
import pytest

from vestige.stats.permutation import LargestOf, q_values, tail_p_values


@pytest.mark.parametrize(("chosen", "units"), [(1, 200), (12, 200), (1100, 1300)])
def test_the_largest_of_skewed_and_related_statistics_keeps_its_level(chosen, units):
    random, mask, alarms = np.random.default_rng(0), np.arange(units) < chosen, []
    for _ in range(300):
        values = random.standard_t(4, units)
        test = LargestOf(
            np.array([values, -values, np.abs(values), values + random.normal(size=units)]), mask, 0
        )
        alarms.append((test.observed > test.limits(0.1)).any())
    assert 0.05 < np.mean(alarms) < 0.15


def test_a_statistic_that_repeats_another_costs_no_power():
    values, mask = np.random.default_rng(0).normal(size=(1, 100)), np.arange(100) < 20
    once, often = (LargestOf(np.repeat(values, times, axis=0), mask, 0).limits(0.01) for times in (1, 9))
    assert often == pytest.approx([once[0]] * 9)
    assert once[0] == pytest.approx(2.33 * values.std() * np.sqrt(80 / 99 / 20), rel=0.1)


def test_equal_values_are_never_beyond_chance():
    test = LargestOf(np.ones((2, 50)), np.arange(50) < 5, 0)
    assert not (test.observed > test.limits(0.05)).any()


def test_tail_p_values_are_ranks_and_then_a_power_law():
    others = np.r_[-np.ones(88), 1, np.full(10, np.e)]  # S = 10 above u = 1
    assert tail_p_values(np.array([-2, 0, np.e**10]), others) == pytest.approx([1, 0.12, 0.11 / 2**10])


@pytest.mark.parametrize("degrees", [1, 3, 100])
def test_tail_p_values_hold_beyond_the_largest_rank_even_for_heavy_tails(degrees):
    random = np.random.default_rng(0)
    found = [tail_p_values(*random.standard_t(degrees, (2, 100))) <= 0.001 for _ in range(1000)]
    assert np.mean(found) < 0.0015


def test_q_values_by_hand():
    assert q_values(np.array([0.04, 0.01, 0.5, 0.03])) == pytest.approx([0.16 / 3, 0.04, 0.5, 0.16 / 3])
