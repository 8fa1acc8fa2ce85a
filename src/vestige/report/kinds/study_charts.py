"""A study's pictures. One whose figures no method has is left out."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from vestige.report.charts.canvas import GREEN, PRIMARY, RETRAINED, SECONDARY, Scale, Style, nth_style
from vestige.report.charts.plots import Line, line_chart, step_chart
from vestige.report.charts.rows import Mark, Series, dot_chart, estimates_chart
from vestige.report.document import Chart
from vestige.report.standings import DAMAGE, has_damage, headline_of, rank_of
from vestige.results.study import RETRAIN, Condition, Group, StudyResult, metric_name
from vestige.stats.intervals import Estimate

_BY_PAPER = Style(GREEN, "^")
_LINES_A_CHART = 7  # besides retraining, which every chart has
_CONDITIONS: dict[Condition, tuple[str, str]] = {
    "imbalance": ("class imbalance", "Rows of a forgotten class, against an equal share"),
    "test-size": ("test size", "Share of the test rows that the attacker has"),
}
_SIDES = {
    "forget": "How much forget accuracy the attack gains. A flat line means that fewer rows do as well.",
    "retain": "How retain accuracy changes under the attack. Below zero is the price that it pays.",
}

Sizes = dict[str, list[Estimate | None]]  # by method, one for each step


def methods_of(result: StudyResult) -> list[str]:
    return list(dict.fromkeys(standing.method for group in result.groups for standing in group.standings))


def within_group(result: StudyResult, group: Group, prefix: str) -> list[Chart]:
    charts = [*_ranking(result, group), *_recovery(result, group), *_costs(result, group)]
    charts += [chart for condition in result.conditions for chart in _condition(result, group, condition)]
    return [replace(chart, name=f"{prefix}-{chart.name}") for chart in charts]


def across_groups(result: StudyResult) -> list[Chart]:
    """Quality against the privacy budget at each data size, and against the size at each budget."""
    if result.forgets != "records":
        return []
    by_share: dict[float | None, list[Group]] = defaultdict(list)
    by_budget: dict[float | None, list[Group]] = defaultdict(list)
    for group in sorted(result.groups, key=lambda each: (each.epsilon or float("inf"), each.training_rows)):
        by_share[group.share].append(group)
        by_budget[group.epsilon].append(group)
    charts: list[Chart] = []
    for position, groups in enumerate((groups for groups in by_share.values() if len(groups) > 1), 1):
        steps = ["no privacy" if group.epsilon is None else f"{group.epsilon:g}" for group in groups]
        title = f"Quality against ε, on {groups[0].training_rows:,} rows"
        charts += _quality(result, groups, steps, "Privacy budget ε", f"quality-by-epsilon-{position}", title)
    for position, groups in enumerate((groups for groups in by_budget.values() if len(groups) > 1), 1):
        steps, epsilon = [f"{group.training_rows:,}" for group in groups], groups[0].epsilon
        title = "Quality against data size" + ("" if epsilon is None else f", at ε = {epsilon:g}")
        charts += _quality(result, groups, steps, "Training rows", f"quality-by-size-{position}", title)
    return charts


def _style(result: StudyResult, method: str) -> Style:
    """The same in every chart."""
    others = [name for name in methods_of(result) if name != RETRAIN]
    return RETRAINED if method == RETRAIN else nth_style(others.index(method))


def _attacks(result: StudyResult) -> list[str]:
    """The recovery attacks that are drawn: the default, and the paper's."""
    return [attack for attack in (result.attack, result.paper_attack) if attack is not None]


def _headline_scale(result: StudyResult) -> Scale:
    return Scale(headline_of(result).axis, limits=(-0.04, 1.04) if result.forgets == "records" else None)


def _ranking(result: StudyResult, group: Group) -> Iterator[Chart]:
    ranked = [(f"{rank_of(s, '*')}. {s.method}", s.headline) for s in group.standings if s.headline]
    if not ranked:
        return
    best = Mark("as good as retraining", headline_of(result).ideal)
    caption = (
        f"{headline_of(result).meaning} Lines are 95% intervals, where there are runs enough. Ranks come "
        "from paired comparisons, so two methods can differ although their intervals overlap."
    )
    if has_damage(group):
        caption += f" * {DAMAGE}"
    draw = partial(estimates_chart, ranked, _headline_scale(result), [best])
    yield Chart("ranking", "Methods ranked", caption, draw)


def _recovery(result: StudyResult, group: Group) -> Iterator[Chart]:
    recovered = {attack: metric_name("forget_accuracy", attack) for attack in _attacks(result)}
    methods = [
        s.method
        for s in group.standings
        if any(result.values(m, group.name, s.method) for m in recovered.values())
    ]
    if not methods:
        return

    def means(metric: str) -> list[Estimate | None]:
        return [result.mean(metric, group.name, method) for method in methods]

    series, marks = [Series("as claimed", SECONDARY, means("forget_accuracy"))], []
    for (attack, metric), style, line in zip(
        recovered.items(), (PRIMARY, _BY_PAPER), ("--", ":"), strict=False
    ):
        series.append(Series(f"by {attack}", style, means(metric)))
        if retrained := result.mean(metric, group.name, RETRAIN):
            marks.append(Mark(f"retrained, by {attack}", retrained.value, line))
    caption = (
        "Accuracy on the forgotten classes as claimed, and as recovered by each attack, as in Figure 1 of "
        "“The Illusion of Forgetting”. Retrained models give some away too, so what counts is how far a mark "
        "lies to the right of its attack's upright line. Level lines are 95% intervals."
    )
    if result.paper_attack:
        caption += f" The paper's own attack is {result.paper_attack}."
    scale = Scale("Forget accuracy", percent=True, limits=(-0.04, 1.04))
    draw = partial(dot_chart, methods, series, scale, marks)
    yield Chart("recovery", "Claimed, recovered and retrained", caption, draw)


