"""Lowering a cut past the forgotten classes' share, where they are a few among many.

At the share, recall equals precision. With a hundred classes it is then low, although each further
point of retain accuracy would buy tens of points.
"""

from dataclasses import replace

import numpy as np

from vestige.audits.classes.attacks.ranking import Ranking
from vestige.audits.classes.columns import Columns
from vestige.stats.arrays import Floats, Ints, spread_rows

_MOST_SPENT = 0.03  # of retain accuracy
_LARGEST_SHARE = 0.12  # from here on, further rows buy too little
_REACH = 6  # deviations below the flagged rows' median, past which no row of the class is expected
_SAMPLED_ROWS = 1000


def equal_share(columns: Columns) -> float:
    """The forgotten classes' share of the rows if all classes are equally common."""
    return len(columns.forgotten) / (len(columns.forgotten) + len(columns.working))


def widened(columns: Columns, ranking: Ranking, share: float) -> Ranking:
    """`ranking`, which is cut at `share`, with as many more rows as an estimate of their cost allows."""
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
