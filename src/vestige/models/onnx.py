"""An ONNX model, run on the CPU with ONNX Runtime."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from vestige.errors import InputError, require_extra, unknown_name
from vestige.evidence.classes import Classes
from vestige.models.options import ModelOptions
from vestige.models.preprocessing import Layout
from vestige.models.scoring import LabelCheck, Scorer
from vestige.tables.names import Array

_FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_TYPES = _FLOATS | {f"tensor({name})": name for name in ("uint8", "int32", "int64")}
_CHANNELS = (1, 3, 4)


class Onnx(Scorer):
    takes = Scorer.takes | {"output_name"}

    def __init__(self, path: Path, options: ModelOptions) -> None:
        super().__init__(f"ONNX model {path.name}", options)
        self._path, self._session, self._check = path, _session(path), LabelCheck(self.description)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            raise InputError(
                f"{path}: takes {', '.join(f'{each.name} as {each.type}' for each in inputs) or 'no input'}. "
                "Only one numeric input can be fed; in Python, give vestige.predict a function that feeds it."
            )
        self._input, self._dtype, shape = inputs[0], np.dtype(_TYPES[inputs[0].type]), inputs[0].shape
        self._fixed = shape[0] if shape and isinstance(shape[0], int) and shape[0] > 0 else None
        # Converted scikit-learn models also give the label that they predict.
        labels = [each.name for each in outputs if each.name in ("label", "output_label")]
        self._outputs = [
            _output({each.name: each.type for each in outputs}, options.output_name, path),
            *labels,
        ]
        channels_last = len(shape) == 4 and shape[3] in _CHANNELS and shape[1] not in _CHANNELS
        self.layout = Layout(self._dtype == np.uint8, channels_last)

    def run(self, batch: Array, *, features: bool) -> Array:
        x, size = _fitted(batch, self._input.shape, self._dtype, self._path), self._fixed or len(batch)
        return np.concatenate([self._run_once(x[start : start + size]) for start in range(0, len(x), size)])

    def _run_once(self, x: Array) -> Array:
        rows, keys = len(x), []
        if self._fixed is not None:  # the last batch is filled up with copies
            x = x[np.minimum(np.arange(self._fixed), rows - 1)]
        scores, *labels = self._session.run(self._outputs, {self._input.name: x})
        if isinstance(scores, list):  # converted scikit-learn models give a dictionary for each row
            keys = list(scores[0])
            self.classes = Classes(map(str, keys))
            scores = np.array([[row[key] for key in keys] for row in scores], np.float32)
        if labels:
            self._check(scores[:rows], labels[0][:rows].ravel(), np.array(keys))
        return np.asarray(scores if self._fixed is None else scores[:rows])


def _session(path: Path) -> Any:
    require_extra("onnxruntime", "onnx", "Running an ONNX model")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller had loaded it already
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, and need not be printed as well
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its error types share no base
        raise InputError(
            f"{path}: cannot be loaded. It may be damaged, or lack its {path.name}.data file ({error})."
        ) from error


def _output(types: dict[str, str], asked: str | None, path: Path) -> str:
    names = list(types)
    if asked is not None:
        if asked not in names:
            raise InputError(f"{path}: {unknown_name('output', asked, names)}")
        return asked
    scores = [name for name, kind in types.items() if kind in _FLOATS or kind.startswith("seq(map")]
    if "logits" in scores:
        return "logits"
    if len(scores) != 1:
        raise InputError(
            f"{path}: has the outputs {', '.join(names)}. Name the class scores with --output-name."
        )
    return scores[0]


def _fitted(batch: Array, shape: list[int | str | None], dtype: np.dtype[np.generic], path: Path) -> Array:
    """The batch in the declared type and shape, where that changes none of its meaning."""
    grey = batch.ndim == 4 and 1 in (batch.shape[1], batch.shape[3])
    if grey and len(shape) == 3:
        batch = batch.squeeze(1 if batch.shape[1] == 1 else 3)
    elif grey and shape[1:] == [math.prod(batch.shape[1:])]:
        batch = batch.reshape(len(batch), -1)
    sizes = zip(shape[1:], batch.shape[1:], strict=False)
    if shape and (
        len(shape) != batch.ndim or any(isinstance(want, int) and want != got for want, got in sizes)
    ):
        raise InputError(
            f"{path}: takes rows of shape {tuple(shape[1:])}, but they are {batch.shape[1:]}. For images, "
            "see --resize, --crop and --channels-last."
        )
    converted = np.ascontiguousarray(batch, dtype)
    if dtype.kind != "f" and not np.array_equal(converted, batch):
        raise InputError(f"{path}: takes {dtype}, which cannot hold these inputs. Leave out any scaling.")
    return converted
