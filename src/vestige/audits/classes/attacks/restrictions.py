"""What would stop the attack: a replay on the outputs as an API could restrict them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from vestige.audits.classes.attacks.rebalance import Rebalance, at_share, widened
from vestige.audits.classes.attacks.scoring import Scorer
from vestige.audits.classes.columns import Columns
from vestige.evidence.precision import Precision
from vestige.results.audit import Restriction
from vestige.stats.arrays import Floats, Ints, Mask, spread_rows

_MOST_CELLS = 2_000_000
_MOST_ROWS = 20_000


def replay(scorer: Scorer, share: float) -> list[Restriction]:
    """Attack each restricted copy. A large file is sampled, and the intervals are those of the sample."""
    forget_rows, columns = scorer.forget_rows, scorer.columns
    if scorer.labels is None or forget_rows is None or not forget_rows.any() or forget_rows.all():
        return []
    rows, share = _sample(columns, forget_rows, share)
    sample, labels = columns.outputs.take(rows), scorer.labels[rows]
    restrictions: dict[str, Callable[[Floats], Floats]] = {
        "rounded to 4 decimals": partial(_rounded, decimals=4),
        "rounded to 2 decimals": partial(_rounded, decimals=2),
        **{f"top {k} only": partial(_top, k=k) for k in (5, 2) if k < len(sample.classes)},
        "forgotten columns dropped": partial(_dropped, forgotten=columns.forgotten),
        "label only": partial(_top, k=1),
    }
    found = []
    for name, restrict in restrictions.items():
        log_probs = restrict(sample.log_probs)
        precision = Precision(zeros=int(np.isneginf(log_probs).sum()))
        restricted = replace(sample, log_probs=log_probs, log_normaliser=None, precision=precision)
        found.append(_best_attack(name, Scorer(Columns(restricted, columns.forgotten), labels), share))
    return found


def _sample(columns: Columns, forget_rows: Mask, share: float) -> tuple[Ints, float]:
    """Rows that keep enough of the forgotten classes, and what `share` becomes among them."""
    most = min(_MOST_ROWS, max(1000, _MOST_CELLS // len(columns.outputs.classes)))
    if len(forget_rows) <= most:
        return np.arange(len(forget_rows)), share
    own, others = np.flatnonzero(forget_rows), np.flatnonzero(~forget_rows)
    wanted = max(most // 10, round(most * len(own) / len(forget_rows)))
    key = columns.retained_entropy
    kept_own, kept_others = spread_rows(key[own], wanted), spread_rows(key[others], max(1, most - wanted))
    odds = share / (1 - share) * (len(kept_own) / len(own)) / (len(kept_others) / len(others))
    return np.r_[own[kept_own], others[kept_others]], odds / (1 + odds)


def _best_attack(name: str, scorer: Scorer, share: float) -> Restriction:
    columns = scorer.columns
    doubt = columns.retained_entropy
    tried: dict[Literal["forgotten columns", "uncertainty", "nothing"], Ints] = {
        "nothing": columns.outputs.predictions,
        "forgotten columns": Rebalance(share).rank(columns).predictions,
    }
    if np.ptp(doubt) > 0:
        by_doubt = widened(columns, at_share(columns, doubt[:, None], share), share)
        tried["uncertainty"] = replace(by_doubt, forgotten=columns.best_forgotten).predictions
    scored = {by: scorer.accuracies(predictions) for by, predictions in tried.items()}
    by = max(scored, key=lambda by: scored[by].forget_accuracy or 0)
    return Restriction(name=name, by=by, **dict(scored[by]))


def _rounded(log_probs: Floats, decimals: int) -> Floats:
    with np.errstate(divide="ignore"):
        rounded: Floats = np.log(np.exp(log_probs).round(decimals))
    # An API still names its best class where every probability rounds to zero.
    return np.where(np.isneginf(rounded).all(axis=1, keepdims=True), _top(log_probs, 1), rounded)


def _top(log_probs: Floats, k: int) -> Floats:
    least = np.partition(log_probs, -k, axis=1)[:, -k, None]
    return np.where(log_probs >= least, log_probs if k > 1 else 0.0, -np.inf)


def _dropped(log_probs: Floats, forgotten: Ints) -> Floats:
    dropped = log_probs.copy()
    dropped[:, forgotten] = -np.inf
    return dropped
