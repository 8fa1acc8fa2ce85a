"""Telling classes from other numeric columns where no prefix marks them."""

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout.totals import fits_better, odd_one_out, sum_to_one, without_copies
from vestige.readers.parts import Guesses
from vestige.tables.columns import Column, Table
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import loosely


def bare_columns(table: Table, free: list[Column], class_hints: list[str]) -> list[Column]:
    hints = set(map(loosely, class_hints)) if table.headed else set()
    known = {column for column in free if not column.is_list and loosely(column.name) in hints}
    numeric = [c for c in free if c in known or (c.is_number and not (table.headed and _is_named_extra(c)))]
    if len({len(column) for column in numeric}) > 1:
        names = some([column.name for column in numeric])
        raise InputError(f"{names} differ in length. Name the outputs with --columns.")
    fractional = any(column.is_fractional for column in numeric)
    rest = [column for column in numeric if column in known or not _is_count(column, fractional)]
    summaries = {column for column in rest if column not in known and headers.is_summary(column.name)}
    plain = [column for column in rest if column not in summaries]
    filled = [column for column in plain if column in known or not _is_empty(column)]
    odd = odd_one_out(filled)

    # Probabilities settle it, as only the right columns sum to 1.
    best = numeric
    for choice in (
        rest,
        plain,
        filled,
        [column for column in filled if column is not odd or column in known],
    ):
        if len(choice) < len(best) and fits_better(choice, than=best):
            best = choice
    if sum_to_one(best):
        return best
    if not rest:
        raise InputError(
            f"has no logits or probabilities among {some([column.name for column in table.columns], 8)}. "
            "One number for each class is needed; if they are there, name them with --columns."
        )
    lone = [column for column in plain if column not in known and _names_its_kind(column)]
    if len(lone) == 1 or len(rest) == 1:
        return lone or rest
    return _without_doubt(rest, known, summaries, table)


def _without_doubt(
    columns: list[Column], known: set[Column], summaries: set[Column], table: Table
) -> list[Column]:
    """Logits have no total to go by, so one sign of being something else gets a column asked about.

    Two signs settle it: a name like loss and no negative value, or no values and no label.
    """
    columns = without_copies(columns)
    signed = sum(column.numbers is not None and bool((column.numbers < 0).any()) for column in columns)
    suspects = columns if table.headed else [c for c in (columns[0], columns[-1]) if c.distinct > 1]
    suspects = [column for column in suspects if column not in known]
    are_logits = signed >= max(2, sum(column not in summaries for column in columns) / 2)
    unsigned = {column for column in suspects if are_logits and _is_unsigned(column)}
    extras = (summaries & unsigned) | {column for column in suspects if len(known) > 1 and _is_empty(column)}
    if doubtful := [c.name for c in suspects if c not in extras and (c in summaries or c in unsigned)]:
        raise InputError(f"it is unclear whether column {some(doubtful)} is a class. {NAME_THE_COLUMNS}")
    return [column for column in columns if column not in extras]


def guesses(columns: list[Column], others: list[Column], listed: bool) -> Guesses:
    """What is still open about bare `columns`. `listed` says that class names were given for them.

    A total of 1 confirms a column, unless that column adds nothing to it.
    """
    summed = sum_to_one(columns)
    unconfirmed = {
        index: column.name
        for index, column in enumerate(columns)
        if not (listed or (summed and np.asarray(column.numbers).any()))
    }
    return Guesses(unconfirmed, tuple(column.name for column in others if column.is_number))


def _names_its_kind(column: Column) -> bool:
    """Whether it is called score, logit or prob_spam."""
    affixed = headers.split_affix(column.name)
    is_score = headers.plainly(column.name) == "score"
    return is_score or bool(headers.kind_of(affixed[0] if affixed else headers.values_rank(column.name)))


def _is_named_extra(column: Column) -> bool:
    """A second id or label, a prediction or an epoch. A constant may be a masked class called "key"."""
    if column.is_measure:
        return False
    has_role = any(headers.role_rank(role, column.name) is not None for role in ("id", "label"))
    is_extra = headers.is_predicted_class(column.name) or headers.is_summary(column.name)
    return is_extra or (has_role and column.distinct > 1)


def _is_empty(column: Column) -> bool:
    return column.numbers is not None and bool(np.isnan(column.numbers).all())


def _is_count(column: Column, others_are_fractional: bool) -> bool:
    """Whole numbers that vary, beside fractions or without a repeat, are an id, a class index or a count."""
    if column.is_measure or column.numbers is None or _is_empty(column) or column.distinct == 1:
        return False
    if others_are_fractional:
        return bool(np.nanmin(column.numbers) >= 0) or len(column) >= 20
    counts_up = len(column) >= 3 and bool((np.diff(column.numbers.astype(float)) == 1).all())
    return counts_up or (len(column) >= 20 and column.is_unique)


def _is_unsigned(column: Column) -> bool:
    """Logits take both signs. A column that does not, among others that do, is probably something else."""
    return column.numbers is not None and len(column) >= 20 and bool((column.numbers >= 0).all())
