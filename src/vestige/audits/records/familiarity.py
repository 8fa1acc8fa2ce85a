"""Whether a model knows some rows better than retrained models do.

A sub-class or a backdoor is learnt as a whole: a model that kept it knows unseen rows of it as well as the
rows that it was trained on, so no test of membership finds it. Retrained models are the only control.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from vestige.audits.judge import Blocker, Effect, Finding, judge
from vestige.audits.records.limits import FALSE_ALARM_RATE, LEAST_UNITS
from vestige.audits.records.scores import ClassifierScores
from vestige.stats.arrays import Mask
from vestige.stats.intervals import seed_variance
from vestige.stats.roc import auroc

# Of familiarity between retrainings, on very many rows. It weighs as much as six references.
_SEED_DEVIATION, _ASSUMED_RUNS = 0.15, 6


@dataclass(frozen=True)
class Familiarity:
    """One measure of some rows, as a probit, in the model and in its references.

    Attributes:
        request: Whose rows they are.
        unseen: Whether they are only like the forgotten rows, and were never trained on.
        by: "rank" is the AUROC of their margins against ordinary rows', which no rescaling changes.
        unsteadiness: The share of ordinary rows that only one of the model and a reference gets right.
    """

    request: str
    unseen: bool
    by: Literal["rank", "accuracy"]
    rows: int
    ours: float
    references: tuple[float, ...]
    unsteadiness: float

    @property
    def excess(self) -> float:
        return self.ours - fmean(self.references)


def measure(
    request: str, unseen: bool, models: Sequence[ClassifierScores], own: Mask, ordinary: Mask
) -> Iterator[Familiarity]:
    """`models` are the one that is judged, then its references."""

    def found(by: Literal["rank", "accuracy"], shares: list[float], rows: int) -> Familiarity:
        ours, *references = ndtri(np.clip(shares, 0.5 / rows, 1 - 0.5 / rows)).tolist()
        return Familiarity(request, unseen, by, rows, ours, tuple(references), unsteadiness)

    hits = np.array([model.correct[ordinary] for model in models])
    unsteadiness = float(np.mean(hits[0] != hits[1:])) if ordinary.any() else 0.0

    either, rows = own | ordinary, int(min(own.sum(), ordinary.sum()))
    if rows:
        yield found("rank", [auroc(model.main[either], own[either]) for model in models], rows)
    # Rows that retraining gets wrong can turn right and still rank below every ordinary row.
    if own.any() and fmean((right := [float(model.correct[own].mean()) for model in models])[1:]) < 0.5:
        yield found("accuracy", right, int(own.sum()))


def decide(found: Sequence[Familiarity]) -> Finding | None:
    """None where nothing stands out. That alone clears no model."""
    tested = [each for each in found if each.rows >= LEAST_UNITS]
    effects = [_effect(each, FALSE_ALARM_RATE / 2 / len(tested)) for each in tested]
    blockers = [Blocker("too-unfamiliar", effect.facts) for effect in effects if effect.high < 0]
    return judge(effects, blockers) if blockers or any(effect.leaks for effect in effects) else None


def _effect(found: Familiarity, level: float) -> Effect:
    """All models are measured on the same rows, so one more retraining differs only as the others do."""
    # Weak models differ more from seed to seed, on any rows.
    assumed = math.sqrt(_SEED_DEVIATION**2 + found.unsteadiness**2 + 1 / found.rows)
    deviation = math.sqrt(seed_variance(found.references, assumed, _ASSUMED_RUNS))
    reach = deviation * float(stdtrit(_ASSUMED_RUNS + len(found.references) - 1, 1 - level))
    ours, theirs = ndtr([found.ours, fmean(found.references)]).tolist()
    facts = {**asdict(found), "ours": ours, "references": theirs}
    return Effect.against_chance("still-familiar", found.excess, reach, **facts)
