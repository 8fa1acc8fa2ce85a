"""Turns the outcomes of a study's jobs into its result."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from importlib.metadata import version
from itertools import chain
from statistics import fmean
from typing import Any

from vestige import __version__
from vestige.api.results import Study
from vestige.audits.classes.attacks.registry import DEFAULT_ATTACK, PAPER_ATTACK
from vestige.audits.records.gap import average_gap
from vestige.errors import unknown_name
from vestige.results.base import InputFile, Provenance
from vestige.results.study import RETRAIN, Cell, Group, Standing
from vestige.study.engine.jobs import Failure, Job, Outcomes
from vestige.study.engine.store import StoreEntry
from vestige.study.plan.planned import Plan, PlannedCell, PlannedGroup
from vestige.study.results.choices import choice_of, search_warnings
from vestige.study.results.metrics import metric_of, own_metrics
from vestige.study.results.ranking import rank
from vestige.study.tasks.judgement import Judgement, defined
from vestige.weights.relearning import anamnesis_index

_GAP_FIGURES = {
    "classes": ("train_forget_accuracy", "train_retain_accuracy", "retain_accuracy", "mia_efficacy"),
    "records": ("forget_accuracy", "retain_accuracy", "test_accuracy", "mia_efficacy"),
    "rows": ("forget_accuracy", "retain_accuracy", "test_accuracy", "mia_efficacy"),
}
_HEADLINES = {"classes": "distance", "records": "quality", "rows": "distance"}
_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")


def gather(plan: Plan, outcomes: Outcomes, warnings: Sequence[str], command: str | None) -> Study:
    setting, section = plan.setting, plan.setting.file.classes
    forgets = setting.file.forgets
    groups, cells = [], []
    for planned in plan.groups:
        own = _with_relative_figures([_cell(planned.name, cell, outcomes) for cell in planned.cells], forgets)
        groups.append(_group(planned, own, outcomes, _HEADLINES[forgets]))
        cells += own
    names = list(dict.fromkeys(name for cell in cells for name in cell.figures))
    remarks = [remark for planned in plan.groups for remark in _remarks(planned, outcomes)]
    remarks += [remark for group in groups for remark in search_warnings(group)]
    yours = own_metrics(setting.file)
    metrics = {name: yours.get(name) or metric_of(name, forgets) for name in names}
    remarks += [
        f"The table leaves out a column. {unknown_name('figure', name, names)}"
        for name in setting.file.table.columns
        if name not in names
    ]
    return Study(
        provenance=_provenance(plan, outcomes, command),
        warnings=list(dict.fromkeys([*setting.warnings, *warnings, *remarks])),
        name=setting.origin.name,
        forgets=forgets,
        data=setting.data.name,
        network=setting.file.network.name,
        headline=_HEADLINES[forgets],
        attack=DEFAULT_ATTACK if forgets == "classes" else None,
        paper_attack=PAPER_ATTACK if forgets == "classes" else None,
        attacks=list(dict.fromkeys(name.partition("/")[0] for name in names if name.count("/") == 1)),
        conditions={} if section is None else section.conditions,
        metrics=metrics,
        groups=groups,
        cells=cells,
    )


def _judgement(job: Job, outcomes: Outcomes) -> Judgement:
    outcome = outcomes[job]
    if isinstance(outcome, Failure):
        return Judgement(figures={}, reason=outcome.reason)
    return Judgement.model_validate_json(outcome.read())


def _cell(group: str, planned: PlannedCell, outcomes: Outcomes) -> Cell:
    judgement = _judgement(planned.judgement, outcomes)
    figures = dict(judgement.figures)
    if judgement.verdict is not None:
        for extra in planned.extras:
            figures.update(_judgement(extra, outcomes).figures)
        trained = [model.inputs.get("original", model) for model in planned.models]
        seconds = fmean(_facts("seconds", planned.models, outcomes))
        spent = max(_facts("epsilon", trained, outcomes), default=None)
        figures.update(defined({"seconds": seconds, "epsilon_spent": spent}))
    return Cell(
        group=group,
        method=planned.method,
        forgotten=list(planned.forgotten),
        seed=planned.seed,
        verdict=judgement.verdict,
        reason=judgement.reason,
        figures=figures,
        notes=list(dict.fromkeys(chain(*_facts("notes", planned.models, outcomes)))),
    )


def _facts(name: str, jobs: Sequence[Job], outcomes: Outcomes) -> list[Any]:
    entries = [outcomes[job] for job in jobs]
    return [entry.facts[name] for entry in entries if isinstance(entry, StoreEntry) and name in entry.facts]


def _with_relative_figures(cells: list[Cell], forgets: str) -> list[Cell]:
    """Set each cell beside the retrained model of the same seed that forgot the same thing."""
    retrained = {(cell.seed, *cell.forgotten): cell.figures for cell in cells if cell.method == RETRAIN}
    relative = [_relative(cell.figures, retrained[cell.seed, *cell.forgotten], forgets) for cell in cells]
    return [
        cell.model_copy(update={"figures": {**cell.figures, **defined(more)}})
        for cell, more in zip(cells, relative, strict=True)
    ]


def _relative(
    ours: Mapping[str, float], theirs: Mapping[str, float], forgets: str
) -> dict[str, float | None]:
    shared, gap = ours.keys() & theirs.keys(), _GAP_FIGURES[forgets]
    figures: dict[str, float | None] = {}
    if "seconds" in shared and theirs["seconds"]:
        figures["relative_time"] = ours["seconds"] / theirs["seconds"]
    if shared.issuperset(gap):
        figures["avg_gap"] = average_gap([ours[name] for name in gap], [theirs[name] for name in gap])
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

    def with_pooled_verdict(standing: Standing) -> Standing:
        if standing.method not in pooled:
            return standing
        return standing.model_copy(
            update=pooled[standing.method].model_dump(include={"verdict", "reason", "attack"})
        )

    return Group(
        name=planned.name,
        training_rows=planned.training_rows,
        epsilon=planned.epsilon,
        share=planned.share,
        standings=list(map(with_pooled_verdict, standings)),
        comparisons=comparisons,
        choices=[choice_of(search, outcomes) for search in planned.searches],
    )


def _remarks(planned: PlannedGroup, outcomes: Outcomes) -> Iterator[str]:
    if len({(cell.seed, cell.forgotten) for cell in planned.cells}) == 1:
        yield f"{planned.name} has one run of each method, so all are tied. Add seeds to rank them."
    for cell in planned.cells:
        if cell.method != "none" and not all(_facts("changed", cell.models, outcomes)):
            yield f"{cell.method} had no effect on some models ({planned.name}). Check its settings."
        if isinstance(outcomes[cell.judgement], StoreEntry):
            pooled = [planned.pooled[cell.method]] if planned.pooled else []
            others = (outcomes[job] for job in (*cell.extras, *pooled))
            yield from (f"Figures are missing: {each.reason}" for each in others if isinstance(each, Failure))
    for job in planned.pooled.values() or [cell.judgement for cell in planned.cells]:
        yield from (f"{planned.name}: {warning}" for warning in _judgement(job, outcomes).warnings)


def _provenance(plan: Plan, outcomes: Outcomes, command: str | None) -> Provenance:
    setting = plan.setting
    study = json.loads(setting.file.model_dump_json())
    study["training"] = json.loads(json.dumps(dataclasses.asdict(setting.blueprint.recipe)))
    study["devices"] = sorted(set(_facts("device", list(outcomes), outcomes)))
    network = setting.blueprint.network
    weights = {"original": setting.given_original, "pretrained": network.start, **network.folder}
    study["network"]["digests"] = {name: each for name, each in weights.items() if each}
    counts = map(len, (setting.train, setting.validation, setting.test))
    rows = "{:,} training, {:,} validation and {:,} test rows".format(*counts)
    return Provenance(
        version=__version__,
        date=date.today(),
        inputs=[
            InputFile(role="study", name=setting.origin.name, sha256=setting.origin.sha256),
            InputFile(role="data", name=setting.data.name, sha256=setting.data.digest, reading=rows),
        ],
        settings={**study, "libraries": {name: version(name) for name in _LIBRARIES}},
        command=command,
    )
