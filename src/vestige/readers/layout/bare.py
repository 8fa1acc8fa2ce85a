"""Telling classes from other numeric columns where no affix marks them. A doubtful one is asked about."""

import re

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout.roles import without
from vestige.readers.layout.totals import fits_better, odd_one_out, sum_to_one
from vestige.readers.options import Options
from vestige.tables.columns import Column, Table
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import loosely, whole_numbers


def bare_columns(table: Table, free: list[Column], known: list[str], options: Options) -> list[Column]:
    """`known` are the classes according to the labels, a flag or the audited model."""
    names = set(map(loosely, known)) if table.headed else set()
    named = {column for column in free if not column.is_list and loosely(column.name) in names}
    numeric = [c for c in free if c in named or (c.is_number and not (table.headed and _is_named_extra(c)))]
    if len({len(column) for column in numeric}) > 1:
        raise InputError(f"{some([c.name for c in numeric])} differ in length. {NAME_THE_COLUMNS}")
    fractional = any(column.is_fractional for column in numeric)
    rest = [column for column in numeric if column in named or not _is_count(column, fractional)]
    plain = [column for column in rest if column in named or not headers.is_summary(column.name)]
    filled = [column for column in plain if column in named or not _is_empty(column)]
    best = numeric
    for choice in (rest, plain, filled, without(filled, {odd_one_out(filled)} - named)):
        if len(choice) < len(best) and fits_better(choice, than=best):
            best = choice
    if sum_to_one(best):
        # A total of 1 confirms every column that adds to it.
        zeros = [column for column in without(best, named) if not np.any(column.numbers)]
        return _unless_doubted(best, zeros if table.headed and known else [], known, options)
    if not rest:
        raise InputError(
            f"has no logits or probabilities among {some([column.name for column in table.columns], 8)}. "
            "One number for each class is needed; if they are there, name them with --columns."
        )
    lone = [column for column in without(plain, named) if _names_its_kind(column)]
    if len(lone) == 1 or len(rest) == 1:
        return lone or rest
    if any(map(_has_negatives, plain)):  # beside logits, these show two signs of being something else
        rest = without(rest, (column for column in without(rest, plain) if not _has_negatives(column)))
    if len(named) > 1:
        rest = without(rest, without(plain, filled))
    if not table.headed:
        return _unless_doubted(rest, _unsigned(rest, [rest[0], rest[-1]]), [], options)
    # Two vectors beside a third may be anything, such as a prediction, its confidence and the label.
    needs_backing = (known or len(rest) == 2 < len(numeric)) and options.values is None
    doubted = rest if needs_backing else [*filter(_is_no_class_name, rest), *_unsigned(rest, rest)]
    return _unless_doubted(rest, without(list(dict.fromkeys(doubted)), named), known, options)


def _unsigned(columns: list[Column], among: list[Column]) -> list[Column]:
    """Logits take both signs. A column that does not, beside others that do, is probably something else."""
    are_logits = sum(map(_has_negatives, columns)) >= max(2, len(columns) / 2) and len(columns[0]) >= 20
    return [column for column in among if are_logits and column.distinct > 1 and not _has_negatives(column)]


def _is_no_class_name(column: Column) -> bool:
    """A figure such as loss, a regressor's target or prediction, a feature, or a vector of numpy.savez."""
    is_amount = headers.is_predicted_class(column.name) or headers.role_rank("label", column.name) == 0
    is_numbered = headers.feature_number(column.name) or re.fullmatch(r"arr_[0-9]+", column.name)
    return is_amount or bool(is_numbered) or headers.is_summary(column.name)


def _unless_doubted(
    columns: list[Column], doubted: list[Column], known: list[str], options: Options
) -> list[Column]:
    """Labels that are numbers confirm as many columns as they have classes, and so does --class-names."""
    counted = known if whole_numbers(known) else options.class_names or ()
    if doubted and len(counted) < len(columns):
        raise InputError(
            f"it is unclear whether {some([column.name for column in doubted])} "
            f"{'is a class' if len(doubted) == 1 else 'are classes'}. "
            f"{NAME_THE_COLUMNS} For a regressor, name the target with --label-column and the prediction "
            "with --columns."
        )
    return columns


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


def _is_count(column: Column, others_are_fractional: bool) -> bool:
    """Whole numbers that vary, beside fractions or without a repeat, are an id, a class index or a count."""
    if column.is_measure or column.numbers is None or _is_empty(column) or column.distinct == 1:
        return False
    if others_are_fractional:
        return bool(np.nanmin(column.numbers) >= 0) or len(column) >= 20
    counts_up = len(column) >= 3 and bool((np.diff(column.numbers.astype(float)) == 1).all())
    return counts_up or (len(column) >= 20 and column.is_unique)


def _is_empty(column: Column) -> bool:
    return column.numbers is not None and bool(np.isnan(column.numbers).all())


def _has_negatives(column: Column) -> bool:
    return column.numbers is not None and bool((column.numbers < 0).any())
