"""What models of tables share: columns with their own types, categories, and comparing two fits."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Self

import numpy as np

from vestige.data.rows import Inputs, Rows, Schema, factorize, take
from vestige.data.tables import column_numbers
from vestige.errors import InputError
from vestige.models.model import Selection, Trainable, are_equal
from vestige.models.naming import Naming, name_outputs
from vestige.models.options import SCALING, SCORING, ModelOptions
from vestige.models.preprocessing import Prepared
from vestige.models.scoring import Scorer
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.messages import blaming, some
from vestige.tables.names import MISSING, Array, as_text, whole_number
from vestige.tables.objects import object_table

Categories = Sequence[object]
_COMPARED_ROWS = 2000


class TableModel(Scorer, Trainable):
    takes = SCORING | SCALING | {"recipe"}
    batch_size = 4096

    def __init__(
        self, description: str, options: ModelOptions, features: Sequence[object], *, regression: bool
    ) -> None:
        super().__init__(description, options)
        # LightGBM makes up names for the columns of an array.
        names = () if all(str(name).startswith("Column_") for name in features) else tuple(map(str, features))
        self.schema = Schema(features=names, typed=True, regression=regression)

    def prepared(self, x: Inputs, positions: Ints) -> Prepared:
        """A sparse matrix stays one, since XGBoost takes what it lacks for missing and not for zero."""
        if hasattr(x, "toarray") and not self.preprocessing.scales:
            return Prepared(take(x, positions))
        return super().prepared(x, positions)

    @abstractmethod
    def typed(self, x: Inputs) -> Inputs:
        """A file's columns, a frame or an array, as the library takes them."""

    def inputs(self, rows: Rows) -> Inputs:
        with blaming(rows.source):
            return self.typed(rows.x)

    def naming(self, rows: Rows) -> Naming:
        return name_outputs(self.width, self.classes, rows, self.options)

    @property
    @abstractmethod
    def width(self) -> int:
        """How many scores a classifier gives each row."""

    def scaled(self, x: Inputs) -> Inputs:
        return self.preprocessing(x, None).batch

    def targets(self, retain: Selection) -> Array:
        """The numbers to predict, or the output of each row's class."""
        rows, chosen = retain.rows, retain.chosen
        if rows.targets is None:
            return self.naming(rows).outputs_for(rows, chosen)[chosen]
        return rows.targets[chosen, 0] if rows.targets.shape[1] == 1 else rows.targets[chosen]

    def equals(self, other: Self, trial: Selection) -> bool:
        """The outputs are compared too, for what the state leaves out."""
        x = (sample := trial.sample(_COMPARED_ROWS)).x
        scores = (each.scored(each.typed(x), np.arange(len(sample))).scores for each in (self, other))
        return super().equals(other, trial) and are_equal(*scores)

    @contextmanager
    def fitting(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each library has its own types, and a pipeline runs the user's code
            raise InputError(
                f"the {self.description} could not be trained: {type(error).__name__}: {error}"
            ) from error


def as_table(x: Inputs) -> Table | None:
    """The columns of a file or a frame. None for an array."""
    if isinstance(x, Table) or not hasattr(x, "columns"):
        return x if isinstance(x, Table) else None
    with blaming("data"):
        table = object_table(x, Hints())
    return replace(table, columns=table.columns[-len(x.columns) :])  # without pandas' index


def categories_of(column: Column, known: Categories) -> tuple[list[object], Ints]:
    """The column's distinct values, with None for a gap, and which of them each row has.

    A cell that spells a category which the model knows is that category, whatever else it looks like.
    """
    spelt = {as_text(value): value for value in known}
    are_numbers = bool(known) and all(isinstance(value, int | float | np.number) for value in known)

    def value_of(text: str) -> object:
        number = whole_number(text) if are_numbers else None
        if (key := text if number is None else str(number)) in spelt:
            return spelt[key]
        if text.lower() in MISSING:
            return None
        return text if number is None else number

    texts, codes = factorize(column.texts)
    values = [value_of(text) for text in texts]
    if known and len(texts) > 1 and set(known).isdisjoint(values):
        raise InputError(
            f"column {column.name!r} has {some(texts, 3)}, but the model knows {some(known, 3)}."
        )
    return values, codes


def kept_categories(known: Categories, values: Sequence[object]) -> list[object]:
    """These values in the model's order. A category that only erased people had would name them."""
    present = dict.fromkeys(value for value in values if value is not None)
    kept = list(dict.fromkeys([*(value for value in known if value in present), *present]))
    return _sorted(kept) if list(known) == _sorted(known) else kept


def _sorted(values: Categories) -> list[object]:
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def typed_values(column: Column, table: Table, known: Categories = ()) -> Array:
    """The cells as the numbers, truth values or texts that they are."""
    if not known:
        try:
            numbers = column_numbers(column, table, gaps=True)
        except InputError:
            pass
        else:
            if not (np.isfinite(numbers).all() and (numbers == numbers.round()).all()):
                return numbers
            is_truth = np.isin(numbers, (0, 1)).all() and column.texts[0].lower() in ("true", "false")
            return numbers.astype(np.bool_ if is_truth else np.int64)
    values, codes = categories_of(column, known)
    is_plain = not any(value is None or isinstance(value, str) for value in values)
    cells: Array = np.array(values, None if is_plain else object)[codes]
    return cells


def frame_of(columns: dict[str, Array], categorical: Sequence[str] = ()) -> Inputs:
    """A pandas frame, as most models were fitted on one, or else a Polars frame."""
    if find_spec("pandas"):
        frame = import_module("pandas").DataFrame(columns)
        return frame.astype(dict.fromkeys(categorical, "category")).fillna(np.nan)
    import polars as pl

    frame = pl.DataFrame(
        {name: each.tolist() if each.dtype == object else each for name, each in columns.items()}
    )
    return frame.with_columns(
        pl.col(name).cast(pl.Categorical) for name in categorical if frame[name].dtype == pl.String
    )


def refuse_array(model: str, known: Sequence[Categories]) -> None:
    """An array could hold the categories or their codes, and either would run."""
    if any(list(each) != list(range(len(each))) for each in known):
        raise InputError(
            f"the {model} was fitted on categories, so it needs a table or a data frame, not an array."
        )


def refuse_objective(objective: str) -> InputError:
    return InputError(
        f"a booster with the objective {objective!r} gives neither one distribution over classes nor a "
        "predicted number. Give a function that returns one of them."
    )
