"""What a model's outputs show of an input column that it was to forget. Rates are fractions."""

from typing import Literal

from vestige.results.base import Judged, Result
from vestige.stats.intervals import Estimate


class ColumnResult(Result, Judged):
    kind: Literal["column"] = "column"
    column: str | None
    """Its name, if one was given."""
    rows: int
    people: int | None
    """Where there are groups. People are then the unit of every interval."""
    tolerance: float
    """The excess that the interval must stay below for `no-leak-found`."""
    changed: float
    """The share of rows whose outputs change when the column is shuffled. 0 is best."""
    harm: Estimate
    """The share of rows whose score falls then, less the share where it rises. 0 is best."""
    cut: str
    """What the attacker tries to tell about the column, such as "above 41"."""
    advantage: Estimate
    """How much more often it says so where that is true than where it is not."""
    excess: Estimate | None
    """The same less its advantage on the references, as other columns give some of it away too."""
