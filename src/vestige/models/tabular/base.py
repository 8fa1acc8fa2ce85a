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
from vestige.models.model import Procedure, Selection, Trainable, are_equal
from vestige.models.naming import Naming, name_outputs
from vestige.models.options import SCALING, SCORING, ModelOptions
from vestige.models.preprocessing import Prepared
from vestige.models.scoring import Scorer
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column, Table
from vestige.tables.messages import blaming, some
from vestige.tables.names import MISSING, Array, as_text, whole_number
from vestige.unlearning.outcome import Outcome

Categories = Sequence[object]
_COMPARED_ROWS = 2000
_ALIKE = 0.1  # of an output's variance. A needless question costs one flag, once
_WHOLE = "With the forgotten rows, the recipe gives the old model back. So only their absence is new."
_NOT_WHOLE = (
    "With the forgotten rows, the recipe does not give the old model back, so more is new than their "
    "absence. Try the new model before you use it: the old one may have had row weights, other rows or no "
    "seed."
)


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
        return super().equals(other, trial) and are_equal(
            self._tried(trial), other._tried(trial), self.rounding
        )

    def _tried(self, trial: Selection) -> Array:
        sample = trial.sample(_COMPARED_ROWS)
        return self.scored(self.typed(sample.x), np.arange(len(sample))).scores.reshape(len(sample), -1)

    def unlearned(self, retain: Inputs, forget: Inputs, how: Procedure) -> Outcome[Self]:
        """The recipe is also tried on the old rows, which shows whether it is the old model's."""
        outcome = super().unlearned(retain, forget, how)
        if not self.is_trained:
            return outcome
        if forget is None or forget.rows is not retain.rows:
            if not how.classes:
                self._check_alike(outcome.model, retain)
            return outcome
        again = self.retrained(Selection(retain.rows, np.union1d(retain.chosen, forget.chosen)))
        if again.equals(self, retain):
            return replace(outcome, notes=(_WHOLE,))
        self._check_alike(again, retain)
        return replace(outcome, notes=(_NOT_WHOLE,))

    def _check_alike(self, again: Self, trial: Selection) -> None:
        """Ask for what had to be assumed, if that gave another model."""
        old, new = self._tried(trial), again._tried(trial)
        if old.shape != new.shape or not (varies := np.ptp(old, axis=0) > 0).any():
            return
        unexplained = (np.square(old - new).mean(axis=0)[varies] / old.var(axis=0)[varies]).max()
        rows, options, wanted = trial.rows, self.options, []
        if rows.features and not (self.schema.features or self.schema.texts or options.feature_columns):
            wanted.append(f"its inputs in order with --feature-columns (taken to be {some(rows.features)})")
        if rows.labels is not None and not (self.classes or options.class_names or rows.classes.are_numbers):
            wanted.append(f"its classes in order with --class-names (taken to be {some(rows.classes)})")
        if unexplained > 1 and options.recipe is None and self.gap_in_recipe() != "no-seed":
            wanted.append("what it does not hold, such as class weights, with --recipe")
        if wanted and unexplained > _ALIKE:
            raise InputError(
                f"training the {self.description} again on these rows gives quite another model. Check the "
                f"rows, or give {', or '.join(wanted)}."
            )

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
