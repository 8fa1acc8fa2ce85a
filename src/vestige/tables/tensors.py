"""NumPy, safetensors and PyTorch files. Nothing in them is ever run."""

import json
import math
import pickle
import warnings
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from vestige.errors import InputError, VestigeError, require_extra
from vestige.outputs.parts import Array, decoding
from vestige.tables.limits import check_cells

EXPORT = "Save plain arrays instead: numpy.savez('outputs.npz', logits=logits, labels=labels)."

_SAFETENSORS_TYPES = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)},
    "BOOL": "?",
}


def read_npy(file: IO[bytes], size: int, name: str = "the array", *, limit_cells: bool = True) -> Array:
    """`size` is how many bytes the file has. The caller limits it, and the header must not exceed it."""
    with decoding("a NumPy array"), warnings.catch_warnings(action="ignore"):
        version = npy.read_magic(file)
        shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(
            file
        )
        if dtype.hasobject:
            raise InputError(
                f"{name} holds Python objects, and unpickling them could run code. "
                "Save it again as array.astype(str) for names, or numpy.stack(rows) for numbers."
            )
        if limit_cells:
            check_cells(shape)
        if math.prod(shape) * dtype.itemsize > size - file.tell():
            raise InputError(f"is cut short: {name} should have shape {shape}.")
        file.seek(0)
        array: Array = npy.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def read_npz(archive: zipfile.ZipFile) -> dict[str, Array]:
    arrays = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            key = member.filename.removesuffix(".npy")
            with decoding("a NumPy archive"), archive.open(member) as file:
                arrays[key] = read_npy(file, member.file_size, repr(key))
    return arrays


def read_safetensors(file: IO[bytes]) -> dict[str, Any]:
    import safetensors

    with decoding("safetensors"):
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        metadata = header.pop("__metadata__", None) or {}
        for entry in header.values():
            check_cells(entry["shape"])
        file.seek(0)
        # The library's NumPy loader fails on bfloat16, so this takes its raw buffers.
        arrays: dict[str, Any] = {
            name: _from_buffer(name, raw) for name, raw in sorted(safetensors.deserialize(file.read()))
        }
        if "class_names" in metadata:
            arrays["class_names"] = json.loads(metadata["class_names"])
    return arrays


def _from_buffer(name: str, raw: dict[str, Any]) -> Array:
    if raw["dtype"] == "BF16":  # the upper half of a float32
        widened = np.frombuffer(raw["data"], "<u2").astype(np.uint32)
        widened <<= 16
        return widened.view(np.float32).reshape(raw["shape"])
    if raw["dtype"] not in _SAFETENSORS_TYPES:
        raise InputError(f"{name!r} has the type {raw['dtype']}; save it as float32.")
    return np.frombuffer(raw["data"], _SAFETENSORS_TYPES[raw["dtype"]]).reshape(raw["shape"])


def read_torch(file: IO[bytes]) -> Any:
    require_extra("torch", "train", "Reading a PyTorch file")
    import torch

    if torch.__version__ < "2.10":  # compared as versions
        raise VestigeError(f"PyTorch before 2.10 cannot load a file safely. Upgrade it, or: {EXPORT}")
    with decoding("a PyTorch file"), warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "holds more than tensors, such as a whole model, and unpickling it could run code. "
                "Save only the outputs: torch.save({'logits': logits, 'labels': labels}, 'outputs.pt')."
            ) from None
