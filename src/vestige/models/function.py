"""Any function from a batch of rows to their scores."""

from collections.abc import Callable

from vestige.data.rows import Inputs, Rows, Schema
from vestige.models.options import ModelOptions
from vestige.models.scoring import Scorer
from vestige.tables.columns import Table


class Function(Scorer):
    schema = Schema(typed=True)  # so that a data frame stays one

    def __init__(self, function: Callable[[Inputs], object], options: ModelOptions) -> None:
        super().__init__("function", options)
        self._function = function

    def inputs(self, rows: Rows) -> Inputs:
        if not isinstance(rows.x, Table):
            return rows.x
        from vestige.data.tables import numbers_of  # imports Polars

        return numbers_of(rows.x, gaps=False)

    def run(self, batch: Inputs, *, features: bool) -> object:
        return self._function(batch)
