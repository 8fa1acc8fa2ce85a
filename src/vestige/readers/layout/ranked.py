"""Scores whose classes differ from row to row, as in a top-k list. Each is joined with its class."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.tables.columns import Column, Table
from vestige.tables.lists import scored_column
from vestige.tables.messages import some
from vestige.tables.names import as_text

_CLASS_LIST = re.compile(r".*(indices|idx|index|classes|labels|ids|names|categories|tags)")
_CLASS_WORD = re.compile(r"label|class|name|categor|pred|top|rank|index|idx|guess|choice")
_PLACE = re.compile(r"[0-9]+(?:st|nd|rd|th)?|first|second|third|fourth|fifth")
_RANK = re.compile(r"(?:top|rank)[ _.-]?[0-9]|\b(?:1st|2nd|3rd)", re.IGNORECASE)
_SAMPLE_ROWS = 500

Group = list[Column]


def with_classes_paired(columns: list[Column], table: Table) -> list[Column]:
    """The columns, with one column of named scores in place of each set of scores and their classes."""
    found = [*_list_pairs(columns)] or [*_column_pairs(columns)]
    # Where classes are given twice, names say more than numbers, unless the labels are numbers too.
    used = [column for classes, scores in found for column in (*classes, *scores)]
    by_number = any(column.is_number for column in roles.label_candidates(roles.without(columns, used)))
    found.sort(key=lambda pair: (pair[0][0].numbers is None) != by_number)
    best = {scores[0]: (classes, scores) for classes, scores in found}
    paired = {first: _paired(*pair, table) for first, pair in best.items()}
    return [paired.get(column, column) for column in roles.without(columns, set(used) - set(paired))]


def _paired(classes: Group, scores: Group, table: Table) -> Column:
    """Both a row's classes and its scores may end in blanks."""
    rows = []
    for row, (names, values) in enumerate(zip(_rows(classes), _rows(scores), strict=True)):
        if len(names) != len(values):
            raise InputError(f"{table.places(row)} lists {len(names)} classes but {len(values)} scores.")
        rows.append([pair for pair in zip(names, values, strict=True) if any(map(as_text, pair))])
    name = scores[0].name if scores[0].is_list else f"{scores[0].name} to {scores[-1].name}"
    column, stored = scored_column(name, rows, table.places), scores[0].numbers
    column.dtype = None if stored is None or stored.dtype == np.float64 else stored.dtype.name
    return column


def refuse_ranks(scores: Group) -> None:
    """Columns like top1_prob and top2_prob whose classes were not found are no classes themselves."""
    if len(scores) > 1 and all(_RANK.search(column.name) for column in scores) and _is_sorted(scores):
        raise InputError(
            f"{some([column.name for column in scores], 3)} are each row's best scores by rank, with no "
            "classes beside them. Save each rank's class too, or every class's score. If they are classes, "
            "name them with --columns."
        )


def _rows(group: Group, most: int | None = None) -> list[Sequence[object]]:
    if group[0].cells is not None:  # lists of several lengths
        return [cell if isinstance(cell, list) else [] for cell in group[0].cells[:most]]
    cells = [(c.stored if c.numbers is None else c.numbers)[:most].tolist() for c in group]
    return cells[0] if group[0].is_list else list(zip(*cells, strict=True))


def _list_pairs(columns: list[Column]) -> Iterator[tuple[Group, Group]]:
    """A list of classes beside a list of scores, as `topk` returns them."""
    lists = [
        c for c in columns if c.cells or (not c.fault and c.is_list and not c.keys and c.stored.ndim == 2)
    ]
    heads = {column: _rows([column], 20) for column in lists}
    shapes = {column: [len(column.cells or column), *map(len, head)] for column, head in heads.items()}
    fractional = [
        column
        for column, head in heads.items()
        if column.is_fractional
        or any(isinstance(value, float) and value % 1 for row in head for value in row)
    ]
    for names, scores in itertools.product(roles.without(lists, fractional), fractional):
        if (
            shapes[names] != shapes[scores]
            or max(shapes[names][1:]) < 2
            or headers.is_not_outputs(scores.name)
        ):
            continue
        if names.numbers is None:
            is_marked = names.cells is None and headers.rank_within(scores.name) is not None
        else:  # whatever they are called: whole numbers, none twice in a row, beside scores in order
            is_distinct = np.diff(np.sort(names.numbers[:_SAMPLE_ROWS]), axis=1).all()
            is_marked = bool(is_distinct) and scores.numbers is not None and _is_sorted([scores])
        if (is_marked or _CLASS_LIST.fullmatch(headers.plainly(names.name))) and not _is_one_hot(names):
            yield [names], [scores]


