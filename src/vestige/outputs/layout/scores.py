"""Finding the columns that hold the outputs. A column that is not a class must never become one."""

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os.path import commonprefix

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.outputs import headers
from vestige.outputs.columns import Column, Table
from vestige.outputs.layout.bare import bare_columns, sum_to_one
from vestige.outputs.names import locate, whole_number, whole_numbers
from vestige.outputs.options import Options, Values
from vestige.outputs.parts import some

_AUTOMATIC = re.compile(r"(?:v|x|var|col|column|field)[ _]?([0-9]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Scores:
    """Either one column of lists or one column a class."""

    columns: list[Column]
    classes: list[str] | None = None
    declared: Values | None = None


def flagged_scores(table: Table, free: list[Column], options: Options) -> Scores | None:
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
    return _named(list(dict.fromkeys(chosen)), table, options) if chosen else None


def guess_scores(table: Table, free: list[Column], class_hints: list[str], options: Options) -> Scores:
    """`class_hints` are names that are known to be classes, from the labels or from a flag."""
    lists = [column for column in free if column.is_list and not headers.is_not_outputs(column.name)]
    offers = _families(free) if table.headed else []
    for column in lists:
        rank = headers.values_rank(column.name)
        if column.keys is not None and rank is None:
            rank = headers.GENERIC
        if rank is not None and (column.numbers is not None or column.fault):
            offers.append((rank, [column]))
    if offers:
        best = min(rank for rank, _ in offers)
        return _named(_only([columns for rank, columns in offers if rank == best]), table, options)
    matrices = [[column] for column in lists if column.is_fractional or column.fault or len(free) == 1]
    scalars = [column for column in free if column.is_number]
    unexplained = [
        column for column in scalars if column.is_fractional and not headers.is_summary(column.name)
    ]
    if matrices and len(unexplained) < 2:
        return _named(_only(matrices), table, options)
    if not scalars:
        raise InputError(
            f"has no logits or probabilities among {some([column.name for column in table.columns], 8)}. "
            "One number for each class is needed; if they are there, name them with --columns."
        )
    scores = _named(bare_columns(table, free, class_hints), table, options)
    if len(scores.columns) == 1:
        _refuse_top_score(scores.columns[0], options)
    return scores


def _only(offers: list[list[Column]]) -> list[Column]:
    if len(offers) > 1:
        names = [columns[0].name for columns in offers]
        raise InputError(f"the outputs could be in any of {some(names)}. Choose with --columns.")
    return offers[0]


def _families(free: list[Column]) -> list[tuple[int, list[Column]]]:
    """Groups of columns that share an affix, like prob_cat and prob_dog, or that are all numbered."""
    groups: dict[tuple[int, str], list[Column]] = defaultdict(list)
    for column in free:
        if column.is_list or headers.is_summary(column.name):
            continue
        if whole_number(column.name) is not None:
            groups[headers.GENERIC, ""].append(column)
        elif (affixed := headers.split_affix(column.name)) and (
            column.is_fractional
            or affixed[0] < headers.GENERIC
            or not headers.is_predicted_class(column.name)
        ):
            groups[affixed[:2]].append(column)
    families = []
    for (rank, affix), group in groups.items():
        if len(group) < 2 or not any(column.is_number for column in group):
            continue
        members = set(group)
        others = [
            column for column in free if column not in members and column.is_fractional and not column.is_list
        ]
        # A bare affix such as "class" may begin some classes' own names.
        rivals = [column for column in others if not headers.is_summary(column.name)]
        if rank < headers.GENERIC or not rivals or (sum_to_one(group) and not sum_to_one(group + rivals)):
            families.append((rank, _with_lookalikes(group, affix, free)))
    return families


def _with_lookalikes(group: list[Column], affix: str, free: list[Column]) -> list[Column]:
    """Add classes that only look like summaries: prob_time, logit_total."""
    members = set(group)
    numbered = whole_numbers(_class_of(column.name) for column in group) is not None
    wider = [
        column
        for column in free
        if column in members or (not numbered and (headers.split_affix(column.name) or (0, None))[1] == affix)
    ]
    if len(wider) == len(group) or not all(column.is_number for column in wider):
        return group
    if not sum_to_one(wider) and sum_to_one(group):
        return group
    highest = np.max([np.asarray(column.numbers) for column in group], axis=0)
    return [
        column
        for column in wider
        if column in members or not np.allclose(np.asarray(column.numbers), highest)
    ]


def _class_of(name: str) -> str:
    return (headers.split_affix(name) or (0, "", name))[2]


def _named(columns: list[Column], table: Table, options: Options) -> Scores:
    names = [column.name for column in columns]
    if len(columns) == 1 and (columns[0].is_list or headers.values_rank(names[0]) is not None):
        return Scores(columns, None, headers.kind_of(headers.values_rank(names[0])))
    if not table.headed:
        return Scores(columns)
    affixes = [found for found in map(headers.split_affix, names) if found]
    declared = None
    if len(affixes) == len(names) and len({found[:2] for found in affixes}) == 1:
        names, declared = [found[2] for found in affixes], headers.kind_of(affixes[0][0])
    elif len(columns) == 1:
        return Scores(columns)
    elif len(options.columns) == 1 and options.columns[0].endswith("*"):
        shared = min(len(commonprefix(names)), len(options.columns[0]) - 1)  # noqa: RUF071
        names = [name[shared:] for name in names]
    return _by_position(columns, names, declared) or Scores(columns, names, declared)


def _by_position(columns: list[Column], names: list[str], declared: Values | None) -> Scores | None:
    """Names that merely count the columns, like 0, 1, 2 or V1, V2, V3, say nothing of a removed class."""
    automatic = [found[1] for found in map(_AUTOMATIC.fullmatch, names) if found]
    numbers = whole_numbers(automatic if len(automatic) == len(names) else names)
    if numbers is None or len(columns) == 1:
        return None
    first = min(numbers) if automatic else 0
    if sorted(numbers) != list(range(first, first + len(numbers))):
        return None
    return Scores([columns[index] for index in np.argsort(numbers)], None, declared)


def _refuse_top_score(column: Column, options: Options) -> None:
    values = np.asarray(column.numbers)
    if options.values is None and (
        headers.is_summary(column.name) or 0.5 <= values.min() <= values.max() <= 1
    ):
        raise InputError(
            f"its only score, {column.name!r}, looks like the predicted class's confidence, and an audit needs "
            "every class's. If it is the probability of the positive class, say so with --values probabilities."
        )
