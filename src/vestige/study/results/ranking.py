"""Ranks methods by paired comparisons, which may come out as ties."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from vestige.results.study import RETRAIN, Cell, Comparison, Standing
from vestige.stats.intervals import Estimate, mean

Paired = dict[tuple[int, tuple[str, ...]], float]

# The least that retraining must reach for a loss to count. On texts, an accuracy near 0 is only noise.
_UTILITIES = {"retain_accuracy": 0.0, "test_accuracy": 0.1}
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
    order = sorted(scores, key=lambda method: scores[method].value, reverse=higher_wins)
    ranks = _ranks(sorted(order, key=lambda method: method != RETRAIN), comparisons)
    standings = [
        _standing(method, ranks, scores.get(method), cells) for method in dict.fromkeys([*ranks, *figures])
    ]
    return standings, comparisons


def _ranks(order: Sequence[str], comparisons: Sequence[Comparison]) -> dict[str, int]:
    """A method shares the rank above it unless a paired test tells it from a method of that rank."""
    apart = {frozenset((each.first, each.second)) for each in comparisons if each.winner}
    ranks, place = {}, 1
    for position, method in enumerate(order):
        if any({method, other} in apart for other in order[place - 1 : position]):
            place = position + 1
        ranks[method] = place
    return ranks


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
    if winner != RETRAIN and RETRAIN in (first, second):  # it is the goal, so only luck can beat it
        winner = None
    return Comparison(
        first=first, second=second, pairs=len(differences), difference=difference, winner=winner
    )


def _standing(
    method: str, ranks: Mapping[str, int], headline: Estimate | None, cells: Sequence[Cell]
) -> Standing:
    verdicts = [cell.verdict for cell in cells if cell.method == method]
    return Standing(
        method=method,
        rank=ranks.get(method),
        damaged=any(
            _falls_short(method, _by_method(cells, name), least) for name, least in _UTILITIES.items()
        ),
        headline=headline,
        tied_with=[other for other in ranks if other != method and ranks[other] == ranks.get(method)],
        verdicts=Counter(verdict for verdict in verdicts if verdict is not None),
        failed=verdicts.count(None),
    )


def _falls_short(method: str, accuracies: Mapping[str, Paired], least: float) -> bool:
    ours, theirs = accuracies[method], accuracies.get(RETRAIN, {})
    pairs = [pair for pair in ours if pair in theirs and theirs[pair] >= least]
    if any(ours[pair] < (1 - _LARGEST_LOSS) * theirs[pair] for pair in pairs):
        return True
    return sum(ours[pair] for pair in pairs) < (1 - _LARGEST_MEAN_LOSS) * sum(theirs[pair] for pair in pairs)
