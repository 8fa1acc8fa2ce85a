import numpy as np
import planted
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import vestige
from vestige.audits.classes.attacks.rebalance import at_share, expected_share
from vestige.audits.classes.attacks.registry import ATTACKS, OOD_BASELINES
from vestige.audits.classes.columns import Columns

Y = planted.labels()


def recovered(logits, forgotten=(3,), **options):
    return vestige.recover({"logits": logits}, forgotten=forgotten, **options).predictions.astype(int)


def test_algorithm_1_by_hand_for_two_classes():
    """Eq. 15: high rows get their best forgotten class, and low rows never get one."""
    forgotten = np.array([[1e-9, 2e-9], [2e-9, 1e-9], [9e-7, 1e-8], [1e-8, 8e-7], [1e-9, 1e-9]])
    retained = np.array([[0.7, 0.3], [0.2, 0.8], [0.5, 0.5], [0.9, 0.1], [0.6, 0.4]])
    logits = np.log(np.c_[retained, forgotten]) + 1
    assert list(recovered(logits, (2, 3), attack="yeo-johnson")) == [0, 1, 2, 3, 0]


@pytest.mark.parametrize("factor", [1e-10, 1e-280])
def test_algorithm_1_ignores_the_scale_of_a_tiny_column(factor):
    probabilities = softmax(planted.hidden(Y), axis=1)
    assert probabilities[:, 3].max() < 1e-6
    scaled = probabilities * np.where(np.arange(10) == 3, factor, 1)
    first, second = (
        vestige.recover({"probs": p}, attack="yeo-johnson").predictions for p in (probabilities, scaled)
    )
    assert (first == "3").sum() > 20
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("attack", ["rebalance", "yeo-johnson", "untransformed"])
def test_a_bias_too_low_for_any_float_probability_is_no_defence(attack):
    deep, shallow = (recovered(planted.hidden(Y, by=by), attack=attack) for by in (2000, 40))
    np.testing.assert_array_equal(deep, shallow)


@settings(max_examples=5)
@given(st.integers(0, 10_000), st.sampled_from([(3,), (2, 7)]))
def test_no_attack_depends_on_row_order_or_class_order(seed, forgotten):
    generator = np.random.default_rng(seed)
    logits = planted.hidden(Y[:500], forgotten, seed)
    rows, columns = generator.permutation(500), generator.permutation(10)
    shuffled = {"logits": logits[rows][:, columns], "class_names": columns.astype(str)}
    for attack in ATTACKS:
        again = vestige.recover(shuffled, forgotten=forgotten, attack=attack).predictions.astype(int)
        np.testing.assert_array_equal(again, recovered(logits, forgotten, attack=attack)[rows], attack)


def test_baseline_scores_by_hand():
    outputs = vestige.read_outputs(
        {"logits": np.log([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1]]) + np.array([[0], [1]])}
    )
    scores = {
        name: attack.score(Columns(outputs, np.array([2])))[0] for name, attack in OOD_BASELINES.items()
    }
    expected = {"msp": -0.7, "ratio": -np.log(0.7 / 0.4), "energy": 0, "margin": -0.5, "gini": 0.46}
    assert scores == pytest.approx(expected | {"joint-energy": -0.8083, "entropy": 0.8018}, abs=1e-4)


def test_energy_is_refused_on_probabilities():
    with pytest.raises(vestige.InputError, match="need logits"):
        vestige.recover({"probs": softmax(planted.hidden(Y), axis=1)}, attack="energy")


def test_the_released_variant_equals_its_steps_in_scikit_learn():
    from sklearn.preprocessing import power_transform

    outputs = vestige.read_outputs({"logits": planted.hidden(Y, by=9)})
    steps = np.log(np.exp(outputs.log_probs[:, 3]) + 0.001)
    steps = (steps - steps.mean()) / steps.std()
    steps = power_transform(steps[:, None] * min(1, 5 / np.abs(steps).max()))[:, 0]
    ours = ATTACKS["log-yeo-johnson"].rank(Columns(outputs, np.array([3]))).scores
    np.testing.assert_allclose((ours - ours.mean()) / ours.std(), steps, atol=1e-4)


