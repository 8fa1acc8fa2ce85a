"""Feeding rows to a model, a batch at a time, and gathering its scores in the rows' order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vestige.data.images import ImageFiles
from vestige.data.rows import Examples
from vestige.errors import InputError
from vestige.prediction.inputs import take
from vestige.prediction.preprocessing import Prepared, Preprocessing
from vestige.prediction.runner import Runner, as_numpy
from vestige.progress import showing_progress, tracked
from vestige.stats.arrays import Ints
from vestige.tables.limits import check_cells
from vestige.tables.messages import blaming

_MEASURED_AT_ONCE = 256


class Scored(NamedTuple):
    scores: NDArray[Any]
    features: NDArray[np.float32] | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Feed:
    runner: Runner
    rows: Examples
    preprocessing: Preprocessing
    batch_size: int = 128
    progress: bool = True

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise InputError(f"--batch-size must be at least 1, not {self.batch_size}.")
        if self.runner.prepares and self.preprocessing != Preprocessing():
            raise InputError(
                f"the {self.runner.description} has its own preprocessing, so --mean, --resize and the like "
                "do not apply."
            )

    def prepared(self, positions: Ints) -> Prepared:
        x, runner = self.rows.x, self.runner
        if isinstance(x, ImageFiles) and runner.prepares:
            return Prepared(x.pictures(positions), runner.prepares)
        if isinstance(x, ImageFiles):
            return self.preprocessing(x.framed(self.preprocessing.framing)[positions], runner, framed=True)
        batch = take(x, positions)
        if runner.prepares:
            return Prepared(batch if isinstance(batch, list) else as_numpy(batch), runner.prepares)
        if runner.fields and isinstance(batch, list) and isinstance(batch[0], Mapping):
            return Prepared(batch, "fields passed by name")
        return self.preprocessing(batch, runner, framed=False)

    def scored(self, chosen: Ints, check_width: Callable[[int], object], *, features: bool = False) -> Scored:
        """`check_width` sees the first batch, so that no long run is wasted on columns that do not fit."""
        lengths = self._lengths(chosen)
        batches = list(self._batches(lengths))
        scores = found = None
        with showing_progress("Predicting", self.progress):
            for places in tracked(batches, len(batches)):
                block, more = self.runner(self.prepared(chosen[places]).batch)
                if scores is None:
                    check_width(block.shape[1])
                scores = self._filled(scores, len(chosen), places, block, "scores")
                if features and more is None:
                    raise InputError(
                        f"the {self.runner.description} gives no features. --features needs a PyTorch or "
                        "Hugging Face model, or a function that returns {'logits': ..., 'features': ...}."
                    )
                if features:
                    block = as_numpy(more).astype(np.float32, copy=False).reshape(len(places), -1)
                    found = self._filled(found, len(chosen), places, block, "features")
        assert scores is not None
        longest = self.runner.longest
        cut = 0 if longest is None else int((lengths > longest).sum())
        warnings = [f"Texts that were cut to the model's {longest} tokens: {cut:,}."] if cut else []
        return Scored(scores, found, tuple(warnings))

    def _lengths(self, chosen: Ints) -> Ints:
        if (measure := self.runner.lengths) is None or isinstance(self.rows.x, ImageFiles):
            return np.zeros(len(chosen), np.intp)
        pieces = np.array_split(chosen, 1 + len(chosen) // _MEASURED_AT_ONCE)
        return np.concatenate([measure(self.prepared(piece).batch) for piece in pieces])

    def _batches(self, lengths: Ints) -> Iterator[Ints]:
        """Rows of one length together. The longest come first, so that too little memory shows at once."""
        lengths = lengths if self.runner.longest is None else np.minimum(lengths, self.runner.longest)
        order = np.argsort(-lengths, kind="stable")
        size = 1 if self.runner.single_rows else self.batch_size
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            yield from np.split(alike, range(size, len(alike), size))

    def _filled(
        self, matrix: NDArray[Any] | None, rows: int, places: Ints, block: NDArray[Any], what: str
    ) -> NDArray[Any]:
        if matrix is None:
            with blaming("the result"):
                check_cells((rows, block.shape[1]))
            matrix = np.empty((rows, block.shape[1]), block.dtype if block.dtype.kind == "f" else np.float64)
        if matrix.shape[1] != block.shape[1]:
            model = self.runner.description
            raise InputError(f"the {model} gave {matrix.shape[1]} {what} a row, and then {block.shape[1]}.")
        matrix[places] = block
        return matrix
