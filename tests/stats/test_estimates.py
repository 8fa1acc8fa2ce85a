import math
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from vestige.audits.classes.attacks.theory import information_bound, mutual_information, recovery_bound
from vestige.errors import InputError
from vestige.stats.intervals import mean, proportion
from vestige.stats.roc import auroc, roc


def test_tied_scores_give_one_half_in_any_order():
    scores, positive = np.array([9.0, 9, 5, 5]), np.array([True, False, True, False])
    assert {auroc(scores[list(order)], positive[list(order)]) for order in permutations(range(4))} == {0.5}


def test_the_curve_equals_scikit_learns_for_tiny_scores_and_one_outlier():
    generator = np.random.default_rng(0)
    positive = generator.random(300) < 0.3
    scores = np.r_[1, (generator.random(299) + positive[1:]).round(1) * 1e-12]
    fpr, tpr, _ = roc_curve(positive, scores, drop_intermediate=False)
    curve = roc(scores, positive)
    np.testing.assert_allclose([curve.fpr, curve.tpr], [fpr, tpr])


def test_a_rate_that_the_rows_cannot_resolve_is_refused():
    curve = roc(np.arange(20.0), np.arange(20) >= 10)
    assert curve.tpr_at(0.1) == 1
    with pytest.raises(InputError, match="at least 20 non-member rows"):
        curve.tpr_at(0.05)


@pytest.mark.parametrize("successes", [0, 7, 40])
def test_proportions_have_wilsons_interval(successes):
    found = proportion(successes, 40)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(successes, 40).proportion_ci(method="wilson")
    )


def test_means_have_students_interval():
    assert mean([1, 2, 3]).high == pytest.approx(2 + 4.3027 / math.sqrt(3), abs=1e-3)
    assert mean([1]).high is None


def test_information_is_the_labels_entropy_when_separable_and_zero_when_not():
    positive = np.arange(5000) < 500
    noise = np.random.default_rng(0).random(5000)
    assert mutual_information(noise + positive, positive) == pytest.approx(
        stats.entropy([0.1, 0.9]), abs=1e-3
    )
    assert mutual_information(noise, positive) < 0.002
    assert mutual_information(np.full(5000, -np.inf), positive) == 0


def test_the_theorems_bounds():
    assert information_bound(10, 1.0) == pytest.approx(math.log(10) / 10)
    assert information_bound(10, 0.91) == pytest.approx((2.302585 - 0.056002 - 0.197750) / 10, abs=1e-6)
    assert recovery_bound(100, 0.01) == pytest.approx(1 - math.exp(-2))