def _is_one_hot(column: Column) -> bool:
    """The best two of two classes, such as [1, 0], look one-hot too. Only the name tells."""
    if column.numbers is None or not np.isin(column.numbers, (0, 1)).all():
        return False
    return column.numbers.shape[1] > 2 or headers.role_rank("label", column.name) is not None


def _column_pairs(columns: list[Column]) -> Iterator[tuple[Group, Group]]:
    """One column a rank. Names may pair them, as in label_2 and score_2, or else only their places."""
    scalars = [column for column in columns if not column.is_list]
    if len({len(column) for column in scalars}) != 1 or len(scalars[0]) == 0:
        return
    series: dict[str, Group] = defaultdict(list)
    for column in scalars:
        series[_PLACE.sub("#", column.name.casefold())].append(column)
    groups = [group for form, group in series.items() if len(group) > 1 and form != "#"]
    by_name = [
        _with_first_rank(classes, scores, scalars)
        for classes in groups
        if not classes[0].is_measure
        for scores in groups
        if _places(classes) == _places(scores) and _is_ranking(classes, scores, by_name=True)
    ]
    scores = [column for column in scalars if column.is_fractional]
    beside = (classes for classes in _beside(scores, scalars) if _is_ranking(classes, scores, by_name=False))
    yield from by_name or [(classes, scores) for classes in beside][:1]


def _with_first_rank(classes: Group, scores: Group, columns: list[Column]) -> tuple[Group, Group]:
    """The first rank often has no number in its name, as in label, score, label_2, score_2."""
    before = [2 * columns.index(group[0]) - columns.index(group[1]) for group in (classes, scores)]
    if not 0 <= min(before) <= max(before) < len(columns) or not columns[before[1]].is_fractional:
        return classes, scores
    longer = [columns[before[0]], *classes], [columns[before[1]], *scores]
    return longer if _is_ranking(*longer, by_name=False) else (classes, scores)


def _places(group: Group) -> list[list[str]]:
    return [_PLACE.findall(column.name.casefold()) for column in group]


def _beside(scores: Group, columns: list[Column]) -> Iterator[Group]:
    """The columns just before each score or just after it, or in a block before or after them all."""
    position = {column: index for index, column in enumerate(columns)}
    places = [position[column] for column in scores]
    for shift in (-1, 1, -len(scores), len(scores)):
        if len(scores) > 1 and places[0] + shift >= 0 and places[-1] + shift < len(columns):
            yield [columns[place + shift] for place in places]


def _is_ranking(classes: Group, scores: Group, *, by_name: bool) -> bool:
    if any(c.is_measure for c in classes) or not any(c.is_fractional for c in scores):
        return False
    if any(c.numbers is None for c in scores) or _is_one_hot_pair(classes):
        return False
    rows = [[name for name in map(as_text, row) if name] for row in _rows(classes, _SAMPLE_ROWS)]
    if sum(len(set(row)) < len(row) for row in rows) > len(rows) / 10:
        return False
    is_named = by_name and bool(_CLASS_WORD.search(classes[0].name.casefold()))
    if is_named and classes[0].numbers is None and not roles.is_indicator(classes[0]):
        return True
    firsts = {row[0] for row in rows if row}
    shares_classes = len(rows) >= 5 and any(firsts.intersection(row[1:]) for row in rows)
    return (is_named or shares_classes) and _is_sorted(scores)


def _is_one_hot_pair(classes: Group) -> bool:
    """label_0 and label_1 beside prob_0 and prob_1 are one-hot, even if one class always wins."""
    return roles.one_hot_columns(classes) == classes and classes[0].name.endswith("0")


def _is_sorted(scores: Group) -> bool:
    """Whether the scores fall from the first rank to the last, or rise, in every row."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(
            np.column_stack([np.asarray(c.numbers, float)[:_SAMPLE_ROWS] for c in scores]), axis=1
        )
    return not ((steps > 0).any() and (steps < 0).any())
