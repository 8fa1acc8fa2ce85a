"""Ranks methods by paired comparisons, which may come out as ties."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from vestige.results.study import Cell, Comparison, Standing
from vestige.stats.intervals import Estimate, mean

Paired = dict[tuple[int, tuple[str, ...]], float]


def rank(
    cells: Sequence[Cell], metric: str, *, higher_wins: bool, headlines: Mapping[str, Estimate] | None = None
) -> tuple[list[Standing], list[Comparison]]:
    """Rank one group's methods. `headlines` stand in for the means over cells, where those are not right."""
    figures: dict[str, Paired] = {cell.method: {} for cell in cells}
    for cell in cells:
        if metric in cell.figures:
            figures[cell.method][cell.seed, tuple(cell.forgotten)] = cell.figures[metric]
    comparisons = [
        _compare(first, second, figures, higher_wins)
        for first, second in combinations(figures, 2)
        if figures[first].keys() & figures[second].keys()
    ]
    means = {method: mean(list(values.values())) for method, values in figures.items() if values}
    standings = [
        _standing(method, cells, (headlines or means).get(method), comparisons) for method in figures
    ]

    def order(standing: Standing) -> tuple[float, float]:
        if standing.rank is None or standing.headline is None:
            return float("inf"), 0
        return standing.rank, -standing.headline.value if higher_wins else standing.headline.value

    return sorted(standings, key=order), comparisons


def _compare(first: str, second: str, figures: Mapping[str, Paired], higher_wins: bool) -> Comparison:
    ours, theirs = figures[first], figures[second]
    differences = [value - theirs[pair] for pair, value in ours.items() if pair in theirs]
    difference, winner = mean(differences), None
    if difference.low is not None and difference.high is not None and difference.low * difference.high > 0:
        winner = first if (difference.value > 0) == higher_wins else second
    return Comparison(
        first=first, second=second, pairs=len(differences), difference=difference, winner=winner
    )


def _standing(
    method: str, cells: Sequence[Cell], headline: Estimate | None, comparisons: Sequence[Comparison]
) -> Standing:
    verdicts = [cell.verdict for cell in cells if cell.method == method]
    own = [each for each in comparisons if method in (each.first, each.second)]
    return Standing(
        method=method,
        rank=None if headline is None else 1 + sum(each.winner not in (None, method) for each in own),
        headline=headline,
        tied_with=[each.second if each.first == method else each.first for each in own if not each.winner],
        verdicts=Counter(verdict for verdict in verdicts if verdict is not None),
        failed=verdicts.count(None),
    )
