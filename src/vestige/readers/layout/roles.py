"""Finding the id, label, split, group and feature columns, by a flag or by name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.labels import from_one_hot
from vestige.evidence.rows import RowKeys
from vestige.readers.headers import (
    WEAKEST_LABEL,
    feature_number,
    is_index,
    is_person,
    one_hot_class,
    role_rank,
)
from vestige.readers.options import Options, Role
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column, Table, text_column
from vestige.tables.messages import some
from vestige.tables.names import as_texts, positions, whole_number

_FOLD = re.compile(
    r"(fold|resample|bootstrap|repeat|slice|split|cv|validation)[\W_]?[0-9]*(\W.*)?", re.IGNORECASE
)


@dataclass
class KeyColumns:
    """The columns that say which row it is, in which split, and whose."""

    ids: Column | None
    split: Column | None
    groups: Column | None

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.ids, self.split, self.groups) if column is not None]

    def stored(self) -> RowKeys:
        return RowKeys(*(None if c is None else c.stored for c in (self.ids, self.split, self.groups)))

    def take_first_as_ids(self, table: Table, spare: list[Column], rows: int) -> None:
        """Where no name marks the ids, a first column without repeats is taken from the `spare` ones."""
        first = table.columns[0]
        is_spare = self.ids is None and first in spare and len(first) == rows
        if is_spare and not first.is_fractional and first.is_unique:
            self.ids = spare.pop(0)

    def notes(self, table: Table, ignored: list[Column]) -> list[str]:
        """For the line that says how the file was read."""
        notes = [f"{what} from {title(c, table)}" for what, c in vars(self).items() if c is not None]
        if ignored:
            notes.append(f"ignored {'' if table.headed else 'column '}{some([c.name for c in ignored])}")
        return notes


def unnamed_people(columns: Iterable[Column]) -> str | None:
    """The name of a column that may say whose each row is."""
    for column in columns:
        is_named = is_person(column.name) or (is_id_name(column) and not _names_folds(column))
        if is_named and not (column.is_list or column.is_fractional) and 2 < column.distinct < len(column):
            return column.name
    return None


def taken_for_people(name: str) -> str:
    """One person's rows are not independent, and a wrong guess only widens the intervals."""
    return f"{some([name])} was taken to say whose each row is. If it does not, pass --group-column ''."


def find_keys(named: list[Column], chosen: dict[Role, Column | None]) -> KeyColumns:
    """`chosen` is what flags have settled."""
    return KeyColumns(
        chosen["id"] if "id" in chosen else guess_id(named),
        chosen["split"] if "split" in chosen else _guess_split(named),
        chosen["group"] if "group" in chosen else guess_groups(named),
    )


def find_features(free: list[Column]) -> list[Column]:
    """One column of lists, or numbered columns in their order. The word features outranks feature."""
    if lists := [column for column in free if column.is_list and column.name.casefold() == "features"]:
        return lists[:1]
    found = {column: key for column in free if not column.is_list and (key := feature_number(column.name))}
    word = max((word for word, _ in found.values()), default="")
    numbered = sorted((column for column in found if found[column][0] == word), key=found.__getitem__)
    return numbered if len(numbered) > 1 else []


def without(columns: list[Column], taken: Iterable[Column | None]) -> list[Column]:
    gone = set(taken)
    return [column for column in columns if column not in gone]


def title(column: Column, table: Table) -> str:
    if not table.headed:
        return f"column {column.name}"
    return "the index" if is_index(column.name) else some([column.name])


def is_id_name(column: Column) -> bool:
    return role_rank("id", column.name) in (0, 1)


def named_column(table: Table, name: str) -> Column | None:
    """The column with this name, or else at this position, from 1."""
    column, position = table.named(name), whole_number(name)
    if column is None and position and 1 <= position <= len(table.columns):
        return table.columns[position - 1]
    return column


def flagged_roles(table: Table, options: Options) -> dict[Role, Column | None]:
    """The roles that flags settle. None says that there is no such column."""
    settled: dict[Role, Column | None] = {}
    for role, name in options.roles.items():
        column = named_column(table, name) if name else None
        if name and column is None and f"{role}_column" in options.required:
            raise unknown_name(f"--{role}-column", name, [column.name for column in table.columns])
        is_meant = f"{role}_column" in options.required or (role == "label" and whole_number(name) is None)
        if not name or (column is not None and (is_meant or _suits(role, column))):
            settled[role] = column
    return settled


def _suits(role: Role, column: Column) -> bool:
    """A position that was meant for a file of another layout must not take this one's classes or ids."""
    if column.is_measure or (column.is_list and role != "label"):
        return False
    if role == "id":
        return column.is_unique or role_rank("id", column.name) == 0
    return role == "group" or role_rank("id", column.name) != 0


def ranked(role: Role, columns: list[Column]) -> list[tuple[int, Column]]:
    """The columns whose names suggest the role, surest first."""
    found = []
    for column in columns:
        # The last part of a nested name counts too, as in meta.label, but not that of prediction.label.
        outer, _, last = column.name.rpartition(".")
        rank = role_rank(role, column.name)
        if rank is None and outer.casefold() in ("meta", "metadata", "info", "example", "sample", "input"):
            rank = role_rank(role, last)
        if rank is not None and column.fault is None and (role == "label" or not column.is_list):
            found.append((rank, column))
    return sorted(found, key=lambda pair: pair[0])


