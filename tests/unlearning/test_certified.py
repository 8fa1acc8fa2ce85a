import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from vestige import InputError
from vestige.unlearning.certified import CertifiedRemoval


def blobs(classes, rows=300):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return rng.normal(size=(classes, 8))[y] + rng.normal(size=(rows, 8)), y


def gradient_norm(model, x, y, weight_decay):
    """Summed over the models, a row at a time. The secret is that of seed 0, and new for each retraining."""
    noise = np.random.default_rng([0, model.retrainings]).normal(0, 10, model.weights.shape)
    total = 0
    for w, b, positive in zip(model.weights, noise, model.classes_[-len(model.weights) :], strict=True):
        gradient = weight_decay * len(x) * w + b
        for row, label in zip(normalize(x), y, strict=True):
            gradient = gradient + (1 / (1 + np.exp(-w @ row)) - (label == positive)) * row
        total += np.linalg.norm(gradient)
    return total


def test_the_budget():
    assert CertifiedRemoval(epsilon=1, delta=1e-4, sigma=10).budget == pytest.approx(2.280, abs=1e-3)


def test_without_noise_it_is_logistic_regression():
    x, y = blobs(2)
    names = np.array(["no", "yes"])[y]
    model = CertifiedRemoval(sigma=0, weight_decay=0.01).train(x, names)
    reference = LogisticRegression(C=1 / 3, fit_intercept=False, tol=1e-10).fit(normalize(x), names)
    np.testing.assert_allclose(model.predict_proba(x), reference.predict_proba(normalize(x)), atol=1e-6)
    np.testing.assert_array_equal(model.predict(x), reference.predict(normalize(x)))


@pytest.mark.parametrize("classes", [2, 4])
def test_the_residual_bounds_the_gradient_over_several_removals(classes):
    x, y = blobs(classes)
    method = CertifiedRemoval(weight_decay=0.05, seed=0)
    model = original = method.train(x, y)
    kept = original.weights.copy()
    for start in (0, 3, 6):
        retain, forget = (x[start + 3 :], y[start + 3 :]), (x[start : start + 3], y[start : start + 3])
        before, model = model, method.unlearn(model, retain, forget)
        assert model.retrainings == 0
        assert gradient_norm(model, *retain, 0.05) <= model.residual <= method.budget
        assert gradient_norm(model, *retain, 0.05) < gradient_norm(before, *retain, 0.05) / 20
    np.testing.assert_allclose(model.weights, method.train(*retain).weights, atol=1e-3)
    np.testing.assert_array_equal(original.weights, kept)


def test_over_the_budget_it_retrains_with_a_new_secret():
    x, y = blobs(3)
    method = CertifiedRemoval(epsilon=0.01, seed=0)
    original = method.train(x, y)
    model = method.unlearn(original, (x[100:], y[100:]), (x[:100], y[:100]))
    assert (model.retrainings, model.rows) == (1, 200)
    assert gradient_norm(model, x[100:], y[100:], method.weight_decay) < 1e-4


def test_without_a_seed_each_model_has_its_own_secret():
    first, second = (CertifiedRemoval().train(*blobs(2)).weights for _ in range(2))
    assert abs(first - second).max() > 1


def test_the_model_does_not_carry_its_secret():
    secret = np.random.default_rng([0, 0]).normal(0, 10, 8)
    assert secret.tobytes() not in pickle.dumps(CertifiedRemoval(seed=0).train(*blobs(2)))


def test_refusals():
    x, y = blobs(2)
    method = CertifiedRemoval()
    model = method.train(x, y)
    with pytest.raises(InputError, match="exactly its training rows"):
        method.unlearn(model, (x[10:], y[10:]), (x[:5], y[:5]))
    with pytest.raises(InputError, match="from the classes"):
        method.unlearn(model, (x[5:], y[5:]), (x[:5], y[:5] + 7))
    with pytest.raises(InputError, match="has 8 features"):
        model.predict(x[:, :3])
    with pytest.raises(InputError, match="delta cannot be 1"):
        CertifiedRemoval(delta=1)
