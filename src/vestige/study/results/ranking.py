"""Ranks methods by paired comparisons, which may come out as ties."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from vestige.results.study import RETRAIN, Cell, Comparison, Standing
from vestige.stats.intervals import Estimate, mean

Paired = dict[tuple[int, tuple[str, ...]], float]

_UTILITIES = ("retain_accuracy", "test_accuracy")
# As shares of the retrained models' accuracy. One run is noisier than the mean, so it is allowed more.
_LARGEST_MEAN_LOSS = 0.1
_LARGEST_LOSS = 0.2


def rank(
    cells: Sequence[Cell], metric: str, *, higher_wins: bool, headlines: Mapping[str, Estimate] | None = None
) -> tuple[list[Standing], list[Comparison]]:
    """Rank one group's methods. `headlines` stand in for the means over cells, where those are not right."""
    figures = _by_method(cells, metric)
    comparisons = [
        _compare(first, second, figures, higher_wins)
        for first, second in combinations(figures, 2)
        if figures[first].keys() & figures[second].keys()
    ]
    scores = headlines or {method: mean(list(each.values())) for method, each in figures.items() if each}
    ranks, place = {}, 1
    for method in sorted(scores, key=lambda method: scores[method].value, reverse=higher_wins):
        # A method with few or erratic runs is seldom beaten, which must not lift it over a better one.
        losses = sum(each.winner not in (None, method) for each in _involving(method, comparisons))
        ranks[method] = place = max(place, 1 + losses)
    standings = [
        _standing(method, ranks.get(method), scores.get(method), cells, comparisons)
        for method in dict.fromkeys([*ranks, *figures])
    ]
    return standings, comparisons


def _by_method(cells: Sequence[Cell], metric: str) -> dict[str, Paired]:
    figures: dict[str, Paired] = {cell.method: {} for cell in cells}
    for cell in cells:
        if metric in cell.figures:
            figures[cell.method][cell.seed, tuple(cell.forgotten)] = cell.figures[metric]
    return figures


def _compare(first: str, second: str, figures: Mapping[str, Paired], higher_wins: bool) -> Comparison:
    ours, theirs = figures[first], figures[second]
    differences = [value - theirs[pair] for pair, value in ours.items() if pair in theirs]
    difference, winner = mean(differences), None
    if difference.low is not None and difference.high is not None and difference.low * difference.high > 0:
        winner = first if (difference.value > 0) == higher_wins else second
    return Comparison(
        first=first, second=second, pairs=len(differences), difference=difference, winner=winner
    )


def _involving(method: str, comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [each for each in comparisons if method in (each.first, each.second)]


def _standing(
    method: str,
    place: int | None,
    headline: Estimate | None,
    cells: Sequence[Cell],
    comparisons: Sequence[Comparison],
) -> Standing:
    verdicts = [cell.verdict for cell in cells if cell.method == method]
    ties = [each for each in _involving(method, comparisons) if not each.winner]
    return Standing(
        method=method,
        rank=place,
        damaged=any(_falls_short(method, _by_method(cells, metric)) for metric in _UTILITIES),
        headline=headline,
        tied_with=[each.second if each.first == method else each.first for each in ties],
        verdicts=Counter(verdict for verdict in verdicts if verdict is not None),
        failed=verdicts.count(None),
    )


def _falls_short(method: str, accuracies: Mapping[str, Paired]) -> bool:
    ours, theirs = accuracies[method], accuracies.get(RETRAIN, {})
    pairs = [pair for pair in ours if pair in theirs]
    if any(ours[pair] < (1 - _LARGEST_LOSS) * theirs[pair] for pair in pairs):
        return True
    return sum(ours[pair] for pair in pairs) < (1 - _LARGEST_MEAN_LOSS) * sum(theirs[pair] for pair in pairs)
