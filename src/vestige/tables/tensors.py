"""NumPy, safetensors and PyTorch files. Nothing in them is ever run."""

import pickle
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from vestige.errors import InputError, VestigeError, require_extra
from vestige.tables.limits import check_bytes, check_table
from vestige.tables.messages import decoding
from vestige.tables.names import Array

MaySkip = Callable[[str, InputError], bool]  # whether to go on without an entry that cannot be read

_SAFETENSORS_TYPES = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)},
    "BOOL": "?",
}


def read_numpy(
    file: IO[bytes],
    most_bytes: int | None = None,
    choose: Callable[[list[str]], list[str]] = list,
    may_skip: MaySkip = lambda *_: False,
) -> Array | dict[str, Array]:
    """An .npy file's array, or an .npz file's arrays under the keys that `choose` keeps."""
    with _loading("the array"):
        loaded = np.load(file, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return _native(loaded)
    sizes = {member.filename: member.file_size for member in loaded.zip.infolist()}
    keys = choose([key for key in loaded if f"{key}.npy" in sizes])
    check_table(1, len(keys))
    check_bytes(sum(sizes[f"{key}.npy"] for key in keys), most_bytes)

    def entry(key: str) -> Array:
        with _loading(repr(key)):
            return _native(loaded[key])

    return _readable(keys, entry, may_skip)


def _readable(keys: list[str], entry: Callable[[str], Array], may_skip: MaySkip) -> dict[str, Array]:
    arrays = {}
    for key in keys:
        try:
            arrays[key] = entry(key)
        except InputError as error:
            if not may_skip(key, error):
                raise
    return arrays


@contextmanager
def _loading(what: str) -> Iterator[None]:
    with decoding("a NumPy file"), warnings.catch_warnings(action="ignore"):
        try:
            yield
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{what} holds Python objects, and unpickling them could run code. "
                "Save it again as array.astype(str) for names, or numpy.stack(rows) for numbers."
            ) from None


def _native(array: Array) -> Array:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def read_safetensors(file: IO[bytes], may_skip: MaySkip) -> dict[str, Array]:
    import safetensors

    with decoding("safetensors"):
        # The library's NumPy loader fails on bfloat16, so this takes its raw buffers.
        raw = dict(safetensors.deserialize(file.read()))
        return _readable(sorted(raw), lambda key: _from_buffer(key, **raw[key]), may_skip)


def _from_buffer(name: str, dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype == "BF16":  # the upper half of a float32
        widened = np.frombuffer(data, "<u2").astype(np.uint32)
        widened <<= 16
        return widened.view(np.float32).reshape(shape)
    if dtype not in _SAFETENSORS_TYPES:
        raise InputError(f"{name!r} has the type {dtype}; save it as float32.")
    return np.frombuffer(data, _SAFETENSORS_TYPES[dtype]).reshape(shape)


def read_torch(file: IO[bytes], what: str, advice: str, most_bytes: int | None = None) -> Any:
    """Tensors in plain containers. `what` the file should be, and `advice` on saving that, go in errors."""
    require_extra("torch", "train", "Reading a PyTorch file")
    import torch

    if torch.__version__ < "2.10":  # compared as versions
        raise VestigeError("PyTorch before 2.10 cannot load a file safely. Upgrade it, or use safetensors.")
    with decoding("a PyTorch file"), warnings.catch_warnings(action="ignore"):
        if zipfile.is_zipfile(file):
            members = zipfile.ZipFile(file).infolist()
            check_bytes(sum(member.file_size for member in members), most_bytes)
            if any(member.filename.endswith("/constants.pkl") for member in members):
                raise InputError(f"is a TorchScript program, not {what}. {advice}")
        file.seek(0)
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                f"is not {what}: it holds more than tensors, such as a whole model, and unpickling it "
                f"could run code. {advice}"
            ) from None
