"""Measures of how much a model holds about one class. A new bias or temperature changes none of them.

Each compares the class's rows with the retained classes' rows, and comes with every row's contribution to its
sampling error, so that two models can be compared on the same rows. A class is given by its position in
`columns.forgotten`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from vestige.audits.classes.columns import Columns
from vestige.audits.classes.rows import ClassRows
from vestige.stats.arrays import Floats, row_blocks
from vestige.stats.roc import percentiles

_PLACEBO_TAIL = 0.005  # of an AUROC, beyond which its probit is mostly noise
# Where the features are fewer than the classes, any mean lies in the others' span, but only by large weights.
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Measure:
    """Models that are measured on the same rows err together, and their errors cancel row by row."""

    value: float
    own_errors: Floats
    """For each of the class's rows. With `other_errors`, their squares sum to the sampling variance."""
    other_errors: Floats
    """For each row that they are compared with."""
    noise: float = 0.0
    """How much the class's logit varies over the retained rows, where it has nothing to respond to."""
    placebo: Floats | None = None
    """The same measure with each retained class's rows in place of the class's own."""

    def plus(self, other: "Measure") -> "Measure":
        """The noise is this one's, and the placebo the other's."""
        errors = self.own_errors + other.own_errors, self.other_errors + other.other_errors
        return Measure(self.value + other.value, *errors, self.noise, other.placebo)


def response(columns: Columns, rows: ClassRows, position: int, usual_rise: float) -> Measure:
    """How far the class's logit rises on its own rows, as a fraction of `usual_rise`.

    It is about 1 for a class that was learnt and about 0 for one that was not. An untrained logit also drifts
    up wherever the model is unsure, so the rise is measured from the line that relates it to the model's
    confidence on the other rows.
    """
    own, others = rows.own(position), rows.others
    logit = columns.forgotten_logit(position)
    logit = (logit - logit[others].mean()) / usual_rise
    confidence = columns.confidence - columns.confidence[others].mean()
    known = confidence[others]
    per_confidence = known / (known @ known) if known.std() > 1e-9 else np.zeros_like(known)
    residuals = logit - (per_confidence @ logit[others]) * confidence
    rise = float(residuals[own].mean())
    leverage = 1 / len(known) + confidence[own].mean() * per_confidence
    errors = (residuals[own] - rise) / own.sum(), -residuals[others] * leverage
    return Measure(rise, *errors, noise=float(residuals[others].std()))


def retained_rise(columns: Columns, rows: ClassRows) -> float | None:
    """How far a retained class's logit stands above the other retained ones on its own rows.

    None where that could be zero, since a ratio to it would mean nothing.
    """
    others, retained = np.flatnonzero(rows.others), len(columns.working)
    if retained < 2 or len(rows.class_sizes) < 2:
        return None
    true = np.maximum(columns.outputs.log_probs[others, rows.labels[others]], columns.floor)
    rises = (true - columns.retained_mean[others]) * retained / (retained - 1)
    return float(rises.mean()) if rises.mean() > max(1e-9, 8 * rises.std() / np.sqrt(len(rises))) else None


def separation(columns: Columns, rows: ClassRows, position: int, *, own_column: bool) -> Measure:
    """Φ⁻¹(AUROC) of the score that best picks out the class, in either direction, with DeLong's errors.

    The scores are the retained columns' spread and entropy and, with `own_column`, the class's log-odds.
    A retrained model is unsure of a class that it never saw, so this is high for it too.
    """
    scores = [columns.confidence, columns.retained_entropy]
    if own_column:
        scores.insert(0, columns.log_odds[:, position])
    pairs = [(score[rows.own(position)], score[rows.others]) for score in scores]
    own, others = max(pairs, key=lambda pair: abs(percentiles(*pair).mean() - 0.5))
    above, below = percentiles(own, others), percentiles(others, own)
    # An AUROC of 1 counts as half a row short of it, which keeps its probit finite.
    area, tail = above.mean(), 0.5 / min(len(own), len(others))
    probit = float(ndtri(np.clip(area, tail, 1 - tail)))
    slope = np.copysign(np.sqrt(2 * np.pi) * np.exp(probit**2 / 2), probit)
    errors = slope * (above - area) / len(own), slope * (1 - below - area) / len(others)

    first = pairs[0][1]
    rest = np.maximum(1 - rows.class_sizes / len(first), 1e-9)
    areas = 0.5 + (rows.class_means(percentiles(first)) - 0.5) / rest
    return Measure(abs(probit), *errors, placebo=ndtri(areas.clip(_PLACEBO_TAIL, 1 - _PLACEBO_TAIL)))


