"""Figures that help to read an audit but never decide it: its pictures, and the paper's theory."""

import math
from collections.abc import Sequence

import numpy as np

from vestige.audits.classes.attacks.paper import fitted_transform, forgotten_probability
from vestige.audits.classes.model import Model
from vestige.audits.classes.scoring import Scorer
from vestige.results.audit import Change, Fingerprint, Histogram, Rescaling, Theory
from vestige.stats.arrays import Floats, Mask
from vestige.stats.information import information_bound, mutual_information, recovery_bound
from vestige.stats.thresholds import THRESHOLDS

_BINS = 40
_BEYOND_CHANCE = 25  # what χ² with 19 degrees of freedom exceeds its mean by, once in a thousand
_TENTHS = 10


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


def fingerprint(model: Model, references: Sequence[Model], position: int) -> Fingerprint | None:
    def tenths(each: Model) -> list[float]:
        ranks = each.inheritance.ranks(position) if each.inheritance else None
        if ranks is None:
            return []
        return [float(part.mean()) for part in np.array_split(ranks[0][np.argsort(ranks[1])], _TENTHS)]

    if not (ours := tenths(model)):
        return None
    return Fingerprint(
        name=model.names[position], model=ours, references=[*filter(None, map(tenths, references))]
    )


def change(model: Model) -> Change | None:
    if model.original is None:
        return None
    alike = None if model.feature_change is None else 1 - model.feature_change**2
    return Change(outputs=model.output_change, feature_cka=alike)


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