def _costs(result: StudyResult, group: Group) -> Iterator[Chart]:
    utility = "retain" if result.forgets == "classes" else "test"
    side = "top" if result.forgets == "records" else "bottom"
    costs = {
        "utility": (f"{utility}_accuracy", Scale(f"{utility.capitalize()} accuracy", percent=True), "right"),
        "time": ("relative_time", Scale("Time, as a share of retraining's", percent=True, log=True), "left"),
    }
    for name, (metric, scale, end) in costs.items():
        points = []
        for standing in group.standings:
            cost, style = result.mean(metric, group.name, standing.method), _style(result, standing.method)
            if standing.headline is not None and cost is not None and (cost.value > 0 or not scale.log):
                points.append(
                    Line(standing.method, replace(style, line=""), [cost.value], [standing.headline.value])
                )
        if not points:
            continue
        if scale.log:  # whole powers of ten on both sides, so that the axis has labels
            times = [point.x[0] for point in points]
            scale = replace(scale, limits=(min(0.1, *times) / 1.5, 1.5 * max(1, *times)))
        caption = f"One mark for each method, at its means. The best are at the {side} {end}. " + (
            "A method that ruins the model hides everything, so forgetting counts only at a good accuracy."
            if name == "utility"
            else "The time axis is logarithmic, and a method beyond 100% is slower than retraining."
        )
        draw = partial(line_chart, points, scale, _headline_scale(result))
        yield Chart(name, f"Forgetting against {name}", caption, draw)


def _condition(result: StudyResult, group: Group, condition: Condition) -> Iterator[Chart]:
    levels, (title, label) = sorted(result.conditions[condition]), _CONDITIONS[condition]
    steps = [f"{100 * level:g}%" for level in levels]

    def gains(side: str, attack: str) -> Sizes:
        metrics = [metric_name(f"{side}_gain", attack, condition, level) for level in levels]
        return {s.method: [result.mean(m, group.name, s.method) for m in metrics] for s in group.standings}

    for side, reading in _SIDES.items():
        by_attack = {attack: gains(side, attack) for attack in _attacks(result)}
        scale = Scale(f"Change in {side} accuracy", percent=True, limits=_around(by_attack.values()))
        for attack, sizes in by_attack.items():
            suffix, whose = (
                ("-paper", ", whose own attack it is") if attack == result.paper_attack else ("", "")
            )
            caption = (
                f"{reading} The attack is {attack}, repeated on fewer rows as in Figure 3 of “The "
                f"Illusion of Forgetting”{whose}. Thin lines are 95% intervals."
            )
            for ending, more, series in _in_parts(result, sizes):
                yield Chart(
                    f"{condition}-{side}{suffix}{ending}",
                    f"{side.capitalize()} accuracy by {title}, under {attack}{more}",
                    caption,
                    partial(step_chart, steps, series, label, scale),
                )


def _around(charts: Iterable[Sizes]) -> tuple[float, float]:
    """Limits that hold zero and every mean, so that these charts can be compared."""
    means = [size.value for sizes in charts for line in sizes.values() for size in line if size is not None]
    least, most = min([0.0, *means]), max([0.0, *means])
    room = 0.02 + 0.15 * (most - least)
    return least - room, most + room


def _quality(
    result: StudyResult, groups: Sequence[Group], steps: Sequence[str], label: str, name: str, title: str
) -> Iterator[Chart]:
    found = [{standing.method: standing.headline for standing in group.standings} for group in groups]
    sizes = {method: [each.get(method) for each in found] for method in methods_of(result)}
    caption = (
        f"{headline_of(result).meaning} Thin lines are 95% intervals. The steps are evenly spaced, not to "
        "scale. A damaged model scores well too: the rankings below say which those are."
    )
    for ending, more, series in _in_parts(result, sizes):
        draw = partial(step_chart, steps, series, label, _headline_scale(result))
        yield Chart(name + ending, title + more, caption, draw)


def _in_parts(result: StudyResult, sizes: Sizes) -> Iterator[tuple[str, str, list[Series]]]:
    """The endings of a name and of a title, and as many methods' lines as one chart can hold."""
    lines = [Series(method, _style(result, method), each) for method, each in sizes.items() if any(each)]
    retrained = [line for line in lines if line.label == RETRAIN]
    others = [line for line in lines if line.label != RETRAIN]
    parts = math.ceil(len(others) / _LINES_A_CHART) or len(retrained)
    for part in range(parts):
        own = others[part * len(others) // parts : (part + 1) * len(others) // parts]
        yield (f"-part-{part + 1}", ", continued", retrained + own) if part else ("", "", retrained + own)
