"""A study file joined with its data: everything checked and resolved before any job runs."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from vestige.datasets.dataset import DataSet
from vestige.datasets.loading import is_named, load_dataset
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Workbench
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import StudyFile
from vestige.study.tasks.models import Blueprint
from vestige.study.tasks.rows import evenly_shuffled
from vestige.training.devices import seeded
from vestige.training.recipe import Recipe
from vestige.training.settings import checked_value

_SPLIT_SEED = 0  # one split for all seeds, so that their retrained models are each other's references


@dataclass(frozen=True, eq=False)
class Setting:
    """`train` and `validation` index the data's training part, and `test` its test part.

    Each is in an order whose every prefix has an even mix of the classes.
    """

    file: StudyFile
    origin: Origin
    data: DataSet
    blueprint: Blueprint
    train: Ints
    validation: Ints
    test: Ints
    warnings: list[str]

    @property
    def bench(self) -> Workbench:
        return Workbench(self.data)


def resolve(file: StudyFile, origin: Origin, data_dir: PathLike | None, download: bool) -> Setting:
    recipe = _recipe(file, origin)
    with origin.at("data", "name"):
        data = _load(file, origin, data_dir, download)
    blueprint = Blueprint(data.digest, file.data.augment, file.network, recipe)
    with origin.at("data", "augment"):
        blueprint.training_part(data)
    with origin.at("network"), seeded(0):
        blueprint.factory(data)()
    with origin.at("data", "train_rows"):
        pool = _first(data.y_train, file.data.train_rows)
    with origin.at("data", "test_rows"):
        test = _first(data.y_test, file.data.test_rows)
    held = round(file.data.validation * len(pool))
    if held == len(pool):
        raise origin.error(["data", "validation"], "leaves no row to train on.")
    warnings = []
    if data.subset and data.name != file.data.name:
        warnings.append(f"Only a subset of {file.data.name} was found, so these figures are for {data.name}.")
    return Setting(file, origin, data, blueprint, pool[held:], pool[:held], test, warnings)


def _recipe(file: StudyFile, origin: Origin) -> Recipe:
    known = [field.name for field in dataclasses.fields(Recipe)]
    for key, value in file.training.items():
        with origin.at("training", key):
            if key not in known:
                raise unknown_name("key", key, known)
            checked_value(Recipe, key, value)
    with origin.at("training"):
        return Recipe(**file.training)


def _load(file: StudyFile, origin: Origin, data_dir: PathLike | None, download: bool) -> DataSet:
    section = file.data
    beside = origin.folder / section.name
    source = beside if not is_named(section.name) and beside.exists() else section.name
    try:
        return load_dataset(
            source,
            data_dir,
            download=download,
            label_column=section.label_column,
            image_size=section.image_size,
        )
    except InputError as error:
        if "downloading is off" in str(error):
            raise InputError(f"{error} Or add --download.") from error
        raise


def _first(labels: Ints, count: int | None) -> Ints:
    if count is not None and count > len(labels):
        raise InputError(f"asks for {count:,} rows, but the data has {len(labels):,}.")
    rows: Ints = evenly_shuffled(labels, _SPLIT_SEED)[:count].astype(np.intp)
    return rows
