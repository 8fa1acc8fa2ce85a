"""The paper's picture of its transform, and its bounds on residual information, in nats. None decides."""

import math

import numpy as np
from scipy.special import entr

from vestige.audits.classes.attacks.published import forgotten_probability
from vestige.audits.classes.attacks.scoring import Scorer
from vestige.results.audit import Histogram, Rescaling, Theory
from vestige.stats.arrays import Floats, Mask
from vestige.stats.power import fit_yeo_johnson
from vestige.stats.thresholds import THRESHOLDS

_BINS = 40
_BEYOND_CHANCE = 25  # what χ² with 19 degrees of freedom exceeds its mean by, once in a thousand
_MOST_BINS = 10  # from each side
_ROWS_PER_BIN = 10


def rescaling(scorer: Scorer, rule: str) -> Rescaling | None:
    probability, lift = forgotten_probability(scorer.columns)
    transform = fit_yeo_johnson(np.sort(probability))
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


def mutual_information(scores: Floats, positive: Mask) -> float:
    """I(score; positive), from bins at both groups' quantiles, less the Miller–Madow bias."""
    groups = [np.sort(scores[positive]), np.sort(scores[~positive])]
    bins = int(np.clip(min(map(len, groups)) // _ROWS_PER_BIN, 2, _MOST_BINS))
    edges = np.unique([group[np.arange(bins) * len(group) // bins] for group in groups])
    counts = np.array([np.diff(np.r_[np.searchsorted(group, edges), len(group)]) for group in groups])

    def entropy(cells: Floats) -> float:
        return float(entr(cells / len(scores)).sum() + (np.count_nonzero(cells) - 1) / (2 * len(scores)))

    return max(0.0, entropy(counts.sum(axis=0)) + entropy(counts.sum(axis=1)) - entropy(counts))


def information_bound(classes: int, accuracy: float) -> float:
    """Theorem 1, reading its H as the binary entropy. A negative bound is given as 0."""
    error = 1 - accuracy
    each = error / (classes - 1)
    entropy = float(entr(each) + entr(1 - each))
    return max(0.0, (math.log(classes) - entropy - error * math.log(classes - 1)) / classes)


def recovery_bound(rows: int, information: float) -> float:
    """Theorem 3: the least probability that recovery beats guessing."""
    return -math.expm1(-2 * rows * information)
