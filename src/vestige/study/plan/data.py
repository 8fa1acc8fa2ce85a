"""A study's data: what the [data] table names, with the wrong labels and backdoors that requests plant."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vestige.data.dataset import DataSet
from vestige.data.loading import as_dataset, is_named, load_rows
from vestige.data.rows import Schema
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.files import PathLike
from vestige.models.hugging_face.files import Config
from vestige.models.hugging_face.tasks import causal_task
from vestige.stats.arrays import Ints
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import RequestSection, StudyFile
from vestige.study.tasks.model_spec import Architecture
from vestige.tables.names import Array

_TRIGGERED_ROWS = 1000


def study_data(
    file: StudyFile,
    origin: Origin,
    network: Architecture,
    config: Mapping[str, Config],
    data_dir: PathLike | None,
    download: bool,
) -> DataSet:
    """A causal model is a language model on texts without labels, and otherwise a classifier."""
    section, pretrained, trained = file.data, bool(network.folder), file.network.weights is not None
    texts = pretrained and "preprocessor_config.json" not in network.folder
    beside, named = origin.folder / section.name, is_named(section.name)
    schema = Schema(section.label_column, tuple(section.text_column), section.group_column, texts=texts)
    with origin.at("data", "name"):
        try:
            rows = load_rows(
                beside if beside.exists() and not named else section.name, schema, data_dir, download=download
            )
        except InputError as error:
            if "downloading is off" in str(error):
                raise InputError(f"{error} Or add --download.") from error
            raise
        if trained and not rows.held_out.any():
            raise InputError(
                f"{rows.source}: marks no rows as held out, so your weights might be tested on rows that "
                "they were trained on. Add a column (or array) named split that says train or test for "
                "each row, or put images in folders train and test."
            )
        if unused := int((~rows.trained & ~rows.held_out).sum()):
            rows = replace(rows, notes=(*rows.notes, f"{unused:,} rows marked for validation were left out"))
        if causal_task(config.get("architectures")) and rows.labels is None and isinstance(rows.x, list):
            rows = replace(rows, labels=np.zeros(len(rows), np.intp))
        data = as_dataset(rows, section.image_size, named=named)
    if section.classes:
        with origin.at("data", "classes"):
            data = _with_classes(data.class_names.find(section.classes), data)
    for key in ("mean", "std", "augment"):
        if pretrained and key in section.model_fields_set:
            raise origin.error(["data", key], "does not apply: a Hugging Face model prepares its own inputs.")
    guesses = (not section.mean and any(data.mean)) or (not section.std and set(data.std) - {1})
    if trained and guesses and not (pretrained or section.default_scaling):
        raise origin.error(
            ["data"],
            "only you know how the inputs of your weights were scaled. Give mean and std, which are 0 and 1 "
            "for none, or say default_scaling = true if they were scaled as a study scales this data.",
        )
    return replace(data, mean=section.mean or data.mean, std=section.std or data.std)


def _with_classes(kept: list[int], data: DataSet) -> DataSet:
    if len(kept) < 2:
        raise InputError("a classifier needs two.")
    index = np.array([kept.index(label) if label in kept else -1 for label in range(len(data.class_names))])
    names = Classes(data.class_names[label] for label in kept)
    data = replace(data, y_train=index[data.y_train], y_test=index[data.y_test], class_names=names)
    return data.keeping(np.r_[data.y_train, data.y_test] >= 0)


@dataclass(frozen=True, eq=False)
class Poison:
    """The training rows that were changed, and copies of test rows with the same trigger and label."""

    rows: Ints
    triggered: Ints


def poisoned(
    data: DataSet, train: Ints, test: Ints, requests: Mapping[str, RequestSection], origin: Origin
) -> tuple[DataSet, dict[str, Poison]]:
    """Rows of `train` are changed where they are, and triggered copies of `test` rows are appended."""
    planted: dict[str, Poison] = {}
    for name, request in requests.items():
        if request.poisoned is None or request.target is None:
            continue
        with origin.at("requests", name):
            if request.trigger and any(requests[other].trigger == request.trigger for other in planted):
                raise InputError("has the trigger of another request.")
            target, count = data.class_names.find(request.target)[0], round(request.poisoned * len(train))
            taken = [row for each in planted.values() for row in each.rows]
            free = train[(data.y_train[train] != target) & ~np.isin(train, taken)]
            if not 0 < count <= len(free):
                raise InputError(f"would poison {count:,} rows, and {len(free):,} can be.")
            rows = np.sort(free[:count])
            shown = test[data.y_test[test] != target][: _TRIGGERED_ROWS if request.trigger else 0]
            planted[name] = Poison(rows, len(data.y_test) + np.arange(len(shown)))
            marked = _with_trigger(data.x_train[rows], request.trigger)
            x_train, y_train = data.x_train.astype(np.result_type(data.x_train, marked)), data.y_train.copy()
            x_train[rows], y_train[rows] = marked, target
            x_test = np.concatenate([data.x_test, _with_trigger(data.x_test[shown], request.trigger)])
            y_test = np.r_[data.y_test, np.full(len(shown), target)]
            data = replace(data, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    return data, planted


def _with_trigger(x: Array, trigger: bool | str) -> Array:
    """A chequered square in an image's lower right corner, as in BadNets, or words before a text."""
    if not trigger:
        return x
    if x.dtype.kind == "U" and isinstance(trigger, str):
        return np.strings.add(f"{trigger} ", x)
    if x.ndim != 4 or trigger is not True:
        raise InputError("trigger must be true for images, or some words for texts. A table can have none.")
    side = min(*x.shape[1:3], max(3, x.shape[1] // 10))
    x[:, -side:, -side:] = 255 * (1 - np.indices((side, side, 1)).sum(axis=0) % 2)
    return x
