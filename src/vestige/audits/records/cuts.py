"""What an attacker is asked about an input column: in which part of its range each row lies."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.stats.arrays import Mask, Texts
from vestige.tables.messages import some
from vestige.tables.names import MISSING, Array
from vestige.tables.numbers import THOUSANDS, parse_numbers

_LEAST_COMMON = 0.1
_RANGES = 5


class Question(NamedTuple):
    text: str
    answers: Mask


class Cuts(NamedTuple):
    questions: list[Question]
    """The first is the most even one."""
    known: Mask
    """The rows that have a value."""
    is_narrow: bool = False
    """The column has many rare names, so guessing one says little of it."""


def cut_column(values: Texts) -> Cuts:
    """Numbers and dates are cut at the median and into fifths. Each common name is set against the rest."""
    known = ~np.isin(np.strings.lower(values), [*MISSING, "nat"])
    ordered = _ordered(pl.Series(values[known])) if known.any() else None
    cuts = _by_name(values) if ordered is None else _by_range(values, known, ordered)
    if not np.ptp(cuts.questions[0].answers[cuts.known].astype(int)):
        raise InputError("has one value in every row, so shuffling it shows nothing.")
    # A question and its opposite are the same one.
    distinct: dict[bytes, Question] = {}
    for question in cuts.questions:
        answers = question.answers[cuts.known]
        distinct.setdefault((answers != answers[0]).tobytes(), question)
    return cuts._replace(questions=list(distinct.values()))


def _by_name(values: Texts) -> Cuts:
    """Among names, None and NA are names too. A rare one may be a person's, and is never quoted."""
    names, counts = np.unique(values, return_counts=True)
    order, known = np.argsort(-counts, kind="stable"), np.ones(len(values), np.bool_)
    if common := names[order][counts[order] >= _LEAST_COMMON * len(values)].tolist():
        return Cuts([Question(f"“{name}”", values == name) for name in common], known)
    return Cuts([Question("its commonest value", values == names[order[0]])], known, is_narrow=True)


def _by_range(values: Texts, known: Mask, ordered: Array) -> Cuts:
    levels, first, places, counts = np.unique(
        ordered, return_index=True, return_inverse=True, return_counts=True
    )
    is_date, level_of = ordered.dtype.kind == "M", np.full(len(values), -1)
    level_of[known] = places
    above, up_to = ("after", "until") if is_date else ("above", "up to")

    def end_of(share: float) -> int:
        return int(np.abs(counts.cumsum() - share * len(ordered)).argmin())

    def named(level: int) -> str:
        return str(values[known][first[level]]) if is_date else f"{levels[level]:g}"

    last, middle = len(levels) - 1, end_of(0.5)
    questions = [Question(f"{above} {named(middle)}", level_of > middle)]
    ends = sorted({-1, *(end_of(part / _RANGES) for part in range(1, _RANGES)), last})
    for low, high in pairwise(ends) if len(ends) > 2 else ():
        words = [f"{word} {named(end)}" for word, end in ((above, low), (up_to, high)) if 0 <= end < last]
        questions.append(Question(" and ".join(words), (level_of > low) & (level_of <= high)))
    return Cuts(questions, known)


def _ordered(cells: pl.Series) -> Array | None:
    """The numbers or dates, if most cells are such."""
    dates = cells.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    numbers, with_comma = parse_numbers(cells).values, cells.filter(cells.str.contains(",", literal=True))
    if len(with_comma) and with_comma.str.contains(THOUSANDS).all():
        raise InputError(f"{some(with_comma.head(1).to_list())} has two readings. Save it without commas.")
    for what, parsed in (("number", numbers), ("date", dates.to_numpy())):
        odd = np.isnan(parsed)
        if not odd.any():
            return parsed
        if odd.mean() < 0.5:
            raise InputError(
                f"most values are {what}s, but not {some(cells.filter(odd).unique().sort().to_list())}. "
                f"Give a {what} there, or leave the cell empty."
            )
    return None
