"""The [data] table."""

from dataclasses import replace

import numpy as np

from vestige.data.dataset import DataSet
from vestige.data.loading import as_dataset, is_named, load_rows
from vestige.data.rows import Schema
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.files import PathLike
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import DataSection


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
) -> DataSet:
    """A `causal` model is a language model on texts without labels, and otherwise a classifier.

    `trained` says that the original is the user's own, so only they know which rows it has not seen.
    """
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
        if causal and rows.labels is None and isinstance(rows.x, list):
            rows = replace(rows, labels=np.zeros(len(rows), np.intp))
        data = as_dataset(rows, section.image_size, named=named)
    if section.classes:
        with origin.at("data", "classes"):
            data = _only(data.class_names.find(section.classes), data)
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


def _only(kept: list[int], data: DataSet) -> DataSet:
    if len(kept) < 2:
        raise InputError("a classifier needs two.")
    index = np.array([kept.index(label) if label in kept else -1 for label in range(len(data.class_names))])
    names = Classes(data.class_names[label] for label in kept)
    data = replace(data, y_train=index[data.y_train], y_test=index[data.y_test], class_names=names)
    return data.keeping(np.r_[data.y_train, data.y_test] >= 0)
