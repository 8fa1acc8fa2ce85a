"""Finding the columns that hold the outputs. A column that is not a class must never become one."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.outputs import headers
from vestige.outputs.layout.bare import bare_columns
from vestige.outputs.layout.totals import fits_better, sum_to_one, without_copies
from vestige.outputs.options import Options, Values
from vestige.tables.columns import Column, Table
from vestige.tables.messages import some
from vestige.tables.names import locate, loosely, whole_number, whole_numbers

_RANKED = re.compile(r"(top|rank)[ _-]?[0-9]+", re.IGNORECASE)
_AUTOMATIC = re.compile(r"(?:v|x|var|col|column|field)[ _]?([0-9]+)", re.IGNORECASE)


@dataclass(frozen=True)
class ClassColumns:
    """Either one column of lists or one column a class."""

    columns: list[Column]
    classes: list[str] | None = None
    declared: Values | None = None
    bare: bool = False  # guessed, with no affix or flag to mark them


def flagged_scores(table: Table, free: list[Column], options: Options) -> ClassColumns | None:
    """The columns that --columns names, in its order."""
    names = [column.name for column in table.columns]
    found = locate(options.columns, names)
    numbers = whole_numbers(options.columns)
    if numbers and None in found and all(1 <= number <= len(names) for number in numbers):
        found = [number - 1 for number in numbers]
    chosen: list[Column] = []
    for pattern, index in zip(options.columns, found, strict=True):
        matches = [column for column in free if fnmatchcase(column.name.casefold(), pattern.casefold())]
        if index is None and not matches:
            if "columns" in options.required:
                raise unknown_name("--columns entry", pattern, names)
            return None
        chosen += matches if index is None else [table.columns[index]]
    if not chosen or ("columns" not in options.required and not _suits(chosen, free, table)):
        return None
    return _named(list(dict.fromkeys(chosen)), table, options)


def _suits(chosen: list[Column], free: list[Column], table: Table) -> bool:
    """Whether --columns, which may have been meant for a file of another layout, makes sense in this one."""
    if any(column.numbers is None or (column.is_list and len(chosen) > 1) for column in chosen):
        return False
    if any(c.is_fractional for c in chosen) and any(not c.is_measure and c.distinct > 1 for c in chosen):
        return False
    taken = set(chosen)
    left = [
        c.name
        for c in free
        if c not in taken and c.is_number and c.is_measure and not headers.is_summary(c.name)
    ]
    if left and not sum_to_one(chosen):
        table.warnings.append(f"--columns leaves out {some(left)}; check that no class is among them.")
    return True


def guess_scores(table: Table, free: list[Column], class_hints: list[str], options: Options) -> ClassColumns:
    """`class_hints` are names that are known to be classes, from the labels or from a flag."""
    if offers := marked_scores(table, free):
        best = min(rank for rank, _ in offers)
        return _named(_only([columns for rank, columns in offers if rank == best]), table, options)
    matrices = [[column] for column in _lists(free) if column.is_fractional or column.fault or len(free) == 1]
    scalars = [column for column in free if column.is_number]
    unexplained = [
        column for column in scalars if column.is_fractional and not headers.is_summary(column.name)
    ]
    if matrices and len(unexplained) < 2:
        return _named(_only(matrices), table, options)
    scores = _named(bare_columns(table, free, class_hints), table, options)
    if len(scores.columns) == 1:
        _refuse_top_score(scores.columns[0], options)
    classes = None if scores.classes is None else _as_hinted(scores.classes, class_hints)
    return replace(scores, classes=classes, bare=len(scores.columns) > 1)


def marked_scores(table: Table, free: list[Column]) -> list[tuple[int, list[Column]]]:
    """Lists and groups of columns whose names say that they are outputs, each with its kind's rank."""
    offers = _families(free) if table.headed else []
    for column in _lists(free):
        rank = headers.values_rank(column.name)
        if column.keys is not None and rank is None:
            rank = headers.GENERIC
        if rank is not None and (column.numbers is not None or column.fault):
            offers.append((rank, [column]))
    return offers


def _lists(free: list[Column]) -> list[Column]:
    return [column for column in free if column.is_list and not headers.is_not_outputs(column.name)]


def _as_hinted(names: list[str], class_hints: list[str]) -> list[str]:
    """Take off a shared first word, as in resnet_cat, where only what is left matches the labels."""
    words = [re.split(r"[_ .:-]", name, maxsplit=1) for name in names]
    if len({word[0] for word in words}) > 1 or any(len(word) < 2 for word in words):
        return names
    short = [word[1] for word in words]
    matches = [set(locate(class_hints, each)) - {None} for each in (names, short)]
    return short if matches[1] and not matches[0] else names


