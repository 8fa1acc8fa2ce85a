"""The paper's picture of its transform, and its theory. Neither decides a verdict."""

import math

import numpy as np

from vestige.audits.classes.attacks.paper import fitted_transform, forgotten_probability
from vestige.audits.classes.attacks.scoring import Scorer
from vestige.results.audit import Histogram, Rescaling, Theory
from vestige.stats.arrays import Floats, Mask
from vestige.stats.information import information_bound, mutual_information, recovery_bound
from vestige.stats.thresholds import THRESHOLDS

_BINS = 40
_BEYOND_CHANCE = 25  # what χ² with 19 degrees of freedom exceeds its mean by, once in a thousand


def rescaling(scorer: Scorer, rule: str) -> Rescaling | None:
    probability, lift = forgotten_probability(scorer.columns)
    transform = fitted_transform(probability)
    scores, largest = transform(probability), float(probability.max())
    if np.ptp(probability) <= 1e-9 * largest:
        return None
    threshold = THRESHOLDS[rule](np.sort(scores))
    last_below = float(probability.max(where=scores <= threshold, initial=0))
    centre, spread = scores.mean(), scores.std()
    with np.errstate(over="ignore", invalid="ignore"):
        lam = float(transform.lam * np.exp(lift))
    return Rescaling(
        lam=lam if math.isfinite(lam) else None,
        log10_largest=(math.log(largest) - lift) / math.log(10),
        before=_histogram(probability / largest, last_below / largest, scorer.forget_rows),
        after=_histogram((scores - centre) / spread, (threshold - centre) / spread, scorer.forget_rows),
    )


def _histogram(values: Floats, threshold: float, forget_rows: Mask | None) -> Histogram:
    counts, edges = np.histogram(values, _BINS)
    forgotten = None if forget_rows is None else np.histogram(values[forget_rows], edges)[0].tolist()
    return Histogram(
        edges=edges.tolist(), rows=counts.tolist(), forgotten_rows=forgotten, threshold=threshold
    )


def theory(scorer: Scorer, original_accuracy: float | None) -> Theory | None:
    """Theorem 1 wants the original's retain accuracy; without it, the model's own stands in."""
    rows, accuracy = scorer.forget_rows, scorer.before.retain_accuracy
    if rows is None or accuracy is None or not rows.any():
        return None
    information = mutual_information(scorer.columns.forgotten_total, rows)
    # Theorem 3's bound is near 1 even for the information that noise seems to hold.
    informative = 2 * len(rows) * information > _BEYOND_CHANCE
    return Theory(
        informative=informative,
        residual_information=information,
        information_bound=information_bound(len(scorer.is_forgotten), original_accuracy or accuracy),
        recovery_bound=recovery_bound(len(rows), information),
    )
