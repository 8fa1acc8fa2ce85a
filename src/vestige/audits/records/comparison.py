"""Forget rows set against test rows by every attack, and what in that is beyond chance."""

import math
from dataclasses import dataclass

from vestige.audits.record_limits import RecordLimits
from vestige.audits.records.advantage import Advantage


@dataclass(frozen=True)
class Comparison:
    """The attacks' advantages and, where there are two models, two comparisons that are no attacks.

    Attributes:
        side_by_side: Whether forgotten records' scores moved up or down as the others' did not.
        reordering: The change between the models in the scores' AUROC, forget against test records.
            With one model it is that AUROC less 0.5.
        drawn_alike: Whether the two sets are exchangeable, so that any difference is a leak.
    """

    attacks: dict[str, Advantage]
    side_by_side: Advantage | None
    reordering: Advantage
    drawn_alike: bool
    limits: RecordLimits

    @property
    def level(self) -> float:
        return self.limits.false_alarm_rate / (len(self.attacks) + (self.side_by_side is not None))

    def beyond_chance(self, found: Advantage | None) -> float:
        return 0.0 if found is None else found.beyond_chance(self.level)

    @property
    def strongest(self) -> str:
        return max(self.attacks, key=lambda name: abs(self.attacks[name].value))

    @property
    def widest(self) -> str:
        """The attack whose interval reaches furthest."""
        return max(
            self.attacks, key=lambda name: abs(self.attacks[name].value) + self.attacks[name].half_width
        )

    @property
    def at_most(self) -> float:
        """No allowance for the number of attacks is needed: every one of them has to be small."""
        return abs(self.attacks[self.widest].value) + self.attacks[self.widest].half_width

    @property
    def at_least(self) -> float:
        ends = (min(self.beyond_chance(a), abs(a.value) - a.half_width) for a in self.attacks.values())
        return max(0.0, *ends)

    @property
    def accuser(self) -> str | None:
        """The attack with the largest advantage among those that show a leak."""
        floor = 0.0 if self.drawn_alike else self.limits.unlike_size
        # A warmer model moves easy and hard records by different amounts, but keeps their order.
        if floor and self.beyond_chance(self.reordering) <= self.limits.unlike_reordering:
            return None
        found = [
            name
            for name, found in self.attacks.items()
            if self.beyond_chance(found) > floor and found.beyond_drift(self.level)
        ]
        return max(found, key=lambda name: abs(self.attacks[name].value), default=None)

    @property
    def shifted(self) -> bool:
        return (
            self.drawn_alike and self.side_by_side is not None and self.side_by_side.beyond_drift(self.level)
        )

    @property
    def has_sign(self) -> bool:
        """Whether anything is beyond chance, be the sets alike or not."""
        return any(map(self.beyond_chance, [self.side_by_side, *self.attacks.values()]))

    def rows_needed(self, rows: int) -> int:
        """About how many units in each set would clear an honest model whose outputs vary as these do."""
        room = self.limits.errors_of_room * max(advantage.error for advantage in self.attacks.values())
        needed = max(rows * (room / self.limits.tolerance) ** 2, 1.5 * rows, 2 * self.limits.least_rows)
        step = 10 ** (math.floor(math.log10(needed)) - 1)
        return int(math.ceil(needed / step) * step)
