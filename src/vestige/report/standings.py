"""How a study's ranking is worded, alike in the terminal, the tables and the report."""

from vestige.results.study import Group, Standing, StudyResult, metric_name

DAMAGE = (
    "Damaged: its accuracy is over a tenth below retraining's, or a fifth in one run. Ruining a model hides "
    "everything, so this rank is no win."
)


def rank_rule(result: StudyResult) -> str:
    return (
        f"Methods are listed by {result.headline}. A rank is 1 plus the methods that beat it in a paired "
        "test, but never better than the rank above. It is no verdict: the first may still leak."
    )


def ties_of(standing: Standing, group: Group) -> str:
    ties = standing.tied_with
    return "all others" if 2 < len(ties) == len(group.standings) - 1 else ", ".join(ties)


def verdicts_of(standing: Standing) -> list[str]:
    """The verdict on all SWAP pairs together, or else a count of the cells' verdicts."""
    counts = [f"{count} {verdict}" for verdict, count in sorted(standing.verdicts.items())]
    parts: list[str] = [standing.verdict] if standing.verdict else counts
    return parts + [f"{standing.failed} failed"] * bool(standing.failed)


def beside_ranks(result: StudyResult) -> dict[str, str]:
    """The metrics that stand beside the headline, by their column's heading."""
    if result.attack is None:
        return {"Retain": "retain_accuracy", "Test": "test_accuracy", "MIA": "mia_auroc"}
    recovered = metric_name("forget_accuracy", result.attack)
    return {"Forget": "forget_accuracy", "Recovered": recovered, "Retain": "retain_accuracy"}
