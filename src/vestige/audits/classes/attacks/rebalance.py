"""The default attack: give the forgotten classes back their share of the predictions."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.classes.attacks.mixture import fit_mixture
from vestige.audits.classes.attacks.ranking import Ranking, RankingAttack
from vestige.audits.classes.columns import Columns
from vestige.errors import InputError
from vestige.stats.arrays import Floats, Ints, logsumexp, row_blocks, spread_rows, standardised

# Beyond these limits there are too many covariances to estimate, and the log-odds rank alone.
# One covariance for all classes ranked worse than they do.
_MOST_CLASSES = 24
_FEWEST_ROWS_PER_CLASS = 30
_MOST_FITTED_ROWS = 5000
_UNEQUAL_COST = 0.1  # nats a row by which unequal retained shares must fit better to be believed
_LOG_ODDS_WEIGHT = 25.0  # of one deviation of the model's own log-odds, in nats of the mixture's
_CLEAR_GAP = 2.5  # how much sparser than both its sides a stretch of the ranking must be
_MOST_SPENT = 0.03  # of retain accuracy
_LARGEST_SHARE = 0.12  # from here on, further rows buy too little
_REACH = 6  # deviations below the flagged rows' median, past which no row of the class is expected
_SAMPLED_ROWS = 1000


@dataclass(frozen=True)
class Rebalance(RankingAttack):
    """Rank rows by the forgotten log-odds, refined by class clusters in the whole output vector.

    Attributes:
        share: The forgotten classes' total share of the rows. Without it, a clear gap in the
            ranking gives the share; failing that, all classes are taken to be equally common.
    """

    share: float | None = None

    def __post_init__(self) -> None:
        if self.share is not None and not 0 < self.share < 1:
            raise InputError(f"the share must be a fraction between 0 and 1, not {self.share}.")

    def rank(self, columns: Columns) -> Ranking:
        odds = columns.log_odds
        if (odds == odds[0]).all() or (columns.forgotten_log_probs == columns.forgotten_log_probs[0]).all():
            return Ranking(np.zeros(len(odds)), 0.0, columns.best_forgotten, columns.best_retained)
        share = self.share or expected_share(columns)
        ranking = at_share(columns, odds, share)
        if _can_cluster(columns):
            ranking = _refined(columns, ranking, share)
        return widened(columns, ranking, share)


def _refined(columns: Columns, ranking: Ranking, share: float) -> Ranking:
    # asinh stops a Gaussian's thin tails from overruling the model.
    clusters = 4 * np.arcsinh(_cluster_log_odds(columns, ranking, share) / 4)
    # Where both find the same rows, the model draws the finer boundary; where not, it was misled.
    weight = _LOG_ODDS_WEIGHT * _agreement(ranking, at_share(columns, clusters, share)) ** 2
    return at_share(columns, clusters + weight * standardised(columns.log_odds), share)


def at_share(columns: Columns, odds: Floats, share: float) -> Ranking:
    """Offset each forgotten class's `odds` until it wins an equal part of `share`."""
    rows, classes = odds.shape
    odds = np.clip(odds, -1e300, 1e300)
    places = min(rows - 1, max(1, round(share * rows / classes)))
    shifted = odds - [_level(column, places) for column in odds.T]
    for _ in range(5 if classes > 1 else 0):  # the classes compete for rows
        ordered = np.sort(shifted, axis=1)
        rivals = np.where(shifted == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
        shifted -= [_level(column, places) / 2 for column in (shifted - np.maximum(rivals, 0)).T]
    scores = shifted.max(axis=1)
    threshold = _level(scores, min(rows - 1, max(1, round(share * rows))))
    return Ranking(scores, threshold, columns.forgotten[shifted.argmax(axis=1)], columns.best_retained)


def expected_share(columns: Columns) -> float:
    """Where the ranking has a clear gap, the share above it; else that of equally common classes."""
    equal = equal_share(columns)
    scores = at_share(columns, columns.log_odds, equal).scores
    ranked = -np.sort(-scores[np.abs(scores) < 1e200])
    fewest, most = max(20, equal * len(scores) / 30), min(4 * equal * len(scores), 0.45 * len(ranked))
    if most <= fewest:
        return equal
    places = np.unique(np.geomspace(fewest, most, 400).astype(np.intp))
    reach = np.maximum(4, places // 16)

    def spacing(first: Ints, last: Ints) -> Floats:
        between: Floats = (ranked[first] - ranked[last]) / (last - first)
        return between

    sides = np.maximum(spacing(places // 4, 3 * places // 4), spacing(places + reach, 2 * places))
    depth = spacing(places - reach, places + reach) / np.maximum(sides, 1e-12)
    best = int(depth.argmax())
    if depth[best] < _CLEAR_GAP:
        return equal
    start = places[best] - reach[best]
    widest = np.argmin(np.diff(ranked[start : places[best] + reach[best] + 1]))
    return float((start + widest + 1) / len(scores))


def _level(values: Floats, above: int) -> float:
    """The value that `above` of the values exceed, ties aside. Never that of an exact zero."""
    level = float(np.partition(values, -above - 1)[-above - 1])
    return level if abs(level) < 1e200 else float(values.min(where=np.abs(values) < 1e200, initial=1e100)) - 1


def _can_cluster(columns: Columns) -> bool:
    rows, classes = columns.outputs.log_probs.shape
    return (
        3 <= classes <= _MOST_CLASSES
        and rows >= _FEWEST_ROWS_PER_CLASS * classes
        and bool(np.abs(columns.log_odds).max() < 1e6)
        and columns.floor > -1e6
        and len(columns.working) == len(columns.retained)
        and columns.outputs.precision.zeros <= 0.01 * rows * classes
    )


def _cluster_log_odds(columns: Columns, start: Ranking, share: float) -> Floats:
    forgotten, retained = columns.forgotten, columns.retained
    fitted = spread_rows(start.scores, _MOST_FITTED_ROWS)
    sample = columns.centred(fitted)
    centre = sample.mean(axis=0)
    # Centring took one dimension away, so the principal axes are one fewer than the classes.
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    projection = axes[:, 1:] / np.sqrt(variances.mean() + 1e-12)
    is_retained = np.isin(np.arange(len(centre)), retained)
    shares = np.where(is_retained, (1 - share) / len(retained), share / len(forgotten))
    points, first_guess = (sample - centre) @ projection, start.predictions[fitted]
    equal = fit_mixture(points, first_guess, shares, free=np.zeros_like(is_retained))
    unequal = fit_mixture(points, first_guess, shares, free=is_retained)
    mixture = unequal if unequal.fit > equal.fit + _UNEQUAL_COST else equal

    def log_odds(rows: slice) -> Floats:
        posterior = mixture((columns.centred(rows) - centre) @ projection)
        return posterior[:, forgotten] - logsumexp(posterior[:, retained])[:, None]

    return np.concatenate([log_odds(rows) for rows in row_blocks(len(start.scores), 4 * len(centre))])


def _agreement(first: Ranking, second: Ranking) -> float:
    ours, theirs = first.scores > first.threshold, second.scores > second.threshold
    return float(theirs[ours].mean()) if ours.any() else 0.0


def equal_share(columns: Columns) -> float:
    """The forgotten classes' share of the rows if all classes are equally common."""
    return len(columns.forgotten) / (len(columns.forgotten) + len(columns.working))


def widened(columns: Columns, ranking: Ranking, share: float) -> Ranking:
    """`ranking`, which is cut at `share`, with as many more rows as an estimate of their cost allows.

    At the share, recall equals precision. With a hundred classes it is then low, although each further point
    of retain accuracy would buy tens of points.
    """
    budget = _MOST_SPENT * (1 - max(share, equal_share(columns)) / _LARGEST_SHARE)
    scores = ranking.scores
    flagged = scores[scores > ranking.threshold]
    if budget <= 0 or not len(flagged):
        return ranking
    median, upper = np.quantile(flagged, [0.5, 0.84])
    lowest = min(max(median - _REACH * (upper - median), -1e200), ranking.threshold)
    rows = np.flatnonzero((scores > lowest) & (scores <= ranking.threshold))
    rows = rows[np.argsort(-scores[rows])]
    affordable = np.searchsorted(np.cumsum(_chance_right(columns, rows)), budget * len(scores))
    return replace(ranking, threshold=float(scores[rows[affordable]] if affordable < len(rows) else lowest))


def _chance_right(columns: Columns, rows: Ints) -> Floats:
    """The model's confidence on `rows`, with two guards against a model that is right but never sure."""
    sample = spread_rows(columns.best_retained_log_prob, _SAMPLED_ROWS)
    surest = np.quantile(np.exp(columns.best_retained_log_prob[sample]), 0.99)
    # In mere noise the gap below the best score is about twice the next. An accurate model's is wider.
    top_three = np.sort(np.maximum(columns.outputs.log_probs[sample][:, columns.working], -1e6))[:, -3:]
    second_gap, first_gap = np.median(np.diff(top_three), axis=0)
    least = max(0, 1 - 2 * second_gap / (first_gap + 1e-12))
    chance: Floats = np.clip(np.exp(columns.best_retained_log_prob[rows]) / (surest + 1e-300), least, 1)
    return chance
