"""Turns the outcomes of a study's jobs into its result."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from importlib.metadata import version
from statistics import fmean

from vestige import __version__
from vestige.api.results import Study
from vestige.audits.classes.attacks.registry import DEFAULT_ATTACK, PAPER_ATTACK
from vestige.errors import unknown_name
from vestige.results.base import InputFile, Provenance
from vestige.results.study import RETRAIN, Cell, Choice, Group, Trial, without_ids
from vestige.study.engine.jobs import Failure, Job, Outcomes, best_trial
from vestige.study.engine.store import Facts, StoreEntry
from vestige.study.plan.planned import Plan, PlannedGroup, Search
from vestige.study.results.metrics import FIGURE_SETS, metric_of, own_metrics
from vestige.study.results.ranking import rank
from vestige.study.tasks.judgement import Figures, Judgement, rounded
from vestige.weights.probes import anamnesis_index

_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")


def gather(plan: Plan, outcomes: Outcomes, warnings: Sequence[str]) -> Study:
    setup, forgets = plan.setup, plan.setup.file.forgets
    groups, cells = [], []
    for planned in plan.groups:
        own = list(_cells(planned, outcomes, forgets))
        groups.append(_group(planned, own, outcomes, FIGURE_SETS[forgets].headline))
        cells += own
    names = list(dict.fromkeys(name for cell in cells for name in cell.figures))
    remarks = [remark for planned in plan.groups for remark in _remarks(planned, outcomes)]
    remarks += [remark for group in groups for remark in _search_warnings(group)]
    yours = own_metrics(setup.file)
    metrics = {name: yours.get(name) or metric_of(name, forgets) for name in names}
    remarks += [
        f"The table leaves out a column. {unknown_name('figure', name, names)}"
        for name in setup.file.table.columns
        if name not in names
    ]
    return Study(
        provenance=without_ids(_provenance(plan, outcomes)),
        warnings=list(dict.fromkeys([*setup.warnings, *warnings, *remarks])),
        name=setup.origin.name,
        forgets=forgets,
        data=setup.data.name,
        network=setup.file.network.name,
        headline=FIGURE_SETS[forgets].headline,
        attack=DEFAULT_ATTACK if forgets == "classes" else None,
        paper_attack=PAPER_ATTACK if forgets == "classes" else None,
        attacks=list(dict.fromkeys(name.partition("/")[0] for name in names if name.count("/") == 1)),
        conditions=setup.file.class_options.conditions,
        metrics=metrics,
        groups=groups,
        cells=cells,
    )


def _judgement(job: Job, outcomes: Outcomes) -> Judgement:
    outcome = outcomes[job]
    if isinstance(outcome, Failure):
        return Judgement(reason=outcome.reason)
    return Judgement.model_validate_json(outcome.read())


def _cells(group: PlannedGroup, outcomes: Outcomes, forgets: str) -> Iterator[Cell]:
    """Each is set beside the retrained model that comes before it: of the same seed and target."""
    retrained: Mapping[str, float] = {}
    for planned in group.cells:
        judgement, models = _judgement(planned.judgement, outcomes), _facts(planned.models, outcomes)
        figures = dict(judgement.figures)
        if judgement.verdict is not None:
            for extra in planned.extras:
                figures |= _judgement(extra, outcomes).figures
            trained = _facts((model.inputs.get("original", model) for model in planned.models), outcomes)
            spent = max((facts["epsilon"] for facts in trained if "epsilon" in facts), default=None)
            figures |= rounded(
                {"seconds": fmean(facts["seconds"] for facts in models), "epsilon_spent": spent}
            )
        if planned.method == RETRAIN:
            retrained = figures
        yield Cell(
            group=group.name,
            method=planned.method,
            forgotten=list(planned.forgotten),
            seed=planned.seed,
            verdict=judgement.verdict,
            reason=judgement.reason,
            figures=figures | rounded(_relative(figures, retrained, forgets)),
            notes=list(dict.fromkeys(note for facts in models for note in facts.get("notes", []))),
        )


def _facts(jobs: Iterable[Job], outcomes: Outcomes) -> list[Facts]:
    return [entry.facts for job in jobs if isinstance(entry := outcomes[job], StoreEntry)]


def _relative(ours: Mapping[str, float], theirs: Mapping[str, float], forgets: str) -> Figures:
    shared, gap = ours.keys() & theirs.keys(), FIGURE_SETS[forgets].gap
    figures: Figures = {}
    if "seconds" in shared and theirs["seconds"]:
        figures["relative_time"] = ours["seconds"] / theirs["seconds"]
    if shared.issuperset(gap):
        figures["avg_gap"] = fmean(abs(ours[name] - theirs[name]) for name in gap)
    if "probe_accuracy" in shared:
        figures["probe_excess"] = ours["probe_accuracy"] - theirs["probe_accuracy"]
    if "relearning_steps" in shared:
        steps, reference = int(ours["relearning_steps"]), int(theirs["relearning_steps"])
        figures["relative_relearning"] = anamnesis_index(steps, [reference])
    return figures


def _group(planned: PlannedGroup, cells: list[Cell], outcomes: Outcomes, headline: str) -> Group:
    pooled = {method: _judgement(job, outcomes) for method, job in planned.pooled.items()}
    headlines = {method: each.headline for method, each in pooled.items() if each.headline}
    standings, comparisons = rank(cells, headline, higher_wins=bool(pooled), headlines=headlines)
    verdicts = {
        name: each.model_dump(include={"verdict", "reason", "attack"}) for name, each in pooled.items()
    }
    return Group(
        name=planned.name,
        training_rows=planned.training_rows,
        epsilon=planned.epsilon,
        share=planned.share,
        standings=[each.model_copy(update=verdicts.get(each.method)) for each in standings],
        comparisons=comparisons,
        choices=[_choice(search, outcomes) for search in planned.searches],
    )


def _remarks(planned: PlannedGroup, outcomes: Outcomes) -> Iterator[str]:
    if len({(cell.seed, cell.forgotten) for cell in planned.cells}) == 1:
        yield f"{planned.name} has one run of each method, so all are tied. Add seeds to rank them."
    for cell in planned.cells:
        changed = all(facts.get("changed", True) for facts in _facts(cell.models, outcomes))
        if cell.method != "none" and not changed:
            yield f"{cell.method} had no effect on some models ({planned.name}). Check its settings."
        if isinstance(outcomes[cell.judgement], StoreEntry):
            pooled = [planned.pooled[cell.method]] if planned.pooled else []
            others = (outcomes[job] for job in (*cell.extras, *pooled))
            yield from (f"Figures are missing: {each.reason}" for each in others if isinstance(each, Failure))
    for job in planned.pooled.values() or [cell.judgement for cell in planned.cells]:
        yield from (f"{planned.name}: {warning}" for warning in _judgement(job, outcomes).warnings)


def _choice(search: Search, outcomes: Outcomes) -> Choice:
    config, jobs, trials = search.config, search.trials, []
    for call, job in zip(config.calls, jobs, strict=False):
        settings, outcome = {key: call.shown[key] for key in config.searched}, outcomes[job]
        if isinstance(outcome, Failure):
            trials.append(Trial(settings=settings, score=None, failure=outcome.reason))
        else:
            trials.append(Trial(settings=settings, score=round(outcome.facts["score"], 4)))
    best = best_trial(jobs, outcomes) if jobs else 0
    return Choice(
        method=config.label,
        forgotten=list(search.forgotten),
        settings=None if best is None else config.calls[best].shown,
        trials=trials,
        at_edge=[key for key in config.searched if best is not None and _is_at_edge(key, best, trials)],
    )


def _is_at_edge(key: str, best: int, trials: Sequence[Trial]) -> bool:
    """Whether the score was still rising where the values ended. Nothing beats a score of 0."""
    values = [value for trial in trials if isinstance(value := trial.settings[key], int | float)]
    if len(values) < len(trials) or isinstance(values[0], bool) or not trials[best].score:
        return False
    as_good = {
        value for value, trial in zip(values, trials, strict=True) if trial.score == trials[best].score
    }
    return as_good in ({min(values)}, {max(values)}) and values[best] != 0


def _search_warnings(group: Group) -> Iterator[str]:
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


def _provenance(plan: Plan, outcomes: Outcomes) -> Provenance:
    setup = plan.setup
    study = json.loads(setup.file.model_dump_json())
    study["training"] = json.loads(json.dumps(dataclasses.asdict(setup.spec.recipe)))
    study["devices"] = sorted({facts["device"] for facts in _facts(outcomes, outcomes) if "device" in facts})
    network = setup.spec.network
    weights = {"original": setup.given_original, "pretrained": network.start, **network.folder}
    study["network"]["digests"] = {name: each for name, each in weights.items() if each}
    counts = map(len, (setup.train, setup.validation, setup.test))
    rows = "{:,} training, {:,} validation and {:,} test rows".format(*counts)
    return Provenance(
        version=__version__,
        date=date.today(),
        inputs=[
            InputFile(role="study", name=setup.origin.name, sha256=setup.origin.sha256),
            InputFile(role="data", name=setup.data.name, sha256=setup.data.digest, reading=rows),
        ],
        settings={**study, "libraries": {name: version(name) for name in _LIBRARIES}},
    )