def _only(offers: list[list[Column]]) -> list[Column]:
    if len(offers) > 1:
        names = [columns[0].name for columns in offers]
        raise InputError(f"the outputs could be in any of {some(names)}. Choose with --columns.")
    return offers[0]


def _families(free: list[Column]) -> list[tuple[int, list[Column]]]:
    """Groups of columns that share an affix, like prob_cat and prob_dog, or that are all numbered."""
    scalars = [column for column in free if not column.is_list]
    groups: dict[tuple[int, str], list[Column]] = defaultdict(list)
    for column in scalars:
        if whole_number(column.name) is not None:
            groups[headers.GENERIC, ""].append(column)
        elif (affixed := headers.split_affix(column.name)) and not _is_false_friend(column, affixed):
            groups[affixed[:2]].append(column)
    fractional = [column for column in scalars if column.is_fractional]
    measures = [column for column in scalars if column.is_measure]
    families = []
    for (rank, _), group in groups.items():
        members = set(group)
        if len(group) < 2 or not any(c.is_fractional if fractional else c.is_number for c in group):
            continue
        # A weak affix such as "class" may just begin some classes' own names.
        rivals = [c for c in measures if c not in members and not headers.is_summary(c.name)]
        if rank < headers.GENERIC or not rivals or fits_better(group, than=group + rivals):
            families.append((rank, _without_summaries(group)))
    return families


def _is_false_friend(column: Column, affixed: tuple[int, str, str]) -> bool:
    """Whether the affix misleads, as in pred_label, class_id and top2_score."""
    rank, _, name = affixed
    if _RANKED.fullmatch(name):
        return True
    is_about_classes = (
        headers.is_predicted_class(column.name) or headers.role_rank("label", column.name) is not None
    )
    return rank == headers.GENERIC and is_about_classes and not column.is_measure


def _without_summaries(group: list[Column]) -> list[Column]:
    """Leave out prob_sum or logit_max. A class may have such a name, so the values decide."""
    plain = [column for column in group if not headers.is_summary(column.name)]
    if len(plain) < len(group) and fits_better(plain, than=group):
        return plain
    return without_copies(group)


def _named(columns: list[Column], table: Table, options: Options) -> ClassColumns:
    names = [column.name for column in columns]
    if len(columns) == 1 and (columns[0].is_list or headers.values_rank(names[0]) is not None):
        return ClassColumns(columns, None, headers.kind_of(headers.values_rank(names[0])))
    if not table.headed:
        return ClassColumns(columns)
    affixes = [found for found in map(headers.split_affix, names) if found]
    declared = None
    if len(affixes) == len(names) and len({found[:2] for found in affixes}) == 1:
        names, declared = [found[2] for found in affixes], headers.kind_of(affixes[0][0])
    elif len(columns) == 1:
        return ClassColumns(columns)
    elif len(options.columns) == 1 and re.fullmatch(r"[^*?[]+[_. :-]\*", options.columns[0]):
        names = [name[len(options.columns[0]) - 1 :] for name in names]
    return _by_position(columns, names, declared) or ClassColumns(columns, names, declared)


def _by_position(columns: list[Column], names: list[str], declared: Values | None) -> ClassColumns | None:
    """Names that merely count the columns, like 0, 1, 2 or V1, V2, V3, say nothing of a removed class."""
    automatic = [found[1] for found in map(_AUTOMATIC.fullmatch, names) if found]
    numbers = whole_numbers(automatic if len(automatic) == len(names) else map(loosely, names))
    if numbers is None or len(columns) == 1:
        return None
    first = 1 if automatic and min(numbers) == 1 else 0
    if sorted(numbers) != list(range(first, first + len(numbers))):
        return None
    return ClassColumns([columns[index] for index in np.argsort(numbers)], None, declared)


def _refuse_top_score(column: Column, options: Options) -> None:
    values = column.numbers
    if values is None or values.size == 0:
        return  # refused later, for that
    if options.values is None and (
        headers.is_summary(column.name) or 0.5 <= values.min() <= values.max() <= 1
    ):
        raise InputError(
            f"its only score, {column.name!r}, looks like the predicted class's confidence, and an audit "
            "needs every class's. If it is the positive class's, say so with --values probabilities."
        )
