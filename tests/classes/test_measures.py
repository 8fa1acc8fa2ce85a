import numpy as np
import planted
import pytest
from scipy.optimize import minimize
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

import vestige
from vestige.audits.classes.attacks.registry import ATTACKS
from vestige.audits.classes.attacks.scoring import Scorer
from vestige.audits.classes.model import measure
from vestige.audits.classes.sameness import debiased_cka

Y = planted.labels(1000)


def model(logits, y=Y, original=None, **more):
    before = None if original is None else vestige.read_outputs(planted.saved(original, y))
    outputs = vestige.read_outputs(planted.saved(logits, y, **more))
    return measure(outputs, [], before, np.array([3]))[0]


def error_of(found):
    return np.sqrt(np.sum(found.own_errors**2) + np.sum(found.other_errors**2))


def test_response_is_one_for_a_learnt_class_and_zero_for_an_unseen_one():
    # The other rows' mean includes their own class's rise, which adds up to 1/9.
    assert 0.92 < model(planted.hidden(Y)).measure("response", 0).value < 1 + 1 / 9 + 0.08
    assert model(planted.retrained(Y)).measure("response", 0).value == pytest.approx(0, abs=0.12)


def test_response_ignores_bias_and_temperature():
    usual = model(planted.original(Y)).measure("response", 0).value
    assert model(3 * planted.hidden(Y)).measure("response", 0).value == pytest.approx(usual)


@pytest.mark.parametrize("rise", [2.5, -4])
def test_separation_is_the_probit_of_the_log_odds_auroc_in_either_direction(rise):
    logits = planted.hidden(Y)
    logits[Y == 3, 3] += rise - 5
    logits[Y == 3, 0] += 5
    odds = logits[:, 3] - np.delete(logits, 3, axis=1).max(axis=1)
    assert model(logits).measure("separation", 0).value == pytest.approx(
        abs(ndtri(roc_auc_score(Y == 3, odds)))
    )


@pytest.mark.parametrize("measure", ["separation", "response"])
def test_the_stated_sampling_error_is_the_one_seen_over_fresh_rows(measure):
    def weak(seed):
        logits = planted.hidden(Y, seed=seed)
        logits[Y == 3, 3] -= 2
        logits[Y == 3, 0] += 5
        return model(logits).measure(measure, 0)

    found = [weak(seed) for seed in range(150)]
    stated = np.mean([np.linalg.norm(np.r_[one.own_errors, one.other_errors]) for one in found])
    assert stated == pytest.approx(np.std([one.value for one in found]), rel=0.2)


def test_the_trade_off_equals_trying_every_cut():
    y = Y[:300]
    weak = model(planted.original(y, strength=2) - 9 * (np.arange(10) == 3), y)
    scorer, ranking = Scorer(weak.columns, y), ATTACKS["yeo-johnson"].rank(weak.columns)
    rights = [np.where(ranking.scores > cut, 3, ranking.retained) == y for cut in [*ranking.scores, -np.inf]]
    points = [(scorer.before.retain_accuracy - r[y != 3].mean(), r[y == 3].mean()) for r in rights]
    curve = scorer.trade_off(ranking)
    slow = [max(gain for loss, gain in points if loss <= cost + 1e-12) for cost in curve.retain_loss]
    assert curve.forget_accuracy == pytest.approx(slow)


@pytest.mark.parametrize("shared", [0, 0.5, 0.9])
def test_the_fingerprint_is_the_correlation_that_was_planted(shared):
    y = planted.labels(4000)
    before, after = planted.original(y), planted.retrained(y)
    after[:, 3] = shared * before[:, 3] + np.sqrt(1 - shared**2) * (after[:, 3] + 8)
    # Rows that sum to zero, as training leaves them, so that the retained mean adds no noise of its own.
    for logits in (before, after):
        retained = np.arange(10) != 3
        logits[:, retained] -= logits[:, retained].mean(axis=1, keepdims=True)
    found = model(after, y, before).fingerprints.correlation(0)
    spearman = 6 / np.pi * np.arcsin(shared / 2)
    assert found.value == pytest.approx(spearman, abs=3 * error_of(found))
    assert error_of(found) == pytest.approx((1 - shared**2) / 60, rel=0.3)


