"""The [data] table: a data set with each row's id and group."""

from dataclasses import dataclass, field, replace

import numpy as np

from vestige.data.dataset import DataSet
from vestige.data.loading import is_named, load_dataset, locate_dataset
from vestige.data.own import as_dataset, held_out_rows, read_rows, without_classes
from vestige.data.rows import ColumnChoice, IdColumns
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.stats.arrays import Mask, Texts
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import DataSection

_VALIDATION = ("val", "valid", "validation", "dev")


@dataclass(frozen=True, eq=False)
class StudyData:
    """`ids` and `groups` are those of the training part, followed by those of the test part."""

    data: DataSet
    ids: Texts
    groups: Texts | None = None
    id_columns: IdColumns = field(default_factory=IdColumns)


def study_data(
    section: DataSection,
    origin: Origin,
    data_dir: PathLike | None,
    download: bool,
    *,
    pretrained: bool,
    texts: bool,
    causal: bool,
    trained: bool,
) -> StudyData:
    """A `causal` model is a language model on texts without labels, and otherwise a classifier.

    `trained` says that the original is the user's own, so only they know which rows it has not seen.
    """
    with origin.at("data", "name"):
        if is_named(section.name):
            found = _named(section, data_dir, download)
        else:
            found = _own(section, origin, data_dir, texts, causal, trained)
    if section.classes:
        with origin.at("data", "classes"):
            found = _only(section.classes, found)
    for key in ("mean", "std", "augment"):
        if pretrained and key in section.model_fields_set:
            raise origin.error(["data", key], "does not apply: a Hugging Face model prepares its own inputs.")
    data = found.data
    return replace(found, data=replace(data, mean=section.mean or data.mean, std=section.std or data.std))


def _named(section: DataSection, data_dir: PathLike | None, download: bool) -> StudyData:
    if section.text_column or section.group_column:
        raise InputError(f"text_column and group_column are for your own tables, not for {section.name}.")
    try:
        data = load_dataset(
            section.name,
            data_dir,
            download=download,
            label_column=section.label_column,
            image_size=section.image_size,
        )
    except InputError as error:
        if "downloading is off" in str(error):
            raise InputError(f"{error} Or add --download.") from error
        raise
    return StudyData(data, np.arange(len(data.y_train) + len(data.y_test)).astype(np.str_))


def _own(
    section: DataSection, origin: Origin, data_dir: PathLike | None, texts: bool, causal: bool, trained: bool
) -> StudyData:
    beside = origin.folder / section.name
    path = locate_dataset(beside if beside.exists() else section.name, data_dir)
    assert path is not None
    choice = ColumnChoice(section.label_column, tuple(section.text_column), section.group_column, texts=texts)
    rows = read_rows(path, choice)
    if causal and rows.labels is None and isinstance(rows.x, list):
        rows = without_classes(rows)
    marks = np.full(len(rows.x), "train") if rows.split is None else rows.split
    validation, test = np.isin(marks, _VALIDATION), marks == "test"
    if trained and not (validation | test).any():
        raise InputError(
            f"{rows.source}: marks no rows as held out, so your weights might be tested on rows that they "
            "were trained on. Add a column (or array) named split that says train or test for each row, or "
            "put images in folders train and test."
        )
    # Validation rows are never trained on. They are the test rows, unless others are marked as that.
    unused = validation & test.any()
    notes = (f"{unused.sum():,} rows marked for validation were left out",) if unused.any() else ()
    rows = replace(rows, split=np.where(validation, "test", marks), notes=(*rows.notes, *notes))
    data = as_dataset(rows, path.resolve().stem, section.image_size)
    assert rows.labels is not None
    order = np.argsort(held_out_rows(rows, rows.labels), kind="stable")
    ids = order.astype(np.str_) if rows.ids is None else rows.ids[order]
    found = StudyData(data, ids, None if rows.groups is None else rows.groups[order], rows.id_columns)
    return _subset(found, ~unused[order]) if unused.any() else found


def _only(names: list[str], found: StudyData) -> StudyData:
    data = found.data
    for name in names:
        if name not in data.class_names:
            raise unknown_name("class", name, data.class_names)
    if len(names) < 2:
        raise InputError("a classifier needs two.")
    index = np.array([names.index(name) if name in names else -1 for name in data.class_names])
    data = replace(data, y_train=index[data.y_train], y_test=index[data.y_test], class_names=tuple(names))
    return _subset(replace(found, data=data), np.r_[data.y_train, data.y_test] >= 0)


def _subset(found: StudyData, kept: Mask) -> StudyData:
    data = found.data
    train, test = np.split(kept, [len(data.y_train)])
    data = replace(
        data,
        x_train=data.x_train[train],
        y_train=data.y_train[train],
        x_test=data.x_test[test],
        y_test=data.y_test[test],
    )
    return StudyData(
        data, found.ids[kept], None if found.groups is None else found.groups[kept], found.id_columns
    )
