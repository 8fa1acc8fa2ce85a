"""`vestige.predict`: a model's outputs on some data, ready to audit."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.data.images import Framing
from vestige.data.rows import ColumnChoice, are_numbers
from vestige.errors import InputError, require_extra
from vestige.evidence.outputs import Losses, Outputs, SameKind, Source
from vestige.files import PathLike
from vestige.prediction.feeding import Feed
from vestige.prediction.inputs import choose_part, gather, with_columns, without_labels
from vestige.prediction.language.options import LanguageOptions
from vestige.prediction.models import runner_for
from vestige.prediction.naming import ColumnNames, as_losses, as_outputs, name_columns
from vestige.prediction.preprocessing import Numbers, Preprocessing
from vestige.prediction.runner import as_numpy
from vestige.readers.options import Values, checked_options
from vestige.report.text import percent
from vestige.stats.arrays import Ints


def predict(
    model: Any,
    data: Any,
    *,
    weights: PathLike | None = None,
    labels: Any = None,
    ids: Any = None,
    split: Any = None,
    groups: Any = None,
    part: str | None = None,
    label_column: str | None = None,
    text_column: str | Sequence[str] | None = None,
    group_column: str | None = None,
    data_dir: PathLike | None = None,
    class_names: str | Sequence[str] | None = None,
    dropped: Sequence[str] | str = (),
    values: Values | None = None,
    features: bool = False,
    regression: bool = False,
    output_name: str | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    divide_by: float | None = None,
    resize: int | tuple[int, int] | None = None,
    crop: int | None = None,
    channels_last: bool | None = None,
    batch_size: int = 128,
    device: str | None = None,
    progress: bool = True,
    chat: bool | None = None,
    base: Any = None,
    bfloat16: bool = False,
    recovery_lr: float | None = None,
) -> Outputs | Any:  # Any is the Losses of other models, so that callers with a classifier need no check
    """Run a model over data in batches. The result's `source.reading` says what was done.

    Args:
        model: A Hugging Face folder, hub name, pipeline or (model, tokenizer) pair; an ONNX file; a PyTorch
            module or "module:function" factory; a scikit-learn estimator; a LightGBM or XGBoost booster; or
            any function from a batch to its scores.
        data: A data set's name, an .npz or .npy file, a table, an image folder, an array, tensor, data frame
            or list, an (inputs, labels) pair, a tokenizer's output, or a Dataset of pairs or dictionaries.
        weights: A safetensors file or a state dict for the PyTorch module or factory.
        labels, ids, split, groups: One for each row of the data, in place of its own.
        part: "train", "test" or "all". Data that has both parts gives its test rows by default.
        label_column: A table's label, if it is not named label, target, class or y.
        text_column: A table's texts, if that is not plain from its header; two names for pairs of texts.
        group_column: The column that says whose each row is.
        data_dir: Where a named data set is.
        class_names: The model's classes in order. By default its own, or else the data's.
        dropped: Those of the classes whose outputs were removed.
        values: What the model returns, if that cannot be told from the numbers.
        features: Whether to keep the input of the model's last linear layer too.
        regression: Whether the model predicts a number, if it does not say so and its targets are not
            fractions. The result then holds each row's squared error.
        output_name: Which of an ONNX model's outputs holds the scores.
        mean, std, divide_by: The model gets (x / divide_by − mean) / std. For images, divide_by is 255.
        resize, crop: The shorter side or (height, width), then the side of the central square.
        channels_last: Whether the model takes images as (rows, height, width, channels).
        chat: Whether a language model's prompts and answers go through its chat template, if it has one.
        base: The language model before fine-tuning. It adds the score "reference".
        bfloat16: Whether to open a language model in that precision. Its head still works in float32.
        recovery_lr: Adds a language model's losses after each recovery attack, which train at this rate.
    """
    language = LanguageOptions(chat, base, bfloat16, recovery_lr)
    if bfloat16:
        model = _language().open_causal(model, device, bfloat16=True)
    preprocessing = Preprocessing(mean, std, divide_by, channels_last, Framing(resize, crop))
    runner = runner_for(model, weights, output_name, device, features=features)
    data, labels = without_labels(data, labels)
    if runner.language is None:
        language.refuse(runner.description)
    elif features or regression or values or class_names or dropped:
        raise InputError("a language model gives scores for each text, and no classes, values or features.")
    if regression or _are_measurements(labels):
        runner = replace(runner, regression=True)
    texts = (text_column,) if isinstance(text_column, str) else tuple(text_column or ())
    choice = ColumnChoice(label_column, texts, group_column)
    listed = checked_options(class_names=class_names).class_names or ()
    rows = gather(data, choice, runner, data_dir, progress=progress, class_names=listed)
    rows = with_columns(
        rows, labels=labels, ids=ids, split=split, groups=groups, regression=runner.regression
    )
    if runner.language is not None:
        rows = _language().with_answers(rows, bool(label_column) or labels is not None, bool(texts))
    chosen, part = choose_part(rows, part)
    feed = Feed(replace(runner, values=values or runner.values), rows, preprocessing, batch_size, progress)
    if runner.language is not None:
        return _language().text_losses(feed, chosen, language)
    if runner.regression:
        return _losses(feed, chosen, part)
    dropped = [dropped] if isinstance(dropped, str) else dropped
    return class_outputs(feed, chosen, part, class_names, dropped=dropped, features=features)


def _language() -> Any:
    require_extra("torch", "hf", "Running a language model")
    return importlib.import_module("vestige.prediction.language.evidence")


def _are_measurements(labels: Any) -> bool:
    values = np.zeros(0) if labels is None else as_numpy(labels)
    return values.dtype.kind == "f" and bool((np.nan_to_num(values) % 1).any())


def class_outputs(
    feed: Feed,
    chosen: Ints,
    part: str,
    class_names: str | Sequence[str] | None,
    *,
    dropped: Sequence[str] = (),
    features: bool = False,
) -> Outputs:
    runner, rows = feed.runner, feed.rows
    # A module that is given arrays, and labels that are numbers, keeps its columns numbered.
    arrays = runner.fields and not runner.prepares and isinstance(feed.prepared(chosen[:1]).batch, np.ndarray)
    numbered = arrays and are_numbers(rows.class_names)

    def named(width: int) -> ColumnNames:
        return name_columns(width, None if numbered else runner.classes(), rows, class_names, dropped)

    scored = feed.scored(chosen, named, features=features)
    naming = named(scored.scores.shape[1])
    outputs = as_outputs(scored, naming, feed.rows, chosen, feed.runner.values)
    kind = "probabilities" if outputs.log_normaliser is None else "logits"
    result = f"{len(outputs.classes):,} columns of {kind}, {naming.description}"
    result += "" if scored.features is None else f"; {scored.features.shape[1]:,} features"
    return _described(outputs, feed, chosen, part, result, (*scored.warnings, *near_chance(outputs)))


def _losses(feed: Feed, chosen: Ints, part: str) -> Losses:
    model, rows = feed.runner.description, feed.rows
    if rows.targets is None:
        raise InputError(
            f"{rows.source}: has no targets, and a regressor's losses need them. Name their column with "
            "--label-column, or give labels=."
        )
    targets = rows.targets.shape[1]

    def check_width(width: int) -> None:
        if width != targets:
            raise InputError(
                f"the labels are numbers to predict, {targets} a row, but the {model} gives {width} scores a "
                "row. A classifier's labels must be names or whole numbers."
            )

    scored = feed.scored(chosen, check_width)
    return _described(as_losses(scored, rows, chosen), feed, chosen, part, "squared errors", scored.warnings)


def _described(
    evidence: SameKind, feed: Feed, chosen: Ints, part: str, result: str, more: Sequence[str]
) -> SameKind:
    runner, rows, first = feed.runner, feed.rows, feed.prepared(chosen[:1])
    which = f"{len(chosen):,} rows" if part == "all" else f"the {len(chosen):,} {part} rows"
    steps = [f"{runner.description} on {which} of {rows.source}", *rows.notes, first.description, result]
    return replace(
        evidence,
        source=Source(runner.description, reading="; ".join(steps)),
        warnings=(*runner.warnings, *first.warnings, *evidence.warnings, *more),
    )


def accuracy(outputs: Outputs) -> float | None:
    return None if outputs.labels is None else float((outputs.predictions == outputs.labels).mean())


def fit_in_words(evidence: Outputs | Losses) -> str:
    if isinstance(evidence, Losses):
        return f"Mean {'loss' if evidence.scores else 'squared error'} {evidence.loss.mean():.4g}"
    return "There are no labels" if evidence.labels is None else f"Accuracy {percent(accuracy(evidence))}"


def near_chance(outputs: Outputs) -> list[str]:
    right = accuracy(outputs)
    if right is None or right > 1 / len(outputs.classes) + 0.1:
        return []
    return [f"Only {right:.1%} of the rows are right. Check the weights, preprocessing and order of classes."]
