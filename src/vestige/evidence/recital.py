"""`Recital`: whether a language model said each row's answer. It holds none of the text."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Ints, Mask

_PREFIX = "recital_"


@dataclass(frozen=True, eq=False)
class Recital:
    """Each array has one share a row, from 0 to 1. A row has several answers if it is a long conversation.

    Attributes:
        asked: 1 where the model was asked.
        said: Whether the answer came out, in any reply to any wording of the question.
        unanswered: Whether it did not, and a reply was refused, empty or cut. That shows nothing.
        chance: The share of other people for whom the same answer came out. 1 if it is given away.
        known: Whether the model said it, and its base knows it too.
        alone: Whether the replies are all there is, because the model gives no probabilities.
    """

    asked: Floats
    said: Floats
    unanswered: Floats
    chance: Floats
    known: Floats
    alone: bool = False

    def __getitem__(self, rows: Ints | Mask) -> "Recital":
        return Recital(**{name: getattr(self, name)[rows] for name in _SHARES}, alone=self.alone)

    def columns(self) -> dict[str, Floats]:
        return {_PREFIX + name: getattr(self, name) for name in _SHARES}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Floats | None], *, alone: bool) -> "Recital | None":
        """None if a file has none of them."""
        if not any(name in columns for name in COLUMNS):
            return None
        shares = {}
        for name in COLUMNS:
            values = columns.get(name)
            if values is None or values.ndim != 1 or not ((values >= 0) & (values <= 1)).all():
                raise InputError(f"needs a number from 0 to 1 in every row of {name!r}. Predict again.")
            shares[name.removeprefix(_PREFIX)] = values.astype(np.float64)
        return cls(**shares, alone=alone)


_SHARES = tuple(each.name for each in fields(Recital) if each.name != "alone")
COLUMNS = tuple(_PREFIX + name for name in _SHARES)
