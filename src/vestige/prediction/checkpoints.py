"""Filling a model from a safetensors file or a state dict. Every weight must be there, and no other."""

import pickle
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vestige.datasets.arrays import check_size
from vestige.errors import InputError, VestigeError
from vestige.outputs.parts import blaming, some

State = Mapping[str, Tensor]

# What DataParallel, torch.compile, Opacus and Lightning modules put in front of every name.
_PREFIXES = ("module.", "_orig_mod.", "_module.", "model.", "net.")
_EXPORT = "Where you trust it, load it and save only its weights: torch.save(model.state_dict(), PATH)."


def load_weights(model: nn.Module, path: Path) -> None:
    own = model.state_dict(keep_vars=True)
    names = _bare(own)
    state = _chosen(_read(path), names, path)
    renamed = {names.get(bare, name): state[name] for bare, name in _bare(state).items()}
    filled = {id(own[name]) for name in renamed if name in own}  # safetensors stores tied weights once
    missing = [n for n in own if id(own[n]) not in filled and not n.endswith("num_batches_tracked")]
    extra = [name for name in renamed if name not in own]
    if missing or extra:
        faults = [
            f"{what} {some(keys, 3)}" for what, keys in (("lacks", missing), ("also has", extra)) if keys
        ]
        raise InputError(f"{path}: is for another network: it {', and '.join(faults)}.")
    try:
        model.load_state_dict(renamed, strict=False)
    except RuntimeError as error:
        raise InputError(f"{path}: is for another network: {str(error).splitlines()[1].strip()}") from error


def _bare(keys: Iterable[str]) -> dict[str, str]:
    """Each key, under its name without the prefixes that all of them share."""
    names = {key: key for key in keys}
    while names and (shared := [p for p in _PREFIXES if all(name.startswith(p) for name in names)]):
        names = {name.removeprefix(shared[0]): key for name, key in names.items()}
    return names


def _read(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    safe = path.suffix.lower() == ".safetensors"
    if not safe and torch.__version__ < "2.10":
        raise VestigeError(
            f"{path}: before 2.10, PyTorch cannot load this safely. Upgrade, or use safetensors."
        )
    try:
        return load_file(path) if safe else _tensors_only(path)
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: is not a plain state dict: it holds a whole model or other objects, and loading those "
            f"could run code. {_EXPORT}"
        ) from error
    except Exception as error:  # a damaged file raises any of a dozen types
        raise InputError(f"{path}: is damaged, or not a checkpoint ({type(error).__name__}).") from error


def _tensors_only(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with blaming(str(path)), zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise InputError(f"is a TorchScript program, not a state dict. {_EXPORT}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Detected pickle protocol")
        return torch.load(path, map_location="cpu", weights_only=True)


def _is_state(value: Any) -> bool:
    items = value.items() if isinstance(value, Mapping) else ()
    return bool(items) and all(isinstance(key, str) and isinstance(each, Tensor) for key, each in items)


def _chosen(saved: Any, names: Mapping[str, str], path: Path) -> State:
    """The state dict itself, or the one inside a training checkpoint."""
    inner = saved.items() if isinstance(saved, Mapping) else ()
    states: dict[str, State] = {"": saved} if _is_state(saved) else {k: v for k, v in inner if _is_state(v)}
    if not states:
        raise InputError(f"{path}: holds no state dict. {_EXPORT}")
    fitting = [key for key, state in states.items() if names.keys() & _bare(state).keys()]
    if len(fitting) > 1:
        raise InputError(f"{path}: holds several sets of weights, under {some(fitting)}. Save one by itself.")
    return states[fitting[0] if fitting else next(iter(states))]
