import numpy as np
import pytest
from scipy.special import ndtri
from swap_models import World

from vestige.audits.records.attacks import registry as attacks
from vestige.audits.records.attacks.figures import thinned
from vestige.audits.records.attacks.likelihood import fit_lira
from vestige.audits.records.attacks.rules import best_interval, best_threshold, per_class, shadow_attack
from vestige.audits.records.attacks.svm import five_features, mia_efficacy, svm_scores
from vestige.audits.records.sample import Sample
from vestige.audits.records.scores import scores_of
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.stats.roc import auroc, roc


def outputs_of(probs, labels, split=None):
    probs = np.asarray(probs, dtype=float)
    with np.errstate(divide="ignore"):
        log_probs = np.log(probs)
    classes = tuple(map(str, range(probs.shape[1])))
    return Outputs(log_probs, classes, labels=np.asarray(labels), split=split)


def binary(confidence, labels=None, split=None):
    labels = np.zeros(len(confidence), dtype=int) if labels is None else np.asarray(labels)
    first = np.where(labels == 0, confidence, 1 - np.asarray(confidence))
    return outputs_of(np.column_stack([first, 1 - first]), labels, split)


def test_scores_of_a_hand_worked_row():
    rows = scores_of(outputs_of([[0.7, 0.2, 0.1]] * 2, [0, 2]))
    assert -rows.named["entropy"][0] == pytest.approx(0.8018, abs=5e-5)
    assert -rows.named["modified-entropy"][0] == pytest.approx(0.1622, abs=5e-5)
    assert -rows.named["modified-entropy"][1] == pytest.approx(
        -0.9 * np.log(0.1) - 0.7 * np.log(0.3) - 0.2 * np.log(0.8)
    )
    assert rows.main == pytest.approx([0.8473, np.log(1 / 9)], abs=5e-5)
    assert five_features(rows)[0] == pytest.approx([1, 0.7, 0.8018, -np.log(0.7), 0.5], abs=5e-5)
    assert rows.correct.tolist() == [True, False]


def test_scores_keep_rows_apart_whose_confidence_rounds_to_one():
    rows = scores_of(Outputs(np.array([[0, -50.0], [0, -60.0]]), ("a", "b"), labels=np.array([0, 0])))
    assert rows.main.tolist() == [50, 60]
    assert -rows.named["entropy"][0] > -rows.named["entropy"][1] > 0


def test_exact_zeros_and_a_label_without_a_column_give_finite_scores():
    rows = scores_of(outputs_of([[1, 0], [1, 0], [0.5, 0.5]], [0, 1, 2]))
    assert rows.correct.tolist() == [True, False, False]
    assert -rows.named["modified-entropy"][1] == pytest.approx(-2 * np.log(1e-30))
    assert np.isfinite(np.column_stack([five_features(rows), rows.main, rows.rivals])).all()


def test_threshold_of_song_and_mittal():
    values, member = np.array([0.9, 0.8, 0.6, 0.1, 0.5, 0.4, 0.3, 0.2]), np.arange(8) < 4
    threshold = best_threshold(values, member)
    assert threshold == 0.6
    assert np.mean((values >= threshold) == member) == 0.875
    assert auroc(values, member) == 0.75


def test_each_class_has_its_own_threshold_and_a_rare_one_the_shared():
    confidence = np.repeat([0.95, 0.8, 0.6, 0.3], [9, 9, 5, 5])
    member = np.repeat([True, False, True, False], [9, 9, 5, 5])
    rows = scores_of(binary(confidence, np.repeat([0, 1], [18, 10])))
    attack = per_class("confidence")
    assert ((attack(rows, member)(rows) >= 0) == member).all()

    without_class_1 = attack(rows.take(rows.labels == 0), member[:18])
    assert (without_class_1(scores_of(binary([0.96, 0.9], [1, 1]))) >= 0).tolist() == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_best_interval_equals_a_search_of_all_intervals(seed):
    random = np.random.default_rng(seed)
    values, member = random.integers(12, size=40).astype(float), np.arange(40) < 17

    def lead(low, high):
        inside = (values > low) & (values < high)
        return inside[member].mean() - inside[~member].mean()

    low, high, found = best_interval(values, member)
    cuts = np.arange(13) - 0.5
    assert found == pytest.approx(lead(low, high))
    assert abs(found) == pytest.approx(max(abs(lead(a, b)) for a in cuts for b in cuts))


def test_shadow_attack_separates_one_hot_from_uniform_and_learns_nothing_from_shuffled_labels():
    random = np.random.default_rng(0)
    labels, member = random.integers(3, size=1600), np.arange(1600) % 2 == 0
    rows = scores_of(outputs_of(np.where(member[:, None], np.eye(3)[labels], 1 / 3), labels))
    fitted = np.arange(1600) < 800
    assert (
        (shadow_attack(rows.take(fitted), member[fitted])(rows.take(~fitted)) >= 0) == member[~fitted]
    ).all()

    shuffled = random.permutation(member)
    values = shadow_attack(rows.take(fitted), shuffled[fitted])(rows.take(~fitted))
    assert auroc(values, shuffled[~fitted]) == pytest.approx(0.5, abs=0.06)


def test_shadow_attack_learns_opposite_rules_for_two_classes():
    labels, member = np.repeat([0, 1], 200), np.arange(400) % 2 == 0
    rows = scores_of(binary(np.where(member == (labels == 0), 0.9, 0.6), labels))
    assert ((shadow_attack(rows, member)(rows) >= 0) == member).all()


