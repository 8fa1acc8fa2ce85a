"""How a study's ranking is worded, alike in the terminal, the tables and the report."""

from collections.abc import Iterator
from dataclasses import dataclass

from vestige.plurals import counted
from vestige.results.study import RETRAIN, Group, Standing, StudyResult, metric_name

CONTROLS = {RETRAIN: "a new model that never saw the forgotten data", "none": "no unlearning at all"}
DAMAGE = (
    "Damaged: its accuracy is over a tenth below retraining's, or a fifth in one run. Ruining a model hides "
    "everything, so this rank is no win."
)


@dataclass(frozen=True)
class Headline:
    """The figure that ranks the methods. Retraining aims at `ideal`."""

    axis: str
    ideal: int
    meaning: str


_HEADLINES = {
    "distance": Headline(
        "Distance from retraining",
        0,
        "Distance is how far the outputs on the forgotten data are from retrained models', in either "
        "direction. Lower is better, and retraining scores only the difference between seeds.",
    ),
    "quality": Headline(
        "Unlearning Quality",
        1,
        "Quality is 1 minus the best attack's advantage over all SWAP pairs; retraining scores 1.",
    ),
    "excess": Headline(  # in class studies saved by 0.1
        "Excess over retraining",
        0,
        "Excess is how much better the outputs pick out a forgotten class than after retraining. "
        "Lower is better, and retraining scores about 0.",
    ),
}
_LEGENDS = {
    "classes": "Forget, recovered and retain are mean test accuracies: on the forgotten classes as claimed, "
    "on them after the {attack} attack, and on the others.",
    "records": "Retain and test are mean accuracies on retained and on unseen rows. MIA is the AUROC of the "
    "plain confidence attack.",
    "rows": "Forget and test are mean accuracies on the request's rows and on unseen ones. Alike is that on "
    "unseen rows of the forgotten groups, and attack is the poison's success.",
}


def headline_of(result: StudyResult) -> Headline:
    return _HEADLINES[result.headline]


def rank_rule(result: StudyResult) -> str:
    return (
        f"Methods are listed by {result.headline}, and share a rank unless paired tests tell them apart. "
        "A rank is no verdict: the first may still leak."
    )


def rank_of(standing: Standing, damage_mark: str) -> str:
    return f"{standing.rank or '–'}{damage_mark if standing.damaged else ''}"


def has_damage(group: Group) -> bool:
    return any(standing.damaged for standing in group.standings)


def ties_of(standing: Standing, group: Group) -> str:
    ties = [each.method for each in group.standings if each.rank == standing.rank and each is not standing]
    if standing.rank is None:
        return ""
    return "all others" if 2 < len(ties) == len(group.standings) - 1 else ", ".join(ties)


def verdicts_of(standing: Standing) -> list[str]:
    """The verdict on all SWAP pairs together, or else a count of the cells' verdicts."""
    counts = [f"{count} {verdict}" for verdict, count in sorted(standing.verdicts.items())]
    parts: list[str] = [standing.verdict] if standing.verdict else counts
    return [*parts, f"{standing.failed} failed"] if standing.failed else parts


def ranking_columns(result: StudyResult, group: Group) -> dict[str, str]:
    """The metrics that stand beside the headline, by their column's heading."""
    if result.forgets == "rows":
        unseen = {"Alike": "alike_accuracy", "Attack": "attack_success"}
        unseen = {heading: name for heading, name in unseen.items() if name in result.metrics_in(group.name)}
        return {"Forget": "forget_accuracy", **unseen, "Test": "test_accuracy"}
    if result.attack is None:
        return {"Retain": "retain_accuracy", "Test": "test_accuracy", "MIA": "mia_auroc"}
    recovered = metric_name("forget_accuracy", result.attack)
    return {"Forget": "forget_accuracy", "Recovered": recovered, "Retain": "retain_accuracy"}


def ranking_legend(result: StudyResult) -> str:
    beside = _LEGENDS[result.forgets].format(attack=result.attack)
    return f"{headline_of(result).meaning} Intervals are 95%. {beside}"


def notes_of(result: StudyResult, group: Group) -> Iterator[tuple[str, str]]:
    """What each method said in the first run in which it said anything. The others are much alike."""
    for standing in group.standings:
        own = result.cells_of(group.name, standing.method)
        if noted := [cell.notes for cell in own if cell.notes]:
            tally = f"(Notes in {len(noted)} of {counted(len(own), 'run')}.)"
            yield standing.method, " ".join([*noted[0], tally])
