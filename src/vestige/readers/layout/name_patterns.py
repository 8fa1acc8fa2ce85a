"""What the class columns' names share, where it is no usual affix: resnet50-cat, "Prob. of cat"."""

import re
from collections import defaultdict

from vestige.readers import headers
from vestige.tables.columns import Column
from vestige.tables.names import locate, whole_numbers

_MOST_TRIED = 20
_SEPARATOR = r"[\W_]+"

Pattern = tuple[str, str]  # what stands before the class's name, and what after it


def families_by_pattern(free: list[Column], known: list[str]) -> dict[Pattern, dict[Column, str]]:
    """Columns whose names hold `known` classes in the same pattern, each with the class that it holds."""
    columns = [column for column in free if column.is_number]
    known = [name for name in dict.fromkeys(known) if re.search(r"[^\W\d]", name)]
    plain = [affixed[2] if (affixed := headers.split_affix(c.name)) else c.name for c in columns]
    if not known or any(
        at is not None for names in (plain, [c.name for c in columns]) for at in locate(known, names)
    ):
        return {}
    hits: dict[Pattern, set[str]] = defaultdict(set)
    for name in known[:_MOST_TRIED]:
        regex = re.compile(re.escape(name).replace("_", r"\ ").replace(r"\ ", "[ _.]"), re.IGNORECASE)
        for column in columns:
            for found in regex.finditer(column.name):
                hits[column.name[: found.start()], column.name[found.end() :]].add(name)
    most = max(map(len, hits.values()), default=0)
    families = {each: _inside(each, columns) for each, names in hits.items() if len(names) == most > 1}
    return {pattern: family for pattern, family in families.items() if any(c.is_fractional for c in family)}


def _inside(pattern: Pattern, columns: list[Column]) -> dict[Column, str]:
    regex = re.compile(f"{re.escape(pattern[0])}(.+){re.escape(pattern[1])}", re.DOTALL)
    return {column: found[1] for column in columns if (found := regex.fullmatch(column.name))}


def without_pattern(names: list[str]) -> tuple[list[str], int | None]:
    """Without labels, a pattern is removed only where it can hardly be part of the classes' own names.

    That is where it names a kind of value, whose rank is given too, sets the name off as in Tree (cat), or
    holds a number.
    """
    words = [re.split(f"({_SEPARATOR}|(?<=[a-z])(?=[A-Z]))", name) for name in names]
    shortest = min(map(len, words))
    lead = next((i for i in range(shortest) if len({each[i] for each in words}) > 1), 0)
    tail = next((i for i in range(shortest) if len({each[-1 - i] for each in words}) > 1), 0)
    pattern = "".join([*words[0][:lead], " ", *words[0][len(words[0]) - tail :]])
    rank = headers.rank_within(pattern)
    short = ["".join(each[lead : len(each) - tail]) for each in words]
    is_clear = headers.kind_of(rank) or re.search(r"[(\[:=]", pattern) or whole_numbers(short)
    return (short, rank) if is_clear and all(short) else (names, None)
