"""Running an ONNX model on the CPU with ONNX Runtime."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.errors import InputError, require_extra, unknown_name
from vestige.prediction.runner import Runner, agreeing

_FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_TYPES = _FLOATS | {f"tensor({name})": name for name in ("uint8", "int32", "int64")}
_CHANNELS = (1, 3, 4)


def onnx_runner(path: Path, output_name: str | None) -> Runner:
    session = _session(path)
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in _TYPES:
        raise InputError(
            f"{path}: takes {', '.join(f'{each.name} as {each.type}' for each in inputs) or 'no input'}. "
            "Only one numeric input can be fed; in Python, give vestige.predict a function that feeds it."
        )
    name, shape, dtype = inputs[0].name, inputs[0].shape, np.dtype(_TYPES[inputs[0].type])
    output = _output(session.get_outputs(), output_name, path)
    fixed = shape[0] if shape and isinstance(shape[0], int) and shape[0] > 0 else None
    classes: list[Any] = []
    # Converted scikit-learn models also give the label that they predict.
    decided = [each.name for each in session.get_outputs() if each.name in ("label", "output_label")]
    check = agreeing(f"ONNX model {path.name}")

    def run_once(x: NDArray[Any]) -> Any:
        rows = len(x)
        if fixed is not None:  # the last batch is filled up with copies
            x = x[np.minimum(np.arange(fixed), rows - 1)]
        scores, *labels = session.run([output, *decided], {name: x})
        if isinstance(scores, list):  # converted scikit-learn models give a dictionary for each row
            classes[:] = scores[0]
            scores = np.array([[row[key] for key in classes] for row in scores], np.float32)
        if labels:
            check(scores[:rows], labels[0][:rows].ravel(), classes)
        return scores if fixed is None else scores[:rows]

    def run(batch: NDArray[Any]) -> Any:
        x, size = _fitted(batch, shape, dtype, path), fixed or len(batch)
        return np.concatenate([run_once(x[start : start + size]) for start in range(0, len(x), size)])

    return Runner(
        f"ONNX model {path.name}",
        run,
        network=True,
        raw_pixels=dtype == np.uint8,
        channels_last=len(shape) == 4 and shape[3] in _CHANNELS and shape[1] not in _CHANNELS,
        classes=lambda: tuple(map(str, classes)) or None,
    )


def _session(path: Path) -> Any:
    require_extra("onnxruntime", "onnx", "Running an ONNX model")
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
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


def _output(outputs: list[Any], asked: str | None, path: Path) -> str:
    names: list[str] = [each.name for each in outputs]
    if asked is not None:
        if asked not in names:
            raise InputError(f"{path}: {unknown_name('output', asked, names)}")
        return asked
    scores: list[str] = [
        each.name for each in outputs if each.type in _FLOATS or each.type.startswith("seq(map")
    ]
    if "logits" in scores:
        return "logits"
    if len(scores) != 1:
        raise InputError(
            f"{path}: has the outputs {', '.join(names)}. Name the class scores with --output-name."
        )
    return scores[0]


def _fitted(batch: NDArray[Any], shape: list[Any], dtype: np.dtype[Any], path: Path) -> NDArray[Any]:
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
