"""`vestige.predict`: a model's outputs on some data, ready to audit."""

import math
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from vestige.datasets.images import Framing, ImageFiles
from vestige.errors import InputError
from vestige.files import PathLike
from vestige.outputs.evidence import Outputs, Source
from vestige.outputs.options import Values
from vestige.outputs.parts import blaming
from vestige.prediction.inputs import by_feature_names, choose_part, gather, take, with_columns
from vestige.prediction.models import runner_for
from vestige.prediction.naming import as_outputs, name_columns
from vestige.prediction.preprocessing import Numbers, Preprocessing
from vestige.prediction.runner import Runner
from vestige.tables.limits import check_cells


def predict(
    model: Any,
    data: Any,
    *,
    weights: PathLike | None = None,
    labels: Any = None,
    ids: Any = None,
    split: Any = None,
    part: str | None = None,
    label_column: str | None = None,
    data_dir: PathLike | None = None,
    class_names: str | Sequence[str] | None = None,
    dropped: Sequence[str] | str = (),
    values: Values | None = None,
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
) -> Outputs:
    """Run a model over data in batches. The result's `source.reading` says what was done.

    Args:
        model: An ONNX file, a PyTorch module or "module:function" factory, a scikit-learn classifier, or
            any function from a batch to its class scores.
        data: A data set's name, an .npz, .npy or CSV file, an image folder, an array, tensor, data frame
            or list, an (inputs, labels) pair, or a PyTorch Dataset.
        weights: A safetensors file or a state dict for the PyTorch module or factory.
        labels, ids, split: One for each row of the data, in place of its own.
        part: "train", "test" or "all". Data that has both parts gives its test rows by default.
        label_column: A CSV file's label, if it is not named label, target, class or y.
        data_dir: Where a named data set is.
        class_names: The model's classes in order. By default its own, or else the data's.
        dropped: Those of the classes whose outputs were removed.
        values: What the model returns, if that cannot be told from the numbers.
        output_name: Which of an ONNX model's outputs holds the scores.
        mean, std, divide_by: The model gets (x / divide_by − mean) / std. For images, divide_by is 255.
        resize, crop: The shorter side or (height, width), then the side of the central square.
        channels_last: Whether the model takes images as (rows, height, width, channels).
    """
    if batch_size < 1:
        raise InputError(f"--batch-size must be at least 1, not {batch_size}.")
    dropped = [dropped] if isinstance(dropped, str) else dropped
    preprocessing = Preprocessing(mean, std, divide_by, channels_last, Framing(resize, crop))
    runner = runner_for(model, weights, output_name, device)
    rows = gather(data, data_dir, label_column, progress=progress)
    rows = by_feature_names(with_columns(rows, labels=labels, ids=ids, split=split), runner.features)
    chosen, part = choose_part(rows, part)
    framed = isinstance(rows.x, ImageFiles)
    x = rows.x.framed(preprocessing.framing) if framed else rows.x
    first = preprocessing(take(x, chosen[:1]), runner, framed=framed)
    batches = (
        preprocessing(take(x, chosen[start : start + batch_size]), runner, framed=framed).batch
        for start in range(0, len(chosen), batch_size)
    )
    blocks = _scored(runner, _with_bar(batches, math.ceil(len(chosen) / batch_size), progress), len(chosen))
    with closing(blocks):
        opening = next(blocks)  # so that a long run is not wasted on columns that cannot be named
        naming = name_columns(opening.shape[1], runner.classes(), rows, class_names, dropped)
        scores = np.concatenate([opening, *blocks])
    outputs = as_outputs(scores, naming, rows, chosen, values or runner.values)
    which = f"{len(chosen):,} rows" if part == "all" else f"the {len(chosen):,} {part} rows"
    kind = "probabilities" if outputs.log_normaliser is None else "logits"
    steps = [
        f"{runner.description} on {which} of {rows.source}",
        *rows.notes,
        first.description,
        f"{len(outputs.classes):,} columns of {kind}, {naming.description}",
    ]
    return replace(
        outputs,
        source=Source(runner.description, reading="; ".join(steps)),
        warnings=(*runner.warnings, *first.warnings, *outputs.warnings, *_near_chance(outputs)),
    )


def _with_bar(batches: Iterable[Any], count: int, progress: bool) -> Iterable[Any]:
    if not (progress and sys.stderr.isatty()):
        return batches
    return track(batches, "Predicting", count, console=Console(stderr=True), transient=True)


def _scored(runner: Runner, batches: Iterable[Any], rows: int) -> Generator[NDArray[Any], None, None]:
    columns = None
    for batch in batches:
        block = runner.scores(batch)
        if columns not in (None, block.shape[1]):
            raise InputError(
                f"the {runner.description} gave {columns} scores a row, and then {block.shape[1]}."
            )
        columns = block.shape[1]
        with blaming("the result"):
            check_cells((rows, columns))
        yield block.copy()  # a model may reuse its buffer


def accuracy(outputs: Outputs) -> float | None:
    return None if outputs.labels is None else float((outputs.predictions == outputs.labels).mean())


def _near_chance(outputs: Outputs) -> list[str]:
    right = accuracy(outputs)
    if right is None or right > 1 / len(outputs.classes) + 0.1:
        return []
    return [f"Only {right:.1%} of the rows are right. Check the weights, preprocessing and order of classes."]