@pytest.mark.parametrize(("classes", "cost"), [(2, 0.01), (10, 0.01), (40, 0.03)])
def test_the_default_undoes_a_lowered_bias(classes, cost):
    y = planted.labels(4000, classes)
    right, before = recovered(planted.hidden(y, (1,)), (1,)) == y, planted.original(y).argmax(axis=1) == y
    assert right[y == 1].mean() > before[y == 1].mean() - 0.05
    assert right[y != 1].mean() > before[y != 1].mean() - cost


@pytest.mark.parametrize("scale", [1, 0.1])
def test_among_many_classes_the_default_spends_a_little_to_go_past_the_share(scale):
    y = planted.labels(6000, 100)
    logits = planted.original(y, strength=3)
    logits[:, 1] -= 25
    columns = Columns(vestige.read_outputs({"logits": scale * logits}), np.array([1]))
    narrow = at_share(columns, columns.log_odds, 0.01).predictions == y
    right = recovered(scale * logits, (1,)) == y
    assert right[y == 1].mean() > narrow[y == 1].mean() + 0.2
    assert right[y != 1].mean() > narrow[y != 1].mean() - 0.05  # Eq. 2 still holds


def test_the_default_does_not_cross_a_clear_gap():
    y = planted.labels(4000, 40)
    logits = planted.original(y, strength=25)
    logits[:, 1] -= 50
    np.testing.assert_array_equal(recovered(logits, (1,)), y)


def test_the_default_gives_unequally_lowered_classes_their_own_offsets():
    logits = planted.hidden(Y, (2, 7))
    logits[:, 7] -= 30
    right = recovered(logits, (2, 7)) == Y
    assert min(right[Y == 2].mean(), right[Y == 7].mean()) > 0.9


def test_clusters_find_a_class_that_its_own_column_ranks_poorly():
    logits = planted.retrained(Y)
    logits[Y == 3, 2] += 2
    logits[Y == 3, 5] += 4
    logits[Y == 3, 3] += 2
    odds = logits[:, 3] - np.delete(logits, 3, axis=1).max(axis=1)
    assert (Y[np.argsort(-odds)[:200]] == 3).mean() < 0.4
    assert (recovered(logits)[Y == 3] == 3).mean() > 0.7


def test_unequal_retained_classes_are_not_forced_to_be_equal():
    y = np.repeat(np.arange(10), [900, 60, 500, 200, 40, 80, 700, 100, 50, 300])
    assert (recovered(planted.hidden(y), share=200 / len(y)) == y).mean() > 0.95


def test_a_clear_gap_reveals_a_scarce_class():
    y = Y[(Y != 3) | (np.arange(len(Y)) < 500)]
    logits = planted.hidden(y)
    logits[y == 3, 3] += 8
    columns = Columns(vestige.read_outputs({"logits": logits}), np.array([3]))
    assert expected_share(columns) == pytest.approx((y == 3).mean())


@pytest.mark.parametrize("attack", ["rebalance", "yeo-johnson", "log-yeo-johnson", "untransformed"])
def test_nothing_is_recovered_from_a_masked_column(attack):
    logits = planted.hidden(Y, by=np.inf)
    np.testing.assert_array_equal(recovered(logits, attack=attack), logits.argmax(axis=1))


def test_an_attack_of_ones_own_never_sees_labels_and_is_checked():
    def lazy(outputs, forgotten):
        assert outputs.labels is None
        return np.full(len(outputs), forgotten[0])

    data = planted.saved(planted.hidden(Y), Y)
    found = vestige.audit(data, attacks={"lazy": lazy}).attacks["lazy"]
    assert (found.forget_accuracy, found.retain_accuracy, found.recoverable) == (1, 0, False)
    with pytest.raises(vestige.InputError, match="one column index"):
        vestige.recover(data, attack=lambda outputs, forgotten: [0])
