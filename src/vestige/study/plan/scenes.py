"""The jobs that judge every method on a request against its own retrainings, be it for classes or rows."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from vestige.stats.arrays import Ints, Texts
from vestige.study.engine.jobs import Job, Task
from vestige.study.plan.entrants import entrants_of
from vestige.study.plan.planned import (
    Export,
    PlannedCell,
    PlannedGroup,
    PlannedRequest,
    Search,
    original_job,
    outputs_job,
    training_job,
)
from vestige.study.plan.setting import Setting
from vestige.study.tasks.evidence import Features
from vestige.study.tasks.rows import DataRows


@dataclass(frozen=True, eq=False)
class Forgetting:
    """What a request takes out of the training rows, and how the result is judged.

    Attributes:
        names: The forgotten classes, with those of earlier requests.
        forget: What this request adds to the earlier ones.
        searched: The rows on which a search measures the forget accuracy.
        shown: The rows that each model is run on.
        judge: Gives the judging task for a seed.
        features: Whether the judge also gets each model's features on the test rows.
        after: The request whose models this one goes on from.
    """

    label: str
    folder: str
    names: tuple[str, ...]
    classes: tuple[int, ...]
    retain: Ints
    forget: Ints
    searched: Ints
    shown: DataRows
    judge: Callable[[int], Task]
    references: int
    split: Texts | None = None
    features: bool = False
    after: "Forgetting | None" = None


@dataclass(frozen=True, eq=False)
class Scene:
    """One thing to forget and one seed. `shared` has the original and the references, by role."""

    forgetting: Forgetting
    request: PlannedRequest
    shared: dict[str, Job]


Extras = Callable[[Scene, Job, Job, Mapping[Scene, Job]], tuple[Job, ...]]
"""More jobs for a cell, from its scene, model and outputs, and all the method's models in the group."""


def reference_seeds(seed: int, seeds: Sequence[int], count: int) -> list[int]:
    """The other seeds' retrained models serve as references, with new seeds where those are too few."""
    unused = (each for each in itertools.count() if each not in seeds)
    return list(itertools.islice((each for each in itertools.chain(seeds, unused) if each != seed), count))


class Planner:
    """Plans one group after another, and remembers their models for the requests that follow."""

    def __init__(
        self, setting: Setting, extras: Extras = lambda *_: (), *, search_each: bool = False
    ) -> None:
        self._setting, self._extras, self._search_each = setting, extras, search_each
        self._models: dict[tuple[Forgetting, int, str], Job] = {}

    def group(self, name: str, forgettings: Sequence[Forgetting]) -> PlannedGroup:
        setting = self._setting
        entrants = entrants_of(setting.file, setting.origin, name)
        scenes = [self._scene(each, seed) for each in forgettings for seed in setting.file.seeds]
        searches: dict[tuple[str, tuple[str, ...]], Search] = {}
        models: dict[str, dict[Scene, Job]] = {entrant.label: {} for entrant in entrants}
        for scene, entrant in itertools.product(scenes, entrants):
            forgetting, request, method = scene.forgetting, scene.request, entrant.label
            if forgetting.after is not None:
                request = replace(request, original=self._models[forgetting.after, request.seed, method])
            scope = forgetting.names if self._search_each and len(entrant.calls) > 1 else ()
            if (method, scope) not in searches:  # so the first seed and target serve the rest
                searches[method, scope] = Search(entrant, request.trials(entrant, forgetting.searched), scope)
            model = request.model(searches[method, scope])
            models[method][scene] = self._models[forgetting, request.seed, method] = model
        cells = []
        exports: list[Export] = []
        for scene in scenes:
            forgetting, seed = scene.forgetting, scene.request.seed
            folder, shown = f"{forgetting.folder}/seed-{seed}", forgetting.shown
            everyone = {**scene.shared, **{method: own[scene] for method, own in models.items()}}
            evidence = {
                name: Export(
                    folder,
                    name,
                    outputs_job(setting, model, shown),
                    shown,
                    forgetting.split,
                    self._features(model, forgetting),
                )
                for name, model in everyone.items()
            }
            for method, own in models.items():
                model, roles = (
                    own[scene],
                    {"model": evidence[method]} | {r: evidence[r] for r in scene.shared},
                )
                inputs = {role: each.outputs for role, each in roles.items()}
                inputs |= {f"features/{role}": each.features for role, each in roles.items() if each.features}
                judgement = Job(f"verdict on {model.label}", (forgetting.judge(seed),), inputs)
                extras = self._extras(scene, model, inputs["model"], own) + scene.request.metrics(model)
                cells.append(PlannedCell(method, forgetting.names, seed, (model,), judgement, extras))
            exports += evidence.values()
        return PlannedGroup(name, len(setting.train), list(searches.values()), cells, exports)

    def _features(self, model: Job, forgetting: Forgetting) -> Job | None:
        task = Features(self._setting.blueprint, DataRows(test=forgetting.shown.test))
        return Job(f"features of {model.label}", (task,), {"model": model}) if forgetting.features else None

    def _scene(self, forgetting: Forgetting, seed: int) -> Scene:
        setting = self._setting

        def retrained(seed: int) -> Job:
            return training_job(
                setting, f"retrain ({forgetting.label}, seed {seed})", forgetting.retain, seed
            )

        original, label = original_job(setting, seed), f"{forgetting.label}, seed {seed}"
        rows = (forgetting.retain, forgetting.forget, forgetting.classes)
        others = reference_seeds(seed, setting.file.seeds, forgetting.references)
        references = {f"reference-{number}": retrained(other) for number, other in enumerate(others, 1)}
        request = PlannedRequest(setting, label, original, retrained(seed), *rows, seed)
        return Scene(forgetting, request, {"original": original, **references})
