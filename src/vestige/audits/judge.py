"""The one judge. Every audit measures effects, names what would keep it from clearing, and asks here.

Nothing here holds a sentence: `report.rulings` puts a finding into words, by its code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vestige.results.base import Basis, Verdict

Facts = Mapping[str, Any]
"""The names and figures that a code's sentences quote."""


@dataclass(frozen=True)
class Blocker:
    """A reason why finding nothing would mean nothing. It never hides a leak."""

    code: str
    facts: Facts = field(default_factory=dict)
    rows_needed: int | None = None


@dataclass(frozen=True)
class Effect:
    """How much of the forgotten data one measure still shows. Retraining is 0, and more is worse."""

    code: str
    """The finding's code, if this effect is the leak."""
    size: float
    low: float
    high: float
    """The interval's ends. They allow for the number of effects that were tried."""
    leak_above: float | None
    """An interval wholly above this is a leak. None for an effect that cannot accuse."""
    clear_below: float | None
    """To clear the model, the interval must lie below this. None for an effect that only accuses."""
    facts: Facts = field(default_factory=dict)
    unsettled: Blocker = field(default_factory=lambda: Blocker("borderline"))
    """What is found if the interval reaches `clear_below`."""
    basis: Basis = "statistics"

    @classmethod
    def in_plain_sight(cls, code: str, **facts: object) -> "Effect":
        """A leak that needs no statistics: the whole trace remains."""
        return cls(code, 1.0, 1.0, 1.0, leak_above=0.0, clear_below=None, facts=facts, basis="plain-sight")

    @classmethod
    def against_chance(cls, code: str, size: float, reach: float, **facts: object) -> "Effect":
        """A leak if `size` exceeds `reach`, the most that chance gives it. It clears nobody."""
        return cls(code, size, size - reach, size + reach, leak_above=0.0, clear_below=None, facts=facts)

    @property
    def leaks(self) -> bool:
        return self.leak_above is not None and self.low > self.leak_above

    @property
    def strength(self) -> float:
        """How far the size is above `leak_above`, in lengths of the interval's lower arm."""
        if self.leak_above is None:
            return float("-inf")
        return (self.size - self.leak_above) / max(self.size - self.low, 1e-12)

    @property
    def overshoot(self) -> float:
        """The interval's top as a multiple of `clear_below`."""
        return float("-inf") if self.clear_below is None else self.high / self.clear_below


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    code: str
    """What decided. It is in the JSON, so a released code keeps its meaning."""
    facts: Facts = field(default_factory=dict)
    rows_needed: int | None = None
    effect: Effect | None = None
    """The effect that decided, or came nearest to keeping the model from being cleared."""

    @property
    def basis(self) -> Basis | None:
        """None where a blocker decided."""
        return self.effect.basis if self.effect else None


def judge(
    effects: Sequence[Effect], blockers: Sequence[Blocker], cleared: str = "like-retraining"
) -> Finding:
    """A leak if any effect shows one; else the first blocker; else cleared if every interval is low enough.

    Args:
        effects: Without a blocker, at least one must have a `clear_below`.
        cleared: The code of a model that passes.
    """
    if leaks := [effect for effect in effects if effect.leaks]:
        plain = [effect for effect in leaks if effect.basis != "statistics"]
        worst = plain[0] if plain else max(leaks, key=lambda effect: effect.strength)
        return Finding("leak", worst.code, worst.facts, effect=worst)
    if blockers:
        return Finding("inconclusive", blockers[0].code, blockers[0].facts, blockers[0].rows_needed)
    bounded = [effect for effect in effects if effect.clear_below is not None]
    if not bounded:
        raise ValueError("nothing was measured that could clear the model, and no blocker says why")
    widest = max(bounded, key=lambda effect: effect.overshoot)
    if widest.overshoot >= 1:
        why = widest.unsettled
        return Finding("inconclusive", why.code, {**widest.facts, **why.facts}, why.rows_needed, widest)
    return Finding("no-leak-found", cleared, widest.facts, effect=widest)