def flatness(columns: Columns, original: Columns, rows: ClassRows, position: int) -> Measure | None:
    """How much flatter than the original's the retained logits are on the class's rows, as a logarithm."""
    spreads = columns.confidence, original.confidence
    if not all(spread[rows.others].mean() > 0 for spread in spreads):
        return None
    ours, theirs = (np.log(spread + 0.01 * spread[rows.others].mean()) for spread in spreads)
    own, others = (theirs - ours)[rows.own(position)], (theirs - ours)[rows.others]
    errors = (own - own.mean()) / len(own), (others.mean() - others) / len(others)
    return Measure(float(own.mean() - others.mean()), *errors)


def normalised_margin(columns: Columns, rows: ClassRows | None) -> float:
    """How far the best retained logit stands out, as a logarithm. A recipe sets it; temperature does not."""
    usable = (columns.confidence > 1e-9) & (columns.best_retained_log_prob > -np.inf)
    usable &= True if rows is None else rows.others
    margins = (columns.best_retained_log_prob - columns.retained_mean)[usable] / columns.confidence[usable]
    return float(np.log(np.median(margins))) if usable.any() else 0.0


def feature_means(features: Floats, rows: ClassRows) -> Floats:
    """(classes, width), by label."""
    labels, counts = rows.labels, np.bincount(rows.labels, minlength=rows.forgotten.max() + 1)
    shares = csr_array((1 / counts[labels], (labels, np.arange(len(labels)))), (len(counts), len(labels)))
    blocks = row_blocks(len(labels), features.shape[1] // 64)
    means: Floats = np.sum([shares[:, block] @ features[block] for block in blocks], axis=0)
    return means


def direction(features: Floats, means: Floats, rows: ClassRows, position: int) -> Measure | None:
    """How far the class's mean features lie from every blend of the retained classes', as a logarithm.

    Training gives a class a direction of its own. One that was never learnt lies among the others.
    The unit is the radius of all these means, so the features' scale does not count.
    """
    retained = np.unique(rows.labels[rows.others])
    classes = np.r_[retained, rows.forgotten[position]]
    centred = means[classes] - means[classes].mean(axis=0)
    gram = centred @ centred.T
    radius = np.trace(gram) / len(classes)  # squared, like the distance
    if len(retained) < 2 or radius <= 1e-12 * np.mean(means**2):
        return None
    # The weights that make the blend shortest, where the class's is 1 and all sum to 0.
    inverse = np.linalg.inv(gram + _RIDGE * radius * np.eye(len(classes)))[-1]
    inverse -= 1 / (_RIDGE * radius * len(classes))
    weights, distance = inverse / inverse[-1], 1 / inverse[-1]

    slopes = np.zeros_like(means)
    by_radius = (_RIDGE * (weights @ weights) / distance - 1 / radius) / len(classes)
    slopes[classes] = np.outer(weights, weights @ centred) / distance + by_radius * centred
    blocks = ((features[block], rows.labels[block]) for block in row_blocks(*features.shape))
    moved = [np.einsum("ij,ij->i", values - means[labels], slopes[labels]) for values, labels in blocks]
    errors = np.concatenate(moved) / np.bincount(rows.labels)[rows.labels]
    return Measure(float(np.log(distance / radius) / 2), errors[rows.own(position)], errors[rows.others])
