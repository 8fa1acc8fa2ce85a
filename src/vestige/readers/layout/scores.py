"""Finding the columns that hold the outputs. A column that is not a class must never become one."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.precision import Values
from vestige.readers import headers
from vestige.readers.layout.bare import bare_columns
from vestige.readers.layout.name_patterns import families_by_pattern, without_pattern
from vestige.readers.layout.ranked import refuse_ranks
from vestige.readers.layout.refusals import refuse_one_score_of_many, refuse_side_by_side
from vestige.readers.layout.roles import without
from vestige.readers.layout.totals import fits_better, matching_columns, sum_to_one, without_copies
from vestige.readers.options import Options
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
    copies: list[Column] = field(default_factory=list)  # the same outputs again, which gave the names


def flagged_scores(table: Table, free: list[Column], options: Options) -> ClassColumns | None:
    """The columns that --columns names, in its order."""
    names = [column.name for column in table.columns]
    found = locate(options.columns, names)
    numbers = whole_numbers(options.columns)
    if numbers and None in found and all(1 <= number <= len(names) for number in numbers):
        found = [number - 1 for number in numbers]
    chosen: list[Column] = []
    for pattern, index in zip(options.columns, found, strict=True):
        if index is not None:
            chosen.append(table.columns[index])
        elif matches := [
            column for column in free if fnmatchcase(column.name.casefold(), pattern.casefold())
        ]:
            chosen += matches
        elif "columns" in options.required:
            raise unknown_name("--columns entry", pattern, names)
        else:
            return None
    if not chosen or ("columns" not in options.required and not _suits(chosen, free, table)):
        return None
    return _named(list(dict.fromkeys(chosen)), table, options)


def _suits(chosen: list[Column], free: list[Column], table: Table) -> bool:
    """Whether --columns, which may have been meant for a file of another layout, makes sense in this one."""
    if any(column.numbers is None or (column.is_list and len(chosen) > 1) for column in chosen):
        return False
    if any(c.is_fractional for c in chosen) and any(not c.is_measure and c.distinct > 1 for c in chosen):
        return False
    left = [
        c.name
        for c in without(free, chosen)
        if c.is_number and c.is_measure and not headers.is_summary(c.name)
    ]
    if left and not sum_to_one(chosen):
        table.warnings.append(f"--columns leaves out {some(left)}; check that no class is among them.")
    return True


def guess_scores(table: Table, free: list[Column], known: list[str], options: Options) -> ClassColumns:
    """`known` are the classes according to the labels, a flag or the audited model."""
    patterned = families_by_pattern(free, known) if table.headed else {}
    candidates = []
    for pattern, family in patterned.items():
        rank, columns = headers.rank_within(" ".join(pattern)), _without_summaries(list(family))
        found = ClassColumns(columns, [family[column] for column in columns], headers.kind_of(rank))
        candidates.append((headers.GENERIC if rank is None else rank, found))
    others = without(free, (column for family in patterned.values() for column in family))
    candidates += [(rank, _named(columns, table, options)) for rank, columns in marked_scores(table, others)]
    if candidates:
        best = min(rank for rank, _ in candidates)
        scores = _only([each for rank, each in candidates if rank == best])
        if not _is_signed(scores):  # logits that say the same, whatever their name, are the more exact
            exact = (
                c for _, c in candidates if _is_signed(c) and matching_columns(c.columns, scores.columns)
            )
            scores = next(exact, scores)
    else:
        scores = _unmarked(table, free, known, options)
    if len(scores.classes or ()) > 1 and set(locate(known, scores.classes or ())) <= {None}:
        classes, rank = without_pattern(scores.classes or [])
        scores = _classes(scores.columns, classes, scores.declared or headers.kind_of(rank))
    refuse_ranks(scores.columns)
    refuse_side_by_side(scores.columns, scores.classes or [], known)
    if scores.classes is None and table.headed:
        copies = [each for _, each in candidates if each.columns[0] not in scores.columns]
        if len(rest := [column for column in without(free, scores.columns) if column.is_number]) > 1:
            copies.append(_named(rest, table, options))
        scores = next(filter(None, (_named_like(scores, copy) for copy in copies)), scores)
    return scores


def _unmarked(table: Table, free: list[Column], known: list[str], options: Options) -> ClassColumns:
    matrices = [column for column in _lists(free) if column.is_fractional or column.fault or len(free) == 1]
    unexplained = [c for c in free if c.is_number and c.is_fractional and not headers.is_summary(c.name)]
    if matrices and len(unexplained) < 2:
        return _only([_named([column], table, options) for column in matrices])
    columns = bare_columns(table, free, known, options)
    if len(columns) == 1 and options.values is None:
        refuse_one_score_of_many(columns[0], free)
    return _named(columns, table, options)


def _named_like(scores: ClassColumns, copy: ClassColumns) -> ClassColumns | None:
    """The scores under the copy's class names, if the copy holds the same outputs in another form."""
    if copy.classes is None or (order := matching_columns(scores.columns, copy.columns)) is None:
        return None
    return replace(
        scores,
        classes=[copy.classes[index] for index in order],
        copies=[copy.columns[index] for index in order],
    )


