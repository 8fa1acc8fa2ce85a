import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vestige.stats.thresholds import THRESHOLDS, otsu


def between_variance(values, threshold):
    high = values > threshold
    return high.mean() * (1 - high.mean()) * (values[high].mean() - values[~high].mean()) ** 2


@given(st.lists(st.integers(-30, 30), min_size=2, max_size=50).filter(lambda v: len(set(v)) > 1))
def test_otsu_equals_brute_force(values):
    values = np.sort(np.array(values, float))
    best = max(between_variance(values, cut) for cut in np.unique(values)[:-1])
    assert between_variance(values, otsu(values)) == pytest.approx(best)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e-300])
@pytest.mark.parametrize("rule", THRESHOLDS)
def test_each_rule_cuts_in_the_gap_at_any_scale(rule, scale):
    values = np.array([0, 0, 0.1, 0.1, 0.9, 0.9, 1, 1]) * scale
    assert THRESHOLDS[rule](values) / scale == pytest.approx(0.5)


@pytest.mark.parametrize("rule", THRESHOLDS)
def test_constant_scores_flag_nothing(rule):
    assert THRESHOLDS[rule](np.full(5, 0.2)) == 0.2


def test_neighbouring_floats_are_cut_apart():
    values = np.array([1 + 2**-52, 1 + 2**-51])
    assert list(values > otsu(values)) == [False, True]


def test_the_mixture_follows_unequal_spreads():
    generator = np.random.default_rng(0)
    values = np.sort(np.r_[generator.normal(0, 0.1, 900), generator.normal(4, 1.5, 100)])
    # The two densities cross at 0.39, and the midpoint of the means is 2.
    assert (values > THRESHOLDS["gmm"](values)).sum() == pytest.approx((values > 0.39).sum(), abs=1)
    assert otsu(values) == pytest.approx(2, abs=0.3)
