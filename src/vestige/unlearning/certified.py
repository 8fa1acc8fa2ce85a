"""Certified removal from a linear model: Guo, Goldstein, Hannun and van der Maaten (ICML 2020).

Training minimises Σ log(1 + exp(−y·wᵀx)) + (λn/2)‖w‖² + bᵀw on rows scaled to unit length, with a secret
b ~ N(0, σ²I) and one model for each class against the rest. Removal is one Newton step. It leaves a gradient
of at most β, which b hides as long as β ≤ σε / √(2·ln(1.5/δ)); beyond that the model is retrained.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from vestige.errors import InputError
from vestige.stats.arrays import Floats
from vestige.tables.names import Array
from vestige.training.settings import Amount, Chance, Checked, Positive

Pair = tuple[ArrayLike, ArrayLike]  # inputs and labels


@dataclass(frozen=True, eq=False)
class CertifiedModel:
    """A linear classifier with scikit-learn's methods for predicting. It holds no copy of the secret b.

    Attributes:
        weights: (models, features): one model for two classes, else one a class.
        rows: How many training rows the model still depends on.
        residual: β, a bound on the norm of the loss's gradient, summed over the models.
        retrainings: How often a removal went over the budget, so that the model was trained anew.
    """

    classes_: Array
    weights: Floats
    rows: int
    residual: float
    retrainings: int = 0

    def predict_log_proba(self, x: ArrayLike) -> Floats:
        scores = _unit_rows(x, self.weights.shape[1]) @ self.weights.T
        each = log_expit(np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores)
        normalised: Floats = each - np.logaddexp.reduce(each, axis=1, keepdims=True)
        return normalised

    def predict_proba(self, x: ArrayLike) -> Floats:
        probabilities: Floats = softmax(self.predict_log_proba(x), axis=1)
        return probabilities

    def predict(self, x: ArrayLike) -> Array:
        predictions: Array = self.classes_[self.predict_log_proba(x).argmax(axis=1)]
        return predictions


@dataclass(frozen=True, kw_only=True)
class CertifiedRemoval(Checked):
    """Logistic regression whose removals are (ε, δ)-certified. Give `train` and `unlearn` to `swap_test`.

    `sigma` is the deviation of b and `weight_decay` is λ; raising either allows more removals and costs
    accuracy. A `seed` fixes b, and so voids the guarantee against anyone who knows it. It never
    covers features that were learnt from the removed rows.
    """

    epsilon: Positive = 1.0
    delta: Chance = 1e-4
    sigma: Amount = 10.0
    weight_decay: Positive = 1e-3
    seed: int | None = None

    @property
    def budget(self) -> float:
        """The largest β that is still certified."""
        return self.sigma * self.epsilon / math.sqrt(2 * math.log(1.5 / self.delta))

    def train(self, x: ArrayLike, y: ArrayLike) -> CertifiedModel:
        classes = np.unique(np.asarray(y))
        if len(classes) < 2:
            raise InputError("certified removal needs training rows of at least two classes.")
        return self._fit(*_encoded((x, y), classes), classes, retrainings=0)

    def unlearn(self, model: CertifiedModel, retain: Pair, forget: Pair) -> CertifiedModel:
        """A new model without the forget rows. `retain` must be all its other training rows."""
        x, signs = _encoded(retain, model.classes_, model.weights.shape[1])
        gone, gone_signs = _encoded(forget, model.classes_, model.weights.shape[1])
        if len(x) + len(gone) != model.rows:
            raise InputError(
                f"the model holds {model.rows} rows, but there are {len(x)} to retain and {len(gone)} to "
                "forget. The certificate needs exactly its training rows."
            )
        spectral_norm = float(np.linalg.norm(x, 2))
        weights, residual = model.weights.copy(), model.residual
        for w, y in zip(weights, gone_signs, strict=True):
            pull = len(gone) * self.weight_decay * w - gone.T @ (y * expit(-y * (gone @ w)))
            p = expit(x @ w)
            hessian = (x.T * (p * (1 - p))) @ x + self.weight_decay * len(x) * np.eye(len(w))
            step = np.linalg.solve(hessian, pull)
            w += step
            residual += spectral_norm * float(np.linalg.norm(step) * np.linalg.norm(x @ step)) / 4
        if residual > self.budget:
            return self._fit(x, signs, model.classes_, model.retrainings + 1)
        return replace(model, weights=weights, rows=len(x), residual=residual)

    def _fit(self, x: Floats, signs: Floats, classes: Array, retrainings: int) -> CertifiedModel:
        # A retrained model needs a new secret.
        rng = np.random.default_rng(None if self.seed is None else [self.seed, retrainings])
        noise = rng.normal(0, self.sigma, (len(signs), x.shape[1]))
        fits = [
            minimize(
                _loss_and_gradient,
                np.zeros(x.shape[1]),
                (x, y, b, self.weight_decay * len(x)),
                method="L-BFGS-B",
                jac=True,
                options={"ftol": 0, "gtol": 1e-10},
            )
            for y, b in zip(signs, noise, strict=True)
        ]
        residual = sum(float(np.linalg.norm(fit.jac)) for fit in fits)
        weights = np.stack([fit.x for fit in fits])
        return CertifiedModel(classes, weights, len(x), residual, retrainings)


def _loss_and_gradient(w: Floats, x: Floats, y: Floats, b: Floats, ridge: float) -> tuple[float, Floats]:
    margins = y * (x @ w)
    loss = -log_expit(margins).sum() + ridge / 2 * (w @ w) + b @ w
    return float(loss), ridge * w + b - x.T @ (y * expit(-margins))


def _unit_rows(x: ArrayLike, features: int | None) -> Floats:
    rows = np.asarray(x, np.float64)
    if rows.ndim < 2 or rows.size == 0 or not np.isfinite(rows).all():
        raise InputError(
            f"certified removal needs rows of finite numbers; got an array of shape {rows.shape}."
        )
    rows = rows.reshape(len(rows), -1)
    if features not in (None, rows.shape[1]):
        raise InputError(f"the model has {features} features, but these rows have {rows.shape[1]}.")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def _encoded(data: Pair, classes: Array, features: int | None = None) -> tuple[Floats, Floats]:
    """Rows of unit length, and each model's labels as ±1."""
    x, labels = _unit_rows(data[0], features), np.asarray(data[1])
    if labels.shape != (len(x),) or not np.isin(labels, classes).all():
        raise InputError(f"the {len(x)} rows need one label each, from the classes {classes.tolist()}.")
    positives = classes[1:] if len(classes) == 2 else classes
    return x, np.where(labels == positives[:, None], 1.0, -1.0)
