"""When measured advantages accuse a model, and when they clear it."""

import math
from dataclasses import dataclass

from vestige.errors import InputError
from vestige.records.advantage import Advantage

TOLERANCE = 0.1
LEAST_ROWS = 20  # forget rows, and test rows: below this the normal approximation is not to be trusted
UNLIKE_SIZE = 0.2  # between sets that may differ anyway, only an advantage beyond this is a leak
_UNLIKE_REORDERING = 0.05
_ERRORS_OF_ROOM = 4.5  # an honest model's largest chance advantage, plus its interval


@dataclass(frozen=True)
class Evidence:
    """The attacks' advantages and, where there are two models, two comparisons that are no attacks.

    Attributes:
        side_by_side: Whether forgotten records' margins moved up or down as the others' did not.
        reordering: The change between the models in the margin's AUROC, forget against test records.
    """

    attacks: dict[str, Advantage]
    side_by_side: Advantage | None
    reordering: Advantage | None
    drawn_alike: bool

    @property
    def tests(self) -> int:
        return len(self.attacks) + (self.side_by_side is not None)

    @property
    def strongest(self) -> str:
        return max(self.attacks, key=lambda name: abs(self.attacks[name].value))

    @property
    def at_most(self) -> float:
        """No allowance for the number of attacks is needed: every one of them has to be small."""
        return max(advantage.at_most for advantage in self.attacks.values())

    @property
    def at_least(self) -> float:
        return max(advantage.at_least(self.tests) for advantage in self.attacks.values())

    @property
    def accuser(self) -> str | None:
        """The attack with the largest advantage among those that show a leak."""
        floor = 0.0 if self.drawn_alike else UNLIKE_SIZE
        # A warmer model moves easy and hard records by different amounts, but keeps their order.
        if floor and self.reordering and self.reordering.beyond_chance(self.tests) <= _UNLIKE_REORDERING:
            return None
        found = [name for name, found in self.attacks.items() if found.beyond_chance(self.tests) > floor]
        return max(found, key=lambda name: abs(self.attacks[name].value), default=None)

    @property
    def shifted(self) -> bool:
        """Whether forgotten records' margins moved, against the other model, as the others' did not."""
        return self.side_by_side is not None and self.side_by_side.beyond_chance(self.tests) > 0

    @property
    def is_leak(self) -> bool:
        return self.accuser is not None or (self.shifted and self.drawn_alike)

    @property
    def has_sign(self) -> bool:
        """Whether anything is beyond chance, be the sets alike or not."""
        return self.shifted or any(found.beyond_chance(self.tests) > 0 for found in self.attacks.values())

    def rows_needed(self, rows: int, tolerance: float) -> int:
        """About how many forget rows would clear an honest model whose outputs vary as these do."""
        error = max(advantage.error for advantage in self.attacks.values())
        needed = max(rows * (_ERRORS_OF_ROOM * error / tolerance) ** 2, 1.5 * rows, 2 * LEAST_ROWS)
        step = 10 ** (math.floor(math.log10(needed)) - 1)
        return int(math.ceil(needed / step) * step)


def check_tolerance(tolerance: float) -> None:
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance is an advantage, between 0 and 1, not {tolerance}.")
