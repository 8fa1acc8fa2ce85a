"""A causal language model. It has no classes: its evidence is each text's loss, and further scores."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from vestige.data.rows import Inputs, Rows, Schema
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.evidence.outputs import Losses, Source
from vestige.evidence.scores import losses_of
from vestige.models.hugging_face.classifier import Transformer
from vestige.models.hugging_face.encoding import token_limit
from vestige.models.hugging_face.files import Pretrained, is_pretrained
from vestige.models.hugging_face.loading import load_pretrained
from vestige.models.language.generation import recital_of
from vestige.models.language.questions import with_answers
from vestige.models.language.recovery import attacked, check_attackable
from vestige.models.language.scores import text_scores
from vestige.models.model import Selection
from vestige.models.naming import with_keys
from vestige.models.options import ModelOptions
from vestige.progress import showing_progress
from vestige.stats.arrays import Floats, Ints
from vestige.training.answers import is_language_model
from vestige.training.data import Data
from vestige.training.devices import device_of, dtype_of
from vestige.training.loop import Factory
from vestige.training.texts import TextRows


class LanguageModel(Transformer):
    takes = frozenset(
        {"weights", "device", "base", "recipe", "chat", "bfloat16", "recovery_lr", "samples", "replies"}
    )
    restarts_for_records = False  # no part of it can be trained anew by a recipe of Vestige's own
    stops_unasked = False

    def __init__(self, source: Pretrained, options: ModelOptions, builder: Factory | None = None) -> None:
        super().__init__(source, options, builder)
        self.schema, self.classes = Schema(fields=True, texts=True, prompts=True), Classes()
        if options.bfloat16 and dtype_of(self.module).itemsize > 2:
            raise InputError("bfloat16 is for a model that Vestige opens. Load your own in that precision.")

    def _too_coarse(self, module: nn.Module) -> bool:
        return False  # its head is widened as it scores

    def rows(self, data: Inputs) -> Rows:
        return with_answers(super().rows(data), self.options, data)

    def labelled(self, rows: Rows) -> Rows:
        return rows

    def texts(self, rows: Rows) -> TextRows:
        return TextRows(self.preprocessor, rows.x, self.options.chat, self.token_limit)

    def data(self, given: Selection) -> Data:
        return self.texts(given.rows).data().subset(given.chosen)

    def is_prepared(self, data: Inputs) -> bool:
        return isinstance(data, Data) or (self.preprocessor is None and super().is_prepared(data))

    def has_features(self, trial: Selection) -> bool:
        return False

    def factory(self, *, needed: bool) -> Factory | None:
        """A base is large, and no method for texts but retraining uses one."""
        return super().factory(needed=needed) if needed or callable(self.options.base) else None

    def _knows(self, fresh: nn.Module, retain: Inputs) -> bool:
        return False

    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        """It is already in the precision of its files, so the copy that was opened to try them is let go."""
        super().save(folder, trial)
        return self

    def _output_tolerance(self, outputs: Tensor) -> float:
        return max(1e-4, 8 * torch.finfo(dtype_of(self.module)).eps * float(outputs.abs().max()))

    def evidence(self, rows: Rows, chosen: Ints, *, features: bool = False) -> Losses:
        if features:
            raise InputError("a language model gives scores for each text, and no classes or features.")
        options, texts = self.options, self.texts(rows)
        if options.recovery_lr is not None:
            check_attackable(rows)
        base = self._base(rows) if is_pretrained(options.base) else None
        with showing_progress("Scoring", options.progress):
            scores = text_scores(self.running, texts, chosen, self._size)
            if base is not None:
                scores["reference"] = scores["loss"] - text_scores(*base, chosen, self._size)["loss"]
            if options.recovery_lr is not None:
                for name, places, loss in self._recovered(rows, texts, chosen, options.recovery_lr):
                    scores.setdefault(name, np.empty(len(chosen)))[places] = loss
        losses = with_keys(losses_of(scores.pop("loss")), rows, chosen)
        with showing_progress("Asking", options.progress):
            recital = recital_of((self.running, texts), base, rows, chosen, options, self._size)
        steps = [f"{self.description} in {self.precision} on {rows.described(chosen)}", *rows.notes]
        steps += [texts.description, f"scores {', '.join(['loss', *scores])}"]
        source = Source(self.description, reading="; ".join(steps))
        warnings = (*self.warnings, *losses.warnings)
        return replace(losses, scores=scores, source=source, recital=recital, warnings=warnings)

    @property
    def _size(self) -> int:
        return self.options.batch_size or self.batch_size

    def _base(self, rows: Rows) -> tuple[nn.Module, TextRows]:
        given = self.options.base
        base = load_pretrained(given, dtype=self.precision)
        if not is_language_model(base.model):
            raise InputError(
                f"{given if isinstance(given, str) else 'the base'} is no causal language model."
            )
        if isinstance(given, str | os.PathLike):
            base.model.to(device_of(self.running))
        base = replace(base, preprocessor=base.preprocessor or self.preprocessor)
        return base.model, TextRows(base.preprocessor, rows.x, self.options.chat, token_limit(base))

    def _recovered(
        self, rows: Rows, texts: TextRows, chosen: Ints, lr: float
    ) -> Iterator[tuple[str, Ints, Floats]]:
        for name, model, unseen in attacked(self.running, rows, texts, lr):
            if len(places := np.flatnonzero(unseen[chosen])):
                yield name, places, text_scores(model, texts, chosen[places], self._size)["loss"]
            del model  # before the next copy is made
