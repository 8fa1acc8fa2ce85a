import numpy as np
import planted
import pytest
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

import vestige
from vestige.classes.attacks.registry import ATTACKS
from vestige.classes.model import Model
from vestige.verdicts.calibration import CALIBRATION

Y = planted.labels(1000)


def model(logits, y=Y):
    return Model(vestige.read_outputs(planted.saved(logits, y)), np.array([3]), CALIBRATION)


def test_response_is_one_for_a_learnt_class_and_zero_for_an_unseen_one():
    # The other rows' mean includes their own class's rise, which adds up to 1/9.
    assert 0.92 < model(planted.hidden(Y)).measures.response(0).value < 1 + 1 / 9 + 0.08
    assert model(planted.retrained(Y)).measures.response(0).value == pytest.approx(0, abs=0.12)


def test_response_ignores_bias_and_temperature():
    usual = model(planted.original(Y)).measures.response(0).value
    assert model(3 * planted.hidden(Y)).measures.response(0).value == pytest.approx(usual)


@pytest.mark.parametrize("rise", [2.5, -4])
def test_separation_is_the_probit_of_the_log_odds_auroc_in_either_direction(rise):
    logits = planted.hidden(Y)
    logits[Y == 3, 3] += rise - 5
    logits[Y == 3, 0] += 5
    odds = logits[:, 3] - np.delete(logits, 3, axis=1).max(axis=1)
    assert model(logits).measures.separation(0).value == pytest.approx(
        abs(ndtri(roc_auc_score(Y == 3, odds)))
    )


@pytest.mark.parametrize("measure", ["separation", "response"])
def test_the_stated_sampling_error_is_the_one_seen_over_fresh_rows(measure):
    def weak(seed):
        logits = planted.hidden(Y, seed=seed)
        logits[Y == 3, 3] -= 2
        logits[Y == 3, 0] += 5
        return getattr(model(logits).measures, measure)(0)

    found = [weak(seed) for seed in range(150)]
    stated = np.mean([np.linalg.norm(np.r_[one.own_errors, one.other_errors]) for one in found])
    assert stated == pytest.approx(np.std([one.value for one in found]), rel=0.2)


def test_the_trade_off_equals_trying_every_cut():
    y = Y[:300]
    weak = model(planted.original(y, strength=2) - 9 * (np.arange(10) == 3), y)
    ranking = ATTACKS["yeo-johnson"].rank(weak.columns)
    rights = [np.where(ranking.scores > cut, 3, ranking.retained) == y for cut in [*ranking.scores, -np.inf]]
    points = [(weak.scorer.before.retain_accuracy - r[y != 3].mean(), r[y == 3].mean()) for r in rights]
    curve = weak.scorer.trade_off(ranking)
    slow = [max(gain for loss, gain in points if loss <= cost + 1e-12) for cost in curve.retain_loss]
    assert curve.forget_accuracy == pytest.approx(slow)
