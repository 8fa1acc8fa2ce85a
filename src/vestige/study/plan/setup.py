"""A study file joined with its data: everything checked and resolved before any job runs."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.data.dataset import DataSet
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.stats.arrays import Ints, Texts
from vestige.study.engine.jobs import Job, WorkerContext
from vestige.study.plan.data import Poison, poisoned, study_data
from vestige.study.plan.network import architecture_of, with_weights
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import StudyFile
from vestige.study.tasks.evidence import Predict, ScoreTexts
from vestige.study.tasks.model_spec import ModelSpec
from vestige.study.tasks.models import LoadOriginal, Privacy, Train
from vestige.study.tasks.rows import DataRows, stratified_order
from vestige.study.tasks.sources import Code, code_of
from vestige.training.recipe import Recipe
from vestige.training.settings import checked_value

_SPLIT_SEED = 0  # one split for all seeds, so that their retrained models are each other's references


@dataclass(frozen=True, eq=False)
class Setup:
    """`train` indexes the data's training part, `test` its test part, and `validation` both in a row.

    Each is in an order whose every prefix has an even mix of the classes.
    """

    file: StudyFile
    origin: Origin
    context: WorkerContext
    spec: ModelSpec
    given_original: str
    """The digest of the user's trained model, or empty."""
    train: Ints
    validation: Ints
    test: Ints
    poisons: dict[str, Poison]
    metrics: dict[str, Code]
    warnings: list[str]

    @property
    def data(self) -> DataSet:
        return self.context.data

    @cached_property
    def groups(self) -> Texts | None:
        return None if self.data.groups is None else self.data.groups.unified()

    def rows_at(self, positions: Ints) -> DataRows:
        start = len(self.data.y_train)
        return DataRows(positions[positions < start], positions[positions >= start] - start)

    def training(self, label: str, rows: Ints, seed: int, privacy: Privacy | None = None) -> Job:
        return Job(label, (Train(self.spec, rows, seed, privacy),))

    def original(self, seed: int) -> Job:
        if self.given_original:
            return Job("the given original", (LoadOriginal(self.given_original),))
        return self.training(f"original (seed {seed})", np.sort(self.train), seed)

    def outputs(self, model: Job, rows: DataRows) -> Job:
        task = Predict if self.data.has_classes else ScoreTexts
        return Job(f"outputs of {model.label}", (task(self.spec, rows),), {"model": model})

    def groups_of(self, rows: DataRows) -> Texts | None:
        # Triggered copies come after the last row that has a group, and are in no test of membership.
        return None if self.groups is None else self.groups.take(rows.positions(self.data), mode="clip")


def resolve(file: StudyFile, origin: Origin, data_dir: PathLike | None, download: bool) -> Setup:
    recipe, metrics = _recipe(file, origin), _metrics(file, origin)
    files: dict[str, bytes] = {}
    network = architecture_of(file.network, origin, files)
    found = study_data(file, origin, network, network.config(files), data_dir, download)
    if not found.has_classes:
        _check_language_study(file, origin)
    train, validation, test = _parts(found, file, origin)
    data, poisons = poisoned(found, train, test, file.requests, origin)
    if file.network.weights is not None and (poisons or file.records is not None):
        message = "cannot serve where the study decides what the original is trained on, as SWAP pairs and "
        raise origin.error(["network", "weights"], message + "poison do. Name other [requests] instead.")
    context = WorkerContext(data, files=files)
    prompts_and_answers = not data.has_classes and data.x_train.ndim == 2
    spec = ModelSpec(data.digest, file.data.augment, network, recipe, prompts_and_answers)
    if not network.folder and data.x_train.dtype.kind != "U":
        with origin.at("data"):
            spec.training_part(context)
    spec, given = with_weights(spec, file.network, origin, context, files)
    warnings = []
    if data.subset and data.name != file.data.name:
        warnings.append(f"Only a subset of {file.data.name} was found, so these figures are for {data.name}.")
    if given:
        warnings.append(
            f"The original is {file.network.weights}. It is taken to have been trained on the training rows, "
            "and on no test row, by the recipe under [training]; otherwise the references are no fair match."
        )
        if (validation < len(data.y_train)).any():
            warnings.append(
                "validation keeps rows from retraining that the original may have seen. Leave that key out."
            )
    return Setup(file, origin, context, spec, given, train, validation, test, poisons, metrics, warnings)


def _check_language_study(file: StudyFile, origin: Origin) -> None:
    if file.records is None:
        message = "its texts have no labels, so this is a language model, which is studied with [records]."
        raise origin.error(["data", "name"], message)
    if any(map(math.isfinite, file.records.epsilons)):
        raise origin.error(["records", "epsilons"], "private training is for classifiers.")


def _metrics(file: StudyFile, origin: Origin) -> dict[str, Code]:
    metrics = {}
    for name, section in file.metrics.items():
        with origin.at("metrics", name):
            metrics[name] = code_of(name if section.use is None else section.use, origin.folder)
    return metrics


def _recipe(file: StudyFile, origin: Origin) -> Recipe:
    known = [field.name for field in dataclasses.fields(Recipe)]
    for key, value in file.training.items():
        with origin.at("training", key):
            if key not in known:
                raise unknown_name("key", key, known)
            checked_value(Recipe, key, value)
    with origin.at("training"):
        return Recipe(**file.training)


def _parts(data: DataSet, file: StudyFile, origin: Origin) -> tuple[Ints, Ints, Ints]:
    """The rows to train on, to search on and to test on."""
    with origin.at("data", "train_rows"):
        pool = _first(data.y_train, file.data.train_rows)
    with origin.at("data", "test_rows"):
        test = _first(data.y_test, file.data.test_rows)
    if file.network.weights is not None and "validation" not in file.data.model_fields_set:
        # The user's original saw every training row, so retraining needs them all, and none is unseen.
        held = len(test) // 3 if file.searches else 0
        return pool, len(data.y_train) + test[:held], test[held:]
    if (held := round(file.data.validation * len(pool))) == len(pool):
        raise origin.error(["data", "validation"], "leaves no row to train on.")
    return pool[held:], pool[:held], test


def _first(labels: Ints, count: int | None) -> Ints:
    if count is not None and count > len(labels):
        raise InputError(f"asks for {count:,} rows, but the data has {len(labels):,}.")
    rows: Ints = stratified_order(labels, _SPLIT_SEED)[:count].astype(np.intp)
    return rows