def guess_id(columns: list[Column]) -> Column | None:
    """A column called id must be one, so repeats in it are an error. Others qualify only if unique."""
    found = ranked("id", columns)
    has_other = any(rank == 1 and not column.is_measure and column.is_unique for rank, column in found)
    for rank, column in found:
        if rank == 0 and (_is_fold(column) or (has_other and 5 * column.distinct <= len(column))):
            continue
        if (rank == 0 and column.is_unique) or (not column.is_measure and (rank == 0 or column.is_unique)):
            return column
    return None


def _is_fold(column: Column) -> bool:
    """Whether it names the parts of a resampling, as R's id does: Fold1, Fold2, or a few numbers."""
    is_few = column.is_number and column.distinct <= min(10, len(column) // 10)
    return is_few or (_names_folds(column) and not column.is_unique)


def _names_folds(column: Column) -> bool:
    return not column.is_list and len(column) > 0 and bool(_FOLD.fullmatch(column.texts[0]))


def _guess_split(columns: list[Column]) -> Column | None:
    for rank, column in ranked("split", columns):
        if column.numbers is None and (rank == 0 or "forget" in np.strings.lower(column.texts)):
            return column
    return None


def guess_groups(columns: list[Column]) -> Column | None:
    return next((column for _, column in ranked("group", columns) if not column.is_fractional), None)


def label_candidates(columns: list[Column], *, weakest: bool = False) -> list[Column]:
    """The columns with the surest label name, such as label and label_name."""
    found = [
        (rank, column)
        for rank, column in ranked("label", columns)
        if (rank < WEAKEST_LABEL or (weakest and not column.is_unique))
        and _could_be_labels(column, sure=rank < 2 and column.name.casefold() not in ("target", "gold"))
    ]
    return [column for rank, column in found if rank == found[0][0]]


def _could_be_labels(column: Column, *, sure: bool) -> bool:
    if column.is_list:
        return column.keys is None and column.numbers is not None and (sure or not column.is_fractional)
    if sure and column.numbers is not None and column.is_fractional:
        mostly_whole = bool(np.mean(column.numbers == np.floor(column.numbers)) > 0.9)
        return mostly_whole or 3 * column.distinct < len(column)  # one bad label, or ratings like 4.5
    if column.is_below_minus_one:
        return sure
    # A class called "y" or "target" whose probabilities were all rounded to 0 is not the labels.
    return not column.is_fractional and (sure or column.numbers is None or column.distinct > 1)


def classes_in(labels: Column) -> list[str]:
    """The distinct labels. One-hot rows stand for their positions."""
    if labels.stored.size > len(labels):
        return list(positions(labels.stored.shape[1]))
    return sorted(set(as_texts(np.unique(labels.stored)).tolist()))


def choose_label(candidates: list[Column], *, prefer_text: bool) -> Column | None:
    """Several candidates are fine where they group the rows alike, as an index and its name do."""
    if len(candidates) > 1:
        flat = [column for column in candidates if not column.is_list]
        groupings = [np.unique(column.texts, return_index=True, return_inverse=True) for column in flat]
        firsts = [first[inverse] for _, first, inverse in groupings]
        if not flat or not all(np.array_equal(firsts[0], other) for other in firsts):
            raise InputError(
                f"the labels could be any of {some([column.name for column in candidates])}. "
                "Choose one with --label-column."
            )
        candidates = sorted(flat, key=lambda column: (column.numbers is None) != prefer_text)
    return candidates[0] if candidates else None


def one_hot_columns(columns: list[Column]) -> list[Column]:
    """Columns like label_cat and label_dog that hold only 0 and 1."""
    found = [
        column
        for column in columns
        if one_hot_class(column.name) and is_indicator(column) and role_rank("label", column.name) is None
    ]
    if len(found) < 2 or len({len(column) for column in found}) > 1:
        return []
    return found if np.mean(sum(_flags(column) for column in found) == 1) > 0.5 else []


def is_indicator(column: Column) -> bool:
    """Whether it holds only 0 and 1, or False and True as pandas.get_dummies gives them."""
    if column.is_list or column.is_fractional:
        return False
    if column.numbers is None:
        return bool(np.isin(np.strings.lower(column.texts), ("false", "true")).all())
    return bool(np.isin(column.numbers, (0, 1)).all())


def _flags(indicator: Column) -> Ints:
    is_set = np.strings.lower(indicator.texts) == "true" if indicator.numbers is None else indicator.numbers
    return np.asarray(is_set, np.intp)


def merge_one_hot(columns: list[Column], table: Table) -> Column:
    """One column of class names, or of one-hot rows where the columns have no names."""
    matrix = np.column_stack([_flags(column) for column in columns])
    name = f"{columns[0].name} to {columns[-1].name}"
    if not table.headed:
        return Column(name, matrix)
    stripped = [one_hot_class(column.name) for column in columns]
    names = [column.name for column in columns] if None in stripped else stripped
    return text_column(name, np.array(names)[from_one_hot(matrix, table.places)])
