import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from vestige.api.swap_test import swap_test
from vestige.errors import InputError
from vestige.unlearning.certified import CertifiedRemoval

X, Y = load_digits(return_X_y=True)


def nothing(model, retain, forget):
    return model


def retraining(train):
    return lambda model, retain, forget: train(*retain)


def ridge(x, y):
    return RidgeClassifier().fit(x, y)


def test_a_real_forest_leaks_until_it_is_retrained_even_with_other_seeds():
    seeds = itertools.count()

    def train(x, y):
        return ExtraTreesClassifier(20, random_state=next(seeds)).fit(x, y)

    kept = swap_test(train, nothing, (X, Y))
    assert (kept.verdict, kept.quality < 0.2, kept.original_quality) == ("leak", True, kept.quality)
    retrained = swap_test(train, retraining(train), (X, Y), alpha=0.4, pairs=2, calibration=0.1)
    assert (retrained.verdict, retrained.pairs) == ("no-leak-found", 2)
    assert 0.9 < retrained.quality < 1
    assert retrained.original_quality < 0.2


def test_training_that_ignores_its_rows_is_not_cleared():
    model = ridge(X, Y)  # it has seen the test rows too, and forgets nothing
    result = swap_test(lambda x, y: model, nothing, (X, Y), calibration=0.1)
    assert (result.quality, result.verdict) == (1, "inconclusive")
    assert "nothing before unlearning" in result.reason


def test_u_lira_sees_what_one_threshold_cannot():
    result = swap_test(ridge, nothing, (X, Y), shadow_models=8, calibration=0.1)
    assert (result.verdict, result.set_by) == ("leak", "u-lira")
    assert result.quality < 0.75 < 0.9 < result.original_quality


def test_the_functions_get_exactly_the_rows_of_each_split():
    calls = []

    def train(x, y):
        calls.append(set(x))
        return lambda rows: np.eye(10)[Y[rows]] * 3 - 1

    def unlearn(model, retain, forget):
        assert forget[1] == Y[forget[0]].tolist()
        calls.extend([set(retain[0]), set(forget[0])])
        return model

    assert swap_test(train, unlearn, (list(range(1100)), Y[:1100].tolist())).test_accuracy == 1
    trained, retain, forget, trained_again, retain_again, test = calls
    assert (len(retain), len(forget), len(test)) == (900, 100, 100)
    assert (trained, trained_again, retain_again) == (retain | forget, retain | test, retain)
    assert not forget & test


@pytest.mark.parametrize("labels", [Y + 1, Y * 10, np.array(list("jihgfedcba"))[Y], Y > 4])
def test_labels_need_not_be_column_numbers(labels):
    by_methods = swap_test(ridge, retraining(ridge), (pl.DataFrame(X), labels), calibration=0.1)
    assert (by_methods.quality, by_methods.verdict) == (1, "no-leak-found")
    assert by_methods.test_accuracy > 0.85

    def train(x, y):
        return GaussianNB(var_smoothing=0.1).fit(x, y).predict_log_proba

    assert swap_test(train, retraining(train), (X, labels), calibration=0.1).test_accuracy > 0.75


def test_a_pytorch_module_is_run_in_evaluation_mode_and_may_be_changed_in_place():
    torch = pytest.importorskip("torch")

    def fit(model, x, y):
        with torch.no_grad():
            model[1].weight[:] = torch.tensor(ridge(x.numpy(), y.numpy()).coef_)
        return model

    def train(x, y):
        return fit(torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(64, 10, bias=False)), x, y)

    data = torch.tensor(X), torch.tensor(Y)
    result = swap_test(train, lambda model, retain, forget: fit(model, *retain), data, calibration=0.1)
    assert (result.quality, result.verdict) == (1, "no-leak-found")
    assert result.original_quality < 1


def test_a_dataset_is_tested_by_row_numbers_and_a_result_of_unlearn_stands_for_its_model():
    torch = pytest.importorskip("torch")
    from vestige import Recipe, methods, unlearn

    dataset = torch.utils.data.TensorDataset(torch.tensor(X / 16).float(), torch.tensor(Y))
    factory, recipe = lambda: torch.nn.Linear(64, 10), Recipe(epochs=1, lr=0.5)

    def subset(rows):
        return torch.utils.data.Subset(dataset, rows)

    result = swap_test(
        lambda rows, y: methods.train(factory, subset(rows), recipe),
        lambda model, retain, forget: unlearn(
            model, "retrain", retain=subset(retain[0]), factory=factory, recipe=recipe
        ),
        (np.arange(len(Y)), Y),
        predict=lambda model, rows: model(torch.stack([dataset[row][0] for row in rows])),
        calibration=0.1,
    )
    assert (result.quality, result.verdict) == (1, "no-leak-found")
    assert result.test_accuracy > 0.5


def test_certified_removal_keeps_its_bound_where_a_noiseless_model_does_not():
    random = np.random.default_rng(0)
    y = random.integers(2, size=660)
    x = random.normal(size=(660, 600))
    x[:, 0] += 1.0 * (2 * y - 1)
    secrets = itertools.count()
    certified = CertifiedRemoval(epsilon=0.1, sigma=3, weight_decay=0.3)

    def train(x, y):
        return CertifiedRemoval(epsilon=0.1, sigma=3, weight_decay=0.3, seed=next(secrets)).train(x, y)

    def remove(model, retain, forget):
        removed = certified.unlearn(model, retain, forget)
        assert removed.retrainings == 0  # the Newton step is under test, not the fallback
        return removed

    noiseless = CertifiedRemoval(sigma=0, weight_decay=0.3).train
    assert swap_test(noiseless, nothing, (x, y), pairs=4, calibration=0.1).quality_interval.high < 0.9
    assert swap_test(train, remove, (x, y), pairs=4, calibration=0.1).quality >= 4 / (np.exp(0.1) + 1) - 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"unlearn": lambda model, retain, forget: None}, "unlearn returned .* is None"),
        ({"train": lambda x, y: object()}, "pass predict="),
        ({"predict": lambda model, x: np.full((len(x), 10), np.nan)}, "NaN"),
        ({"predict": lambda model, x: model.decision_function(x)[:5]}, "one row of class scores for each"),
        ({"data": X}, r"pair \(x, y\)"),
        ({"data": (X, Y[:-1])}, "one value for each of the 1797 rows"),
        ({"sensitivity": -np.ones(1797)}, "finite and at least 0"),
        ({"shadow_models": 3}, "even"),
        ({"pairs": 0}, "at least 1"),
        ({"pairs": 1.5}, "whole number"),
        ({"data": (iter(X), Y)}, "x must be an array"),
        ({"unlearn": "finetune"}, r"unlearn must be a function that takes \(model, retain, forget\)"),
        ({"unlearn": lambda model, forget: model}, "unlearn must be a function"),
        ({"train": RidgeClassifier()}, "train must be a function"),
        ({"predict": lambda x: x}, "predict must be a function"),
    ],
)
def test_bad_arguments_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        swap_test(**{"train": ridge, "unlearn": nothing, "data": (X, Y)} | changes)
