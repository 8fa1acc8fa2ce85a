"""The jobs that judge every method on a request against its own retrainings, be it for classes or rows."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Job, Task
from vestige.study.plan.methods import method_configs
from vestige.study.plan.planned import Export, PlannedCell, PlannedGroup, Run, Search
from vestige.study.plan.setup import Setup
from vestige.study.tasks.rows import DataRows, SplitRows


@dataclass(frozen=True, eq=False)
class DeletionRequest:
    """What a request takes out of the training rows, and how the result is judged.

    Attributes:
        classes: The forgotten classes, with those of earlier requests.
        forget: What this request adds to the earlier ones.
        searched: The rows on which a search measures the forget accuracy.
        evaluated: The rows that each model is run on.
        judge: Gives the judging task for a seed.
        after: The request whose models this one goes on from.
    """

    label: str
    folder: str
    retain: Ints
    forget: Ints
    searched: Ints
    evaluated: DataRows
    judge: Callable[[int], Task]
    references: int
    after: "DeletionRequest | None"
    classes: tuple[int, ...] = ()
    split: SplitRows | None = None


def request_folder(name: str) -> str:
    return f"request-{quote(name, safe='')}"


def reference_seeds(seed: int, seeds: Sequence[int], count: int) -> list[int]:
    """The other seeds' retrained models serve as references, with new seeds where those are too few."""
    unused = (each for each in itertools.count() if each not in seeds)
    return list(itertools.islice((each for each in itertools.chain(seeds, unused) if each != seed), count))


class Planner:
    """Plans one group after another, and remembers their models for the requests that follow."""

    search_each = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._models: dict[tuple[DeletionRequest, int, str], Job] = {}

    def features(self, model: Job) -> Job | None:
        """The job for the model's features, if the judge is to get those too."""
        return None

    def extras(
        self, request: DeletionRequest, run: Run, outputs: Job, models: Mapping[Run, Job]
    ) -> list[Job]:
        """Jobs that add figures to a cell. `models` are all that its method made in the group."""
        return run.metrics(models[run])

    def group(self, name: str, requests: Sequence[DeletionRequest]) -> PlannedGroup:
        setup = self.setup
        configs = method_configs(setup.file, setup.origin, name)
        runs = {self._run(request, seed): request for request in requests for seed in setup.file.seeds}
        searches: dict[tuple[str, tuple[str, ...]], Search] = {}
        models: dict[str, dict[Run, Job]] = {config.label: {} for config in configs}
        for (run, request), config in itertools.product(runs.items(), configs):
            method, own = config.label, run
            if request.after is not None:
                own = replace(run, original=self._models[request.after, run.seed, method])
            scope = run.class_names if self.search_each and len(config.calls) > 1 else ()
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
        def exported(name: str, model: Job) -> Export:
            outputs, rows = self.setup.outputs(model, request.evaluated), request.split or request.evaluated
            export = Export(f"{request.folder}/seed-{run.seed}", name, outputs, rows, self.features(model))
            group.exports.append(export)
            return export

        shared = {"original": exported("original", run.original)}
        for number, seed in enumerate(
            reference_seeds(run.seed, self.setup.file.seeds, request.references), 1
        ):
            shared[f"reference-{number}"] = exported(f"reference-{number}", self._retrained(request, seed))
        for method, own in models.items():
            roles = {"model": exported(method, own[run]), **shared}
            inputs = {role: each.outputs for role, each in roles.items()}
            inputs |= {f"features/{role}": each.features for role, each in roles.items() if each.features}
            judgement = Job(f"verdict on {own[run].label}", (request.judge(run.seed),), inputs)
            extras = self.extras(request, run, inputs["model"], own)
            group.cells.append(PlannedCell(method, run.class_names, run.seed, [own[run]], judgement, extras))

    def _run(self, request: DeletionRequest, seed: int) -> Run:
        label, models = (
            f"{request.label}, seed {seed}",
            (self.setup.original(seed), self._retrained(request, seed)),
        )
        return Run(self.setup, label, *models, request.retain, request.forget, request.classes, seed)

    def _retrained(self, request: DeletionRequest, seed: int) -> Job:
        return self.setup.training(f"retrain ({request.label}, seed {seed})", request.retain, seed)
