"""A deletion request laid over a model and its data: what is forgotten, what is kept, what is audited."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vestige.data.id_lists import read_ids
from vestige.data.images import Framing
from vestige.data.own import draw_test_rows
from vestige.data.rows import ColumnChoice, Examples, IdColumns, are_numbers
from vestige.errors import InputError
from vestige.evidence.alignment import find_classes
from vestige.evidence.outputs import Losses, Outputs
from vestige.prediction.feeding import Feed
from vestige.prediction.inputs import gather
from vestige.prediction.labelled import training_data
from vestige.prediction.language.evidence import text_losses, text_rows, with_answers
from vestige.prediction.language.options import LanguageOptions
from vestige.prediction.models import torch_model
from vestige.prediction.predict import class_outputs
from vestige.prediction.preprocessing import Preprocessing
from vestige.prediction.remaking import factory_of
from vestige.prediction.torch_models import TorchModel
from vestige.stats.arrays import Ints, Mask
from vestige.tables.messages import blaming, some
from vestige.training.data import Data
from vestige.training.devices import device_of
from vestige.training.head import find_head
from vestige.training.inference import knows
from vestige.training.loop import Factory, build

_HELD_OUT = ("test", "val", "valid", "validation", "dev")  # the first that the data has
_MOST_RETAINED = 5000  # rows to audit beside forgotten records


@dataclass(frozen=True)
class Deletion:
    """What `unlearn` and `retrain` both start from, so that their outputs are on the same rows.

    Attributes:
        classes: The forgotten classes' names. Empty where records are forgotten.
        audited: The positions of the rows to audit on. Empty where none were held out.
        summary: What is forgotten, in words.
    """

    model: TorchModel
    feed: Feed
    class_names: str | None
    classes: tuple[str, ...]
    retain: Data
    forget: Data
    audited: Ints
    summary: str
    warnings: tuple[str, ...]
    language: LanguageOptions

    @property
    def guessed_order(self) -> bool:
        """Whether the data's class names were laid over the model's columns in their sorted order."""
        unnamed = self.class_names is None and self.feed.runner.classes() is None
        return unnamed and not are_numbers(self.feed.rows.class_names)

    def factory(self, base: str | None) -> Factory | None:
        """Builds the model as it was before its training, if that is known. It is tried out here."""
        factory = factory_of(self.model, base)
        if factory is not None:
            fresh = build(factory, device_of(self.model.module))
            # A base gets a random head, which is right only by luck.
            if self.model.factory and self.feed.runner.language is None and knows(fresh, self.retain):
                raise InputError(
                    "the model's starting point knows the data before any training, so starting again "
                    "would forget nothing. Let the factory build it untrained, and give --weights."
                )
        return factory

    def outputs(self, model: TorchModel) -> Outputs | Losses:
        """On the audited rows, with features if the model has a linear head."""
        if self.feed.runner.language is not None:
            return text_losses(replace(self.feed, runner=model.runner()), self.audited, self.language)
        try:
            features = find_head(model.module, self.retain) is not None
        except InputError:
            features = False
        feed = replace(self.feed, runner=model.runner(features=features))
        part = "held-out" if self.classes else "audited"
        return class_outputs(feed, self.audited, part, self.class_names, features=features)


def open_deletion(
    model: str, data: str, forgotten: Sequence[str], forget_ids: Path | None, options: Mapping[str, Any]
) -> Deletion:
    """`options` are arguments of `predict`."""
    if forgotten and forget_ids is not None:
        raise InputError("give either --forgotten or --forget-ids, not both.")
    opened = torch_model(model, options["weights"], options["device"], options.get("base"))
    feed = _feed(opened, data, options)
    rows = feed.rows
    language = LanguageOptions(options["chat"], recovery_lr=options["recovery_lr"])
    if feed.runner.language is None:
        language.refuse(opened.description)
        every, sample = training_data(opened, feed, options["class_names"])
    elif forgotten:
        raise InputError("a language model forgets texts, and has no classes. Give --forget-ids.")
    else:
        every = text_rows(feed.runner.language, rows.x, language.chat).data()
    trained, held_out = _parts(rows)
    # A row that the split marks as forgotten is never trained on, whatever the request is now.
    retainable = trained if rows.split is None else trained & (rows.split != "forget")
    warnings = []
    if forgotten:
        indices = find_classes(sample, forgotten)
        classes = tuple(sample.classes[index] for index in indices)
        if not held_out.any():
            held_out = draw_test_rows(every.labels)
            trained, retainable = trained & ~held_out, retainable & ~held_out
            warnings.append(
                "The data marks no rows as test, so a fifth was set aside for the audit. If the model was "
                "trained on those rows, it does better on them than on new ones."
            )
        feed = replace(feed, rows=replace(rows, split=None))
        forget, audited, summary = np.isin(every.labels, indices), held_out, some(classes)
    else:
        classes, (forget, summary) = (), _listed_rows(rows, forget_ids, options["group_column"])
        if not (forget & trained).any():
            raise InputError(f"{rows.source}: none of the rows to forget is a training row.")
        held_out &= ~forget
        roles = np.select([held_out, forget & trained, retainable], ["test", "forget", "retain"], "")
        ids = np.arange(len(roles)).astype(np.str_) if rows.ids is None else rows.ids
        feed = replace(feed, rows=replace(rows, split=roles, ids=ids))
        audited = (held_out | (forget & trained) | _some_of(retainable & ~forget)) & held_out.any()
    if not (retainable & ~forget).any():
        raise InputError(f"{rows.source}: every training row is to be forgotten. Give the retained rows too.")
    retain, gone = every.subset(retainable & ~forget), every.subset(trained & forget)
    summary = f"{summary}: {len(gone):,} training rows, beside {len(retain):,} that are retained"
    chosen = np.flatnonzero(audited)
    return Deletion(
        opened,
        feed,
        options["class_names"],
        classes,
        retain,
        gone,
        chosen,
        summary,
        tuple(warnings),
        language,
    )


def _feed(model: TorchModel, data: str, options: Mapping[str, Any]) -> Feed:
    scaling = {name: options[name] for name in ("mean", "std", "divide_by", "channels_last")}
    preprocessing = Preprocessing(**scaling, framing=Framing(options["resize"], options["crop"]))
    choice = ColumnChoice(
        options["label_column"], tuple(options["text_column"] or ()), options["group_column"]
    )
    runner = model.runner()
    rows = gather(data, choice, runner, options["data_dir"], progress=options["progress"])
    if runner.language is not None:
        rows = with_answers(rows, choice.label is not None, bool(choice.text))
    return Feed(runner, rows, preprocessing, options["batch_size"], options["progress"])


def _parts(rows: Examples) -> tuple[Mask, Mask]:
    """The training rows and the held-out ones."""
    if rows.split is None:
        return np.ones(len(rows.x), np.bool_), np.zeros(len(rows.x), np.bool_)
    trained = np.isin(rows.split, ("train", "retain", "forget"))
    if not trained.any():
        raise InputError(f"{rows.source}: its split marks no rows as train.")
    return trained, rows.split == next((part for part in _HELD_OUT if part in rows.split), "test")


def _some_of(rows: Mask) -> Mask:
    kept = np.zeros_like(rows)
    kept[np.random.default_rng(0).permutation(np.flatnonzero(rows))[:_MOST_RETAINED]] = True
    return kept


def _listed_rows(rows: Examples, path: Path | None, group_column: str | None) -> tuple[Mask, str]:
    if path is None:
        if rows.split is None or "forget" not in rows.split:
            raise InputError("say what to forget: --forgotten CLASS, or --forget-ids FILE for records.")
        return rows.split == "forget", "the rows that the split marks"
    known, columns = (rows.groups, IdColumns(group_column)) if group_column else (rows.ids, rows.id_columns)
    what = "ids" if columns.used is None else f"values of {columns.used!r}"
    if known is None:
        known, what = np.arange(len(rows.x)).astype(np.str_), "row numbers, counted from 0"
    with blaming(str(path)):
        listed = np.unique(read_ids(path, known, columns))
        if unknown := np.setdiff1d(listed, known).tolist():
            raise InputError(
                f"lists {some(unknown)}, which {rows.source} does not have among its {what}."
                + ("" if group_column else " If it lists people, name their column with --group-column.")
            )
    return np.isin(known, listed), f"{len(listed):,} {what}"
