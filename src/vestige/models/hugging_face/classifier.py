"""A Hugging Face classifier or regressor, with its tokenizer or image processor if it has one."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from torch import nn

from vestige.data.images import ImageFiles
from vestige.data.rows import Inputs, Rows, Schema, as_numpy, take
from vestige.errors import InputError, VestigeError
from vestige.evidence.classes import Classes
from vestige.models.hugging_face import encoding
from vestige.models.hugging_face.adapters import as_peft_model
from vestige.models.hugging_face.bases import base_factory, own_base, refuse_seen
from vestige.models.hugging_face.files import Pretrained
from vestige.models.hugging_face.loading import load_pretrained
from vestige.models.hugging_face.saving import changed_in_base, save_pretrained
from vestige.models.model import Procedure
from vestige.models.network import NOT_HELD, Network
from vestige.models.options import SCALING, ModelOptions
from vestige.models.preprocessing import Prepared
from vestige.stats.arrays import Ints
from vestige.training import calling
from vestige.training.adapters import adapter_settings, changes_its_base
from vestige.training.devices import choose_device, device_of, dtype_of
from vestige.training.loop import Factory
from vestige.unlearning.outcome import Outcome
from vestige.unlearning.registry import DEFAULT_METHOD

_MEASURED_AT_ONCE = 256


class Transformer(Network):
    values = "logits"
    # Those of Transformers' Trainer.
    recipe_defaults = {"optimizer": "adamw", "schedule": "linear", "weight_decay": 0.0, "batch_size": 8}
    start_hint = "--base, the model that it was fine-tuned from"

    def __init__(self, source: Pretrained, options: ModelOptions, builder: Factory | None = None) -> None:
        super().__init__(source.model, options, builder)
        self.preprocessor, self.folder, config = source.preprocessor, source.folder, source.model.config
        if self.folder is not None:
            self.module.to(choose_device(options.device))
        if getattr(config, "problem_type", None) == "multi_label_classification":
            raise InputError(f"the {self.description} gives several labels a row. Vestige needs one a row.")
        texts = not encoding.reads_images(source)
        raw = source.preprocessor is not None or (texts and source.folder is not None)
        regression = getattr(config, "problem_type", None) == "regression"
        self.schema = Schema(fields=True, raw=raw, texts=texts and raw, regression=regression)
        self.classes = Classes.of_labels(config.id2label) if config.num_labels > 1 else Classes()
        if raw and SCALING & options.given().keys():
            raise InputError(
                f"the {self.description} has its own preprocessing, so --mean, --resize and the like do not "
                "apply."
            )

    def _name(self, module: nn.Module) -> str:
        return type(module).__name__

    @property
    def source(self) -> Pretrained:
        return Pretrained(self.module, self.preprocessor, self.folder)

    @property
    def precision(self) -> str:
        return str(dtype_of(self.module)).removeprefix("torch.")

    @cached_property
    def token_limit(self) -> int | None:
        return encoding.token_limit(self.source)

    def own_classes(self, x: Inputs, rows: Rows) -> Classes:
        """A bare model that is given arrays, and labels that are numbers, keeps its outputs numbered."""
        arrays = not self.schema.raw and isinstance(self.prepared(x, np.zeros(1, np.intp)).batch, np.ndarray)
        return Classes() if arrays and rows.classes.are_numbers else self.classes

    def prepared(self, x: Inputs, positions: Ints) -> Prepared:
        if not self.schema.raw:
            return super().prepared(x, positions)
        batch = x.pictures(positions) if isinstance(x, ImageFiles) else take(x, positions)
        how = f"prepared by its {type(self.preprocessor).__name__}"
        return Prepared(batch if isinstance(batch, list) else as_numpy(batch), how)

    def tensors(self, batch: Inputs) -> calling.Inputs:
        return encoding.encode(self.source, batch, self.token_limit)

    def batches(self, x: Inputs, chosen: Ints, warnings: list[str]) -> Iterator[Ints]:
        """Only texts of one length share a batch, so that none is padded. Too little memory shows at once."""
        if encoding.reads_images(self.source) or isinstance(x, ImageFiles):
            yield from super().batches(x, chosen, warnings)
            return
        pieces = np.array_split(chosen, 1 + len(chosen) // _MEASURED_AT_ONCE)
        lengths = np.concatenate(
            [encoding.token_counts(self.source, self.prepared(x, at).batch) for at in pieces]
        )
        limit = self.token_limit if self.schema.raw else None
        if limit is not None and (cut := int((lengths > limit).sum())):
            warnings.append(f"Texts that were cut to the model's {limit} tokens: {cut:,}.")
            lengths = np.minimum(lengths, limit)
        single = self.schema.raw and encoding.needs_single_rows(self.source)
        size = 1 if single else self.options.batch_size or self.batch_size
        order = np.argsort(-lengths, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            yield from np.split(alike, range(size, len(alike), size))

    def for_training(self) -> Self:
        if any(each.is_meta for each in self.module.parameters()):
            raise InputError(
                "part of the model is offloaded, and cannot be trained. Load it without device_map."
            )
        return self.changed(module=as_peft_model(self.module))

    def factory(self, *, needed: bool) -> Factory | None:
        """An adapter names its own base. One in memory may have no files, so it waits until needed."""
        base = self.options.base
        if self.builder is not None or not isinstance(base, str | os.PathLike | None):
            return super().factory(needed=needed)
        if not (needed or base or self.folder or changes_its_base(self.module)):
            return None
        return base_factory(self.source, None if base is None else os.fspath(base))

    def _run(
        self, start: nn.Module, retain: Inputs, forget: Inputs, factory: Factory | None, how: Procedure
    ) -> Outcome[Self]:
        """A base that was given is always checked, and an adapter's own if the method goes back to it."""
        base, own = self.options.base, own_base(self.source)
        if isinstance(base, str | os.PathLike) and self.builder is None and factory is not None:
            refuse_seen(self.source, os.fspath(base))
        elif own and self._starts_from_a_base and how.method in (None, "retrain", DEFAULT_METHOD):
            # Without a factory, `rebuild` goes back to the base as it is in memory.
            rebuilds = self.restarts_for_records and Path(own, "config.json").is_file()
            if factory is not None or rebuilds:
                refuse_seen(self.source, None)
        return super()._run(start, retain, forget, factory, how)

    def _knows(self, fresh: nn.Module, retain: Inputs) -> bool:
        """A base gets a random head, which is right only by luck."""
        return not self._starts_from_a_base and super()._knows(fresh, retain)

    def _is_base(self, fresh: nn.Module) -> bool:
        return self._starts_from_a_base or super()._is_base(fresh)

    @property
    def _starts_from_a_base(self) -> bool:
        return self.builder is None and not callable(self.options.base)

    def _saved(self, folder: Path) -> Self:
        if self.builder is not None:
            return super()._saved(folder)
        try:
            save_pretrained(self.source, folder)
            reopened = load_pretrained(folder, dtype=self.precision)
        except InputError as error:
            if adapter_settings(self.module) is None:
                raise VestigeError(
                    f"the new model could not be saved in the old one's form: {error}"
                ) from error
            cause = str(error).removeprefix(f"{folder}: ")  # such as a base that exists only in memory
            warnings.warn(f"The adapter was saved, but not compared with its base: {cause}", stacklevel=2)
            return self
        except (AttributeError, SafetensorError) as error:
            raise VestigeError(f"the new model could not be saved in the old one's form: {error}") from error
        if name := changed_in_base(self.module, reopened.model):
            raise VestigeError(f"{name}: {NOT_HELD}")
        options = replace(self.options, weights=None)
        return self.changed(module=reopened.model.to(device_of(self.module)), options=options)
