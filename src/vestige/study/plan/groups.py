"""The jobs that judge every method on a request against its own retrainings, be it for classes or rows."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.classes.attacks.registry import find_attack
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Job
from vestige.study.plan.methods import method_configs
from vestige.study.plan.planned import Export, PlannedCell, PlannedGroup, Run, Search
from vestige.study.plan.setup import Setup
from vestige.study.tasks.class_judging import JudgeClasses, OwnAttack
from vestige.study.tasks.evidence import Features
from vestige.study.tasks.extras import Distances, ProbeWeights
from vestige.study.tasks.record_judging import JudgeRows
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import code_of


@dataclass(frozen=True, eq=False)
class DeletionRequest:
    """What a request takes out of the training rows, and how the result is judged.

    Attributes:
        forget: What this request adds to the earlier ones.
        searched: The rows on which a search measures the forget accuracy.
        after: The request whose models this one goes on from.
    """

    label: str
    folder: str
    retain: Ints
    forget: Ints
    searched: Ints
    judge: JudgeClasses | JudgeRows
    references: int
    after: "DeletionRequest | None"

    @property
    def classes(self) -> tuple[int, ...]:
        """The forgotten classes, with those of earlier requests."""
        return self.judge.classes if isinstance(self.judge, JudgeClasses) else ()


def reference_seeds(seed: int, seeds: Sequence[int], count: int) -> list[int]:
    """The other seeds' retrained models serve as references, with new seeds where those are too few."""
    unused = (each for each in itertools.count() if each not in seeds)
    return list(itertools.islice((each for each in itertools.chain(seeds, unused) if each != seed), count))


class Planner:
    """Plans one group after another, and remembers their models for the requests that follow."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._options = setup, setup.file.class_options
        self._models: dict[tuple[DeletionRequest, int, str], Job] = {}
        with setup.origin.at("classes", "attacks"):
            self._attacks = [
                code_of(each, setup.origin.folder, find_attack) for each in self._options.attacks
            ]

    def group(self, name: str, requests: Sequence[DeletionRequest]) -> PlannedGroup:
        setup = self._setup
        configs = method_configs(setup.file, setup.origin, name)
        runs = {self._run(request, seed): request for request in requests for seed in setup.file.seeds}
        searches: dict[tuple[str, tuple[str, ...]], Search] = {}
        models: dict[str, dict[Run, Job]] = {config.label: {} for config in configs}
        for (run, request), config in itertools.product(runs.items(), configs):
            method, own = config.label, run
            if request.after is not None:
                own = replace(run, original=self._models[request.after, run.seed, method])
            scope = run.class_names if self._options.search_each and len(config.calls) > 1 else ()
            if (method, scope) not in searches:  # so the first seed and target serve the rest
                searches[method, scope] = Search(config, own.trials(config, request.searched), scope)
            models[method][run] = self._models[request, run.seed, method] = own.model(searches[method, scope])
        group = PlannedGroup(name, len(setup.train), list(searches.values()))
        for run, request in runs.items():
            self._add_cells(group, request, run, models)
        return group

    def _add_cells(
        self, group: PlannedGroup, request: DeletionRequest, run: Run, models: Mapping[str, Mapping[Run, Job]]
    ) -> None:
        setup, judge = self._setup, replace(request.judge, seed=run.seed)
        rows = judge.rows if isinstance(judge, JudgeClasses) else judge.split(judge.requests[-1])

        def exported(name: str, model: Job) -> Export:
            features = None
            if run.classes and self._options.features:
                task = Features(setup.spec, DataRows(test=judge.rows.test))
                features = Job(f"features of {model.label}", (task,), {"model": model})
            folder = f"{request.folder}/seed-{run.seed}"
            group.exports.append(Export(folder, name, setup.outputs(model, judge.rows), rows, features))
            return group.exports[-1]

        shared = {"original": exported("original", run.original)}
        for number, seed in enumerate(reference_seeds(run.seed, setup.file.seeds, request.references), 1):
            shared[f"reference-{number}"] = exported(f"reference-{number}", self._retrained(request, seed))
        for method, own in models.items():
            roles = {"model": exported(method, own[run]), **shared}
            inputs = {role: each.outputs for role, each in roles.items()}
            inputs |= {f"features/{role}": each.features for role, each in roles.items() if each.features}
            judgement = Job(f"verdict on {own[run].label}", (judge,), inputs)
            extras = [*self._class_extras(run, judge.rows, inputs["model"], own)] if run.classes else []
            extras += run.metrics(own[run])
            group.cells.append(PlannedCell(method, run.class_names, run.seed, [own[run]], judgement, extras))

    def _class_extras(
        self, run: Run, rows: DataRows, outputs: Job, models: Mapping[Run, Job]
    ) -> Iterator[Job]:
        """Jobs that add figures to a cell. `models` are all that its method made in the group."""
        setup, model = self._setup, models[run]
        inputs = {"model": model, "original": run.original}
        # The runs that start from the same original, and forget other classes.
        others = [
            job
            for other, job in models.items()
            if other.seed == run.seed and set(other.classes).isdisjoint(run.classes)
        ]
        peers = {f"other-{number}": other for number, other in enumerate(others[: Distances.MOST_OTHERS])}
        yield Job(
            f"distances of {model.label}", (Distances(setup.spec),), inputs | peers, optional_inputs=True
        )
        if self._options.probes:
            fitted = np.sort(setup.train[: max(ProbeWeights.ROWS, 20 * len(setup.data.class_names))])
            steps = self._options.relearning_steps
            probe = ProbeWeights(setup.spec, DataRows(fitted, rows.test), run.classes, steps, run.seed)
            yield Job(f"probes of {model.label}", (probe,), inputs)
        for attack in self._attacks:
            task = OwnAttack(setup.data.digest, rows, run.classes, attack)
            yield Job(f"{attack.name} on {model.label}", (task,), {"model": outputs})

    def _run(self, request: DeletionRequest, seed: int) -> Run:
        label = f"{request.label}, seed {seed}"
        models = self._setup.original(seed), self._retrained(request, seed)
        return Run(self._setup, label, *models, request.retain, request.forget, request.classes, seed)

    def _retrained(self, request: DeletionRequest, seed: int) -> Job:
        return self._setup.training(f"retrain ({request.label}, seed {seed})", request.retain, seed)