def marked_scores(table: Table, free: list[Column]) -> list[tuple[int, list[Column]]]:
    """Lists and groups of columns whose names say that they are outputs, each with its kind's rank."""
    candidates = _families(free) if table.headed else []
    for column in _lists(free):
        rank = _list_rank(column)
        if column.keys is not None and rank is None:
            rank = headers.GENERIC
        if rank is not None and (column.numbers is not None or column.fault):
            candidates.append((rank, [column]))
    return candidates


def _list_rank(column: Column) -> int | None:
    """A vector may be wrapped in an object, as in probability.values."""
    if column.keys is not None:
        return headers.rank_within(column.name)
    paths = [column.name, *column.name.split(".")[:-1]] if column.is_fractional else [column.name]
    return min((rank for rank in map(headers.values_rank, paths) if rank is not None), default=None)


def _lists(free: list[Column]) -> list[Column]:
    return [column for column in free if column.is_list and not headers.is_not_outputs(column.name)]


def _only(candidates: list[ClassColumns]) -> ClassColumns:
    """The same outputs given twice are no choice. Logits are the more exact, and a list has an order."""
    first, *others = sorted(
        candidates,
        key=lambda each: (sum_to_one(each.columns) or not _is_signed(each), not each.columns[0].is_list),
    )
    if any(matching_columns(first.columns, other.columns) is None for other in others):
        names = [each.columns[0].name for each in candidates]
        raise InputError(f"the outputs could be in any of {some(names)}. Choose with --columns.")
    return first


def _is_signed(scores: ClassColumns) -> bool:
    return any(column.numbers is not None and (column.numbers[:100] < 0).any() for column in scores.columns)


def _families(free: list[Column]) -> list[tuple[int, list[Column]]]:
    """Groups of columns that share an affix, like prob_cat and prob_dog, or that are all numbered."""
    scalars = [column for column in free if not column.is_list]
    groups: dict[tuple[int, str], list[Column]] = defaultdict(list)
    for column in scalars:
        if whole_number(column.name) is not None:
            groups[headers.GENERIC, ""].append(column)
        elif (affixed := headers.split_affix(column.name)) and not _affix_misleads(column, affixed):
            groups[affixed[:2]].append(column)
    fractional = [column for column in free if column.is_fractional]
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


def _affix_misleads(column: Column, affixed: tuple[int, str, str]) -> bool:
    """As in pred_label, class_id and top2_score."""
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
        return ClassColumns(columns, None, headers.kind_of(_list_rank(columns[0])))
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
    return _classes(columns, names, declared)


def _classes(columns: list[Column], names: list[str], declared: Values | None) -> ClassColumns:
    """Names that merely count the columns, like 0, 1, 2 or V1, V2, V3, say nothing of a removed class."""
    automatic = [found[1] for found in map(_AUTOMATIC.fullmatch, names) if found]
    numbers = whole_numbers(automatic if len(automatic) == len(names) else map(loosely, names))
    first = 1 if automatic and numbers and min(numbers) == 1 else 0
    if numbers is None or len(columns) == 1 or sorted(numbers) != list(range(first, first + len(numbers))):
        return ClassColumns(columns, names, declared)
    return ClassColumns([columns[index] for index in np.argsort(numbers)], None, declared)
