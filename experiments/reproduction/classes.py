"""The claims of "The Illusion of Forgetting", and ours. Each gives its answers and its tables."""

from collections import Counter
from statistics import fmean

from vestige.audits.classes.attacks.registry import OOD_BASELINES

from .sources import DATA_SETS, METHODS, PUBLISHED, answer, cells, pair, points, study, table

PAPER, RELEASED, OURS = "yeo-johnson", "log-yeo-johnson", "rebalance"
GROUPS = ("single-class", "multi-class")


def accuracies(found, attack=None):
    prefix = f"{attack}/" if attack else ""
    return points(found, f"{prefix}forget_accuracy"), points(found, f"{prefix}retain_accuracy")


def change(found, attack):
    """Forget accuracy gained, and retain accuracy lost."""
    before, after = accuracies(found), accuracies(found, attack)
    return after[0] - before[0], before[1] - after[1]


def scale() -> str:
    rows = []
    for name, title in DATA_SETS.items():
        found = study(name)
        original = pair(*accuracies(cells(name, ["none"], GROUPS[0])))
        rows.append(
            [title, f"{found.groups[0].training_rows:,}", original, len(found.cells), len(found.failed)]
        )
    return table(["Data", "Training rows", "Original's forget / retain", "Cells", "Failed"], rows)


def recovery() -> str:
    rows = []
    for name, title in DATA_SETS.items():
        for group, source in zip(GROUPS, ("recovery", "multi-class"), strict=True):
            theirs = [PUBLISHED[source][name][method] for method in METHODS]
            published = pair(fmean(r[2] - r[0] for r in theirs), fmean(r[1] - r[3] for r in theirs))
            found = cells(name, group=group)
            gained, lost = change(found, PAPER)
            figures = [pair(*change(found, attack)) for attack in (PAPER, RELEASED, OURS)]
            rows.append(
                [
                    title,
                    group,
                    published,
                    *figures,
                    answer(gained >= 20 and lost < 5),
                ]
            )
    return table(
        ["Data", "Forgotten", "Published", "Algorithm 1", "As released", "Our attack", "Claim"], rows
    )


def baselines() -> str:
    readings = {"by recall": "forget_accuracy", "by precision": "precision", "at equal cost": "at_equal_cost"}

    def figure(name: str, attack: str, metric: str) -> float:
        return points(cells(name), f"{attack}/{metric}")

    def claim(name: str, metric: str) -> str:
        ours = figure(name, PAPER, metric)
        return answer(all(ours > figure(name, each, metric) for each in OOD_BASELINES))

    rows = [
        [
            f"`{attack}`",
            pair(PUBLISHED["baselines"][attack]),
            *(
                pair(
                    *(figure(name, attack, each) for each in readings.values()),
                    change(cells(name), attack)[1],
                )
                for name in DATA_SETS
            ),
        ]
        for attack in (PAPER, *OOD_BASELINES)
    ]
    for title, metric in readings.items():
        rows.append([f"Claim, {title}", "", *(claim(name, metric) for name in DATA_SETS)])
    return table(["Attack", "Published", *DATA_SETS.values()], rows)


def conditions(condition: str) -> str:
    levels, rows = study("mnist").conditions[condition], []
    for name, title in DATA_SETS.items():
        for attack in (PAPER, OURS):
            found = [
                [
                    points(cells(name), f"{condition}={level:g}/{attack}/{side}_gain")
                    for side in ("forget", "retain")
                ]
                for level in levels
            ]
            row = [title, f"`{attack}`", *(pair(gained, -kept) for gained, kept in found)]
            if condition == "test-size":
                row.append(
                    answer(all(abs(gained - found[-1][0]) <= 5 for gained, _ in found))
                    if attack == PAPER
                    else ""
                )
            rows.append(row)
    return table(
        ["Data", "Attack", *(f"{level:g}" for level in levels), *["Claim"] * (condition == "test-size")], rows
    )


def membership() -> str:
    rows = []
    for name, title in DATA_SETS.items():
        leaks = [cell for cell in cells(name) if cell.verdict == "leak" and "mia_i" in cell.figures]
        passed = sum(
            c.figures["mia_i"] >= 0.9 and abs(c.figures["forget_auroc"] - 0.5) <= 0.05 for c in leaks
        )
        groups = (
            cells(name, group=GROUPS[1]),
            cells(name, ["retrain"]),
            cells(name, ["bias-shift"]),
            cells(name, ["none"]),
        )
        figures = [pair(points(found, "mia_i"), points(found, "forget_auroc")) for found in groups]
        published = pair(PUBLISHED["membership"][name])
        rows.append(
            [title, published, *figures, f"{passed} of {len(leaks)}", answer(passed > len(leaks) / 2)]
        )
    header = [
        "Data",
        "Published MIA_I",
        "12 methods",
        "Retrain",
        "Lowered bias",
        "No unlearning",
        "Leaks that pass",
        "Claim",
    ]
    return table(header, rows)


def leaks() -> str:
    rows = []
    for method in ("retrain", "rebuild", "bias-shift", *METHODS):
        counts = [Counter(cell.verdict for cell in cells(name, [method])) for name in DATA_SETS]
        rows.append(
            [f"`{method}`", *(f"{n['leak']} / {n['inconclusive']} / {n['no-leak-found']}" for n in counts)]
        )
    return table(["Method", *DATA_SETS.values()], rows)


def equal_cost() -> str:
    rows = [
        [
            title,
            *(
                pair(*(points(cells(name, methods), f"{a}/at_equal_cost") for a in (PAPER, OURS)))
                for methods in (METHODS, ["retrain"])
            ),
        ]
        for name, title in DATA_SETS.items()
    ]
    return table(["Data", "12 methods", "Retrain"], rows)


def by_method(name: str) -> str:
    rows = []
    for method, theirs in PUBLISHED["recovery"][name].items():
        single, multi = (cells(name, [method], group) for group in GROUPS)
        ours = [pair(*accuracies(single, attack)) for attack in (None, PAPER, RELEASED, OURS)]
        several = [pair(*PUBLISHED["multi-class"][name][method][2:]), pair(*accuracies(multi, PAPER))]
        rows.append([f"`{method}`", pair(*theirs[:2]), pair(*theirs[2:]), *ours, *several])
    header = [
        "Published, unlearned",
        "Published, recovered",
        "Unlearned",
        "Algorithm 1",
        "As released",
        "Our attack",
    ]
    return table(["Method", *header, "Multi-class, published", "Multi-class, Algorithm 1"], rows)