@pytest.mark.parametrize(("forget", "efficacy"), [(0.5, 1), (0.99, 0)])
def test_mia_efficacy(forget, efficacy):
    confidence = np.repeat([0.99, 0.5, forget], 50) + np.random.default_rng(0).uniform(-0.005, 0.005, 150)
    assert mia_efficacy(binary(confidence, split=np.repeat(["retain", "test", "forget"], 50))) == efficacy


def class_study(shift, rows=3000):
    world = World(rows, classes=4)
    trained = np.arange(rows) % 2 == 0
    logits = world.lifted(world.random.normal(size=(rows, 4)), trained, 4)
    logits = world.lifted(logits, ~trained, 1) - shift * np.eye(4)[3]
    roles = np.where(trained, np.where(world.labels == 3, "forget", "retain"), "test")
    log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return Outputs(log_probs, ("0", "1", "2", "3"), labels=world.labels, split=roles)


def test_lowering_a_logit_by_50_gives_a_perfect_mia_i_with_nothing_removed():
    untouched, hidden = (svm_scores(class_study(shift), np.array([3])) for shift in (0, 50))
    assert untouched.mia_i < 0.15
    assert min(untouched.forget_auroc, untouched.retain_auroc, hidden.retain_auroc) > 0.9
    assert untouched.forget_tpr == pytest.approx(untouched.retain_tpr, abs=0.1)
    assert untouched.mia_ii > 0.85
    assert (hidden.mia_i, hidden.forget_tpr) == (1, 0)


def test_rows_far_beyond_the_fitted_ones_are_never_members_by_the_intercepts_sign():
    outputs = class_study(50, rows=800)
    shuffled = np.random.default_rng(0).permutation(outputs.split[outputs.labels != 3])
    outputs.split[outputs.labels != 3] = shuffled  # so that the SVM learns nothing
    assert {svm_scores(outputs, np.array([3]), seed=seed).mia_i for seed in range(20)} == {1}


def test_svm_scores_are_at_chance_where_training_rows_are_like_test_rows():
    world = World(6000, classes=4)
    roles = np.where(np.arange(6000) % 2, "test", np.where(world.labels == 3, "forget", "retain"))
    outputs = outputs_of(world.random.dirichlet(np.ones(4), size=6000), world.labels, roles)
    found = svm_scores(outputs, np.array([3]))
    assert [found.forget_auroc, found.retain_auroc, found.mia_ii] == pytest.approx([0.5] * 3, abs=0.05)
    assert [found.forget_tpr, found.retain_tpr, found.forget_tpr_within] == pytest.approx(
        [0.05] * 3, abs=0.04
    )


def test_too_few_rows_for_the_false_positive_rate_are_refused():
    with pytest.raises(InputError, match=r"false-positive rate of 0\.001 needs 3000 retain rows"):
        svm_scores(class_study(0), np.array([3]), fpr=0.001)


@pytest.mark.parametrize("mean", [2, -2])
def test_lira_on_two_gaussians(mean):
    def normal(count):
        return ndtri((np.arange(count) + 0.5) / count)

    shadows = np.r_[normal(2001) + mean, normal(2001)][:, None]
    forgotten = (np.arange(4002) < 2001)[:, None]
    lira = fit_lira(shadows, forgotten, ~forgotten)
    margins, member = np.r_[normal(5000) + mean, normal(5000)], np.arange(10000) < 5000
    assert lira(margins) == pytest.approx(mean * margins - 2, abs=0.01)
    curve = roc(lira(margins), member)
    found = [curve.auroc, (curve.tpr - curve.fpr).max(), curve.tpr_at(0.05)]
    assert found == pytest.approx([0.9214, 0.6827, 0.6388], abs=1e-3)


def test_lira_shares_the_spread_between_records_and_leaves_uncovered_ones_alone():
    margins = np.array([[1.0, 12, 5], [3, 12, 5], [-1, 10, 5], [1, 10, 5]])
    forgotten = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0], [0, 0, 0]], dtype=bool)
    unseen = np.array([[0, 0, 1], [0, 0, 0], [1, 1, 0], [1, 1, 0]], dtype=bool)
    assert fit_lira(margins, forgotten, unseen)(np.array([2.0, 10, 7])) == pytest.approx([2, -2, 0])


def test_no_rule_is_fitted_on_the_record_it_judges(monkeypatch):
    def memorise(rows, member):
        return lambda other: np.isin(other.main, rows.main) - 0.5

    monkeypatch.setattr(attacks, "attacks_on", lambda rows: {"memorise": memorise})
    first, second = (scores_of(binary(np.random.default_rng(seed).random(40))) for seed in (0, 1))
    folds = Sample(np.arange(40), np.arange(40) < 20, np.arange(40), np.ones(40)).folds(seed=0)
    fitting = attacks.fitting_rows(first, second, np.tile(folds, 2))
    assert not attacks.run_attacks([first, second], folds, fitting, None)["memorise"].member.any()


def test_a_thinned_curve_is_short_and_keeps_the_low_false_positive_corner():
    member = np.arange(200_000) % 2 == 0
    curve = roc(np.random.default_rng(0).normal(size=200_000) + member, member)
    kept = thinned(curve)
    assert len(kept.fpr) <= 122
    assert (kept.fpr[0], kept.tpr[0], kept.fpr[-1], kept.tpr[-1]) == (0, 0, 1, 1)
    for rate in (1e-4, 1e-3, 1e-2, 0.1):
        assert np.interp(rate, kept.fpr, kept.tpr) == pytest.approx(curve.tpr_at(rate), rel=0.1)
