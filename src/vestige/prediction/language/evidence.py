"""From a language model and its rows to `Losses`."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.data.rows import Examples
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Source
from vestige.prediction.encoding import token_limit
from vestige.prediction.feeding import Feed
from vestige.prediction.language.options import LanguageOptions, refuse_multiple_choice
from vestige.prediction.language.recovery import attacked, check_attackable
from vestige.prediction.language.scores import text_scores
from vestige.prediction.naming import row_keys
from vestige.prediction.pretrained import Pretrained, is_pretrained, load_pretrained
from vestige.progress import showing_progress
from vestige.readers.reading import read_outputs
from vestige.stats.arrays import Floats, Ints
from vestige.training.answers import is_language_model
from vestige.training.devices import choose_device, device_of, dtype_of
from vestige.training.texts import TextRows


def open_causal(given: Any, device: Any, *, bfloat16: bool) -> Pretrained:
    """A folder or hub name in this precision and on this device. A model in memory stays as it is."""
    source = (
        load_pretrained(given, dtype="bfloat16" if bfloat16 else "float32") if is_pretrained(given) else None
    )
    if source is None or not is_language_model(source.model):
        raise InputError(f"{given if isinstance(given, str) else 'this'} is no causal language model.")
    if isinstance(given, str | os.PathLike):
        source.model.to(choose_device(device))
    elif bfloat16 and dtype_of(source.model).itemsize > 2:
        raise InputError("bfloat16 is for a model that Vestige opens. Load your own in that precision.")
    return source


def text_rows(source: Pretrained, rows: Any, chat: bool | None = None) -> TextRows:
    listed = rows.tolist() if hasattr(rows, "tolist") else rows
    return TextRows(source.preprocessor, listed, chat, token_limit(source))


def with_answers(rows: Examples, named_label: bool, named_text: bool) -> Examples:
    """Labels that the caller named are the answers to the texts."""
    texts = rows.x.tolist() if hasattr(rows.x, "tolist") else rows.x
    if not named_text and isinstance(texts, list):
        refuse_multiple_choice(texts, rows.source)
    if rows.labels is None or (named_text and not named_label):
        return rows
    if named_label and isinstance(texts[0], str):
        pairs = [(text, rows.class_names[label]) for text, label in zip(texts, rows.labels, strict=True)]
        refuse_multiple_choice(pairs, rows.source)
        return replace(rows, x=pairs, labels=None, class_names=())
    if named_label:
        raise InputError(f"{rows.source}: has its answers already, so a language model needs no labels.")
    if isinstance(texts[0], str):
        raise InputError(
            f"{rows.source}: has texts and labels. If the labels are the answers, name their column with "
            "--label-column. To score the texts alone, name theirs with --text-column."
        )
    return rows


def text_losses(feed: Feed, chosen: Ints, options: LanguageOptions) -> Losses:
    source, rows = feed.runner.language, feed.rows
    texts, base = text_rows(source, rows.x, options.chat), None
    if options.base is not None:
        base = open_causal(options.base, device_of(source.model), bfloat16=options.bfloat16)
        base = replace(base, preprocessor=base.preprocessor or source.preprocessor)
    if options.recovery_lr is not None:
        check_attackable(rows)
    with showing_progress("Scoring", feed.progress):
        scores = text_scores(source.model, texts, chosen, feed.batch_size)
        if base is not None:
            theirs = text_scores(base.model, text_rows(base, rows.x, options.chat), chosen, feed.batch_size)
            scores["reference"] = scores["loss"] - theirs["loss"]
        if options.recovery_lr is not None:
            for name, places, loss in _recovered(feed, texts, chosen, options.recovery_lr):
                scores.setdefault(name, np.empty(len(chosen)))[places] = loss
    losses = read_outputs({"loss": scores.pop("loss"), **row_keys(rows, chosen)}, values="losses")
    assert isinstance(losses, Losses)
    precision = str(dtype_of(source.model)).removeprefix("torch.")
    count = f"{len(chosen):,}" + f" of the {len(rows.x):,}" * (len(chosen) < len(rows.x))
    steps = [f"{feed.runner.description} in {precision} on {count} rows of {rows.source}", *rows.notes]
    steps += [texts.description, f"scores {', '.join(['loss', *scores])}"]
    warnings = (*feed.runner.warnings, *losses.warnings)
    return replace(
        losses,
        scores=scores,
        source=Source(feed.runner.description, reading="; ".join(steps)),
        warnings=warnings,
    )


def _recovered(feed: Feed, texts: TextRows, chosen: Ints, lr: float) -> Iterator[tuple[str, Ints, Floats]]:
    for name, model, unseen in attacked(feed.runner.language.model, feed.rows, texts, lr):
        if len(places := np.flatnonzero(unseen[chosen])):
            yield name, places, text_scores(model, texts, chosen[places], feed.batch_size)["loss"]
        del model  # before the next copy is made
