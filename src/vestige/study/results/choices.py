"""What each search chose, and whether it should have looked further."""

from collections.abc import Iterator, Sequence
from typing import Any

from vestige.results.study import Choice, Group, Trial
from vestige.study.engine.jobs import Failure, Outcomes, best_trial
from vestige.study.plan.planned import Search


def choice_of(search: Search, outcomes: Outcomes) -> Choice:
    entrant, jobs, trials = search.entrant, search.trials, []
    for call, job in zip(entrant.calls, jobs, strict=False):
        settings, outcome = {key: call.shown[key] for key in entrant.searched}, outcomes[job]
        if isinstance(outcome, Failure):
            trials.append(Trial(settings=settings, score=None, failure=outcome.reason))
        else:
            trials.append(Trial(settings=settings, score=round(outcome.facts["score"], 4)))
    best = best_trial(jobs, outcomes) if jobs else 0
    return Choice(
        method=entrant.label,
        forgotten=list(search.forgotten),
        settings=None if best is None else entrant.calls[best].shown,
        trials=trials,
        at_edge=[key for key in entrant.searched if best is not None and _is_at_edge(key, best, trials)],
    )


def _is_at_edge(key: str, best: int, trials: Sequence[Trial]) -> bool:
    """Whether the score was still rising where the values ended. Nothing beats a score of 0."""
    values: list[Any] = [trial.settings[key] for trial in trials]
    if not all(type(value) in (int, float) for value in values) or not trials[best].score:
        return False
    as_good = {
        value for value, trial in zip(values, trials, strict=True) if trial.score == trials[best].score
    }
    return as_good in ({min(values)}, {max(values)}) and values[best] != 0


def search_warnings(group: Group) -> Iterator[str]:
    if len({len(choice.trials) for choice in group.choices if choice.trials}) > 1:
        yield "The searches differ in their number of trials, which favours the methods with more."
    edges = dict.fromkeys(
        f"{choice.method} at {key} = {choice.settings[key]}"
        for choice in group.choices
        for key in choice.at_edge
        if choice.settings
    )
    if edges:
        yield (
            f"{group.name}: these searches ended on the edge of their lists, so a better value may lie "
            f"beyond: {'; '.join(edges)}."
        )
