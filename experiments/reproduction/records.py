"""The claims of Tu, Hu and Ma."""

from itertools import combinations, pairwise

from scipy.stats import spearmanr

from .sources import PUBLISHED, answer, cells, points, study, table


def qualities(name: str) -> dict[str, list[float]]:
    """Each method's Q in each group, over all its pairs."""
    found = {}
    for group in study(name).groups:
        for standing in group.standings:
            found.setdefault(standing.method, []).append(
                standing.headline.value if standing.headline else float("nan")
            )
    return found


def least_agreement(figures: dict[str, list[float]]) -> float:
    """The lowest rank correlation between two data sizes, over the methods that the poster ranks."""
    by_size = zip(*(figures[method] for method in PUBLISHED["quality"]["swap-size"]), strict=True)
    return min(spearmanr(first, second).statistic for first, second in combinations(by_size, 2))


def claims() -> str:
    privacy, size = qualities("swap-privacy"), qualities("swap-size")
    retrain = min(*privacy["retrain"], *size["retrain"])
    others = [found for method, found in privacy.items() if method != "retrain"]
    rising = sum(found[0] > found[-1] for found in others)
    steady = sum(all(first > second for first, second in pairwise(found)) for found in others)
    ours, theirs = least_agreement(size), least_agreement(PUBLISHED["quality"]["swap-size"])
    rows = [
        ["Retrain has Q ≈ 1", "Its lowest Q is at least 0.99", f"{retrain:.3f}", answer(retrain >= 0.99)],
        [
            "Q rises as ε falls",
            "Every other method's Q is higher at ε = 50 than without privacy",
            f"{rising} of {len(others)}; at every step for {steady}",
            answer(rising == len(others)),
        ],
        [
            "The ranking is stable across data sizes",
            "The rank correlation between any two sizes is at least 0.8",
            f"{ours:.2f} (published: {theirs:.2f})",
            answer(ours >= 0.8),
        ],
    ]
    return table(["Claim", "Rule", "Measured", "Answer"], rows)


def by_method(name: str) -> str:
    groups, rows = study(name).groups, []
    for method, found in qualities(name).items():
        row, published = [f"`{method}`"], PUBLISHED["quality"].get(name, {}).get(method)
        for position, group in enumerate(groups):
            own = cells(name, [method], group.name)
            theirs = f" ({published[position]:.2f})" if published else ""
            accuracy = f"{points(own, 'retain_accuracy'):.0f} / {points(own, 'test_accuracy'):.0f}"
            row.append(f"**{found[position]:.2f}**{theirs}, {accuracy}")
        rows.append(row)
    return table(
        ["Method", *(f"{group.name}, {group.training_rows:,} rows" for group in groups)], sorted(rows)
    )