def test_a_mean_that_two_models_share_is_no_fingerprint():
    common = 3 * np.random.default_rng(5).normal(size=(len(Y), 1)) * (np.arange(10) != 3)
    found = model(planted.retrained(Y) + common, original=planted.original(Y) + common)
    assert abs(found.fingerprints.correlation(0).value) < 0.1


def test_flatness_is_the_log_of_how_much_the_rows_were_shrunk():
    logits = planted.original(Y)
    logits[Y == 3] /= 2
    found = model(3 * logits, original=planted.original(Y)).measure("flatness", 0)
    assert found.value == pytest.approx(np.log(2), abs=0.03)


def clusters(seed, width=30):
    centres = np.random.default_rng(0).normal(size=(10, width))
    return centres[Y] + np.random.default_rng(seed).normal(size=(len(Y), width))


@pytest.mark.parametrize("width", [4, 30])
def test_direction_is_the_distance_from_the_best_blend_of_the_other_means(width):
    features = clusters(1, width)
    means = np.array([features[label == Y].mean(axis=0) for label in range(10)])
    radius, others = means.var(axis=0).sum(), np.delete(means, 3, axis=0)

    def cost(free):
        weights = np.r_[free, 1 - free.sum()]
        return np.sum((means[3] - weights @ others) ** 2) + 0.01 * radius * (1 + weights @ weights)

    slow = np.log(minimize(cost, np.zeros(8)).fun / radius) / 2
    found = model(planted.hidden(Y), features=7 * features + 3).measure("direction", 0)
    assert found.value == pytest.approx(slow, abs=1e-4)


def test_the_error_of_the_direction_is_its_spread_over_samples():
    found = [model(planted.hidden(Y), features=clusters(seed)).measure("direction", 0) for seed in range(40)]
    assert error_of(found[0]) == pytest.approx(np.std([each.value for each in found]), rel=0.3)


@pytest.mark.parametrize("width", [3, 60])
def test_cka_agrees_with_the_estimator_on_kernels(width):
    generator = np.random.default_rng(0)
    first = generator.normal(size=(40, width))
    second = first @ generator.normal(size=(width, width)) + generator.normal(size=(40, width)) + 5

    def hsic(a, b):
        k, m = (x @ x.T * (1 - np.eye(40)) for x in (a, b))
        return np.sum(k * m) + k.sum() * m.sum() / (39 * 38) - 2 * (k @ m).sum() / 38

    slow = hsic(first, second) / np.sqrt(hsic(first, first) * hsic(second, second))
    assert debiased_cka(first, second) == pytest.approx(slow)
    assert debiased_cka(first, np.ones((40, 2))) is None


def test_the_noise_is_the_spread_of_the_logit_over_a_retained_class_s_rise():
    logits = planted.retrained(Y)
    logits[:, 3] = np.delete(logits, 3, axis=1).mean(axis=1) + np.random.default_rng(3).normal(-9, 2, len(Y))
    assert model(logits).measure("response", 0).noise == pytest.approx(2 / 5, rel=0.1)


def test_a_placebo_is_the_separation_of_a_retained_class_from_the_other_retained_ones():
    logits, kept = planted.retrained(Y), Y != 3
    logits[Y == 5, 3] += 2
    odds = (logits[:, 3] - np.delete(logits, 3, axis=1).max(axis=1))[kept]
    slow = [ndtri(roc_auc_score(Y[kept] == label, odds)) for label in np.unique(Y[kept])]
    assert model(logits).measure("separation", 0).placebo == pytest.approx(slow)
