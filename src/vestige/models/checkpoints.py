"""Filling a model from a safetensors file or a state dict. Every weight must be there, and no other."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeGuard

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.models.model import MARK
from vestige.tables.limits import MAX_INPUT_BYTES
from vestige.tables.messages import blaming, decoding, some
from vestige.tables.opening import opened
from vestige.tables.tensors import read_torch

State = Mapping[str, Tensor]

# What DataParallel, torch.compile, Opacus and Lightning modules put in front of every name.
_PREFIXES = ("module.", "_orig_mod.", "_module.", "model.", "net.")
_EXPORT = "Where you trust it, load it and save only its weights: torch.save(model.state_dict(), PATH)."


def load_weights(model: nn.Module, path: Path, *, without: Collection[str] = ()) -> None:
    """The model keeps its own values for the keys in `without`, such as a new head's."""
    own = model.state_dict(keep_vars=True)
    names = _bare(own)
    state = _chosen(_read(path), names, path)
    renamed = {names.get(bare, name): state[name] for bare, name in _bare(state).items()}
    renamed |= {name: own[name].detach() for name in without}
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


def mark_in(path: Path) -> str | None:
    if path.suffix.lower() != ".safetensors":
        return None
    with safe_open(path, "pt") as file:
        mark: str | None = (file.metadata() or {}).get(MARK)
    return mark


def _bare(keys: Iterable[str]) -> dict[str, str]:
    """Each key, under its name without the prefixes that all of them share."""
    names = {key: key for key in keys}
    while names and (shared := [p for p in _PREFIXES if all(name.startswith(p) for name in names)]):
        names = {name.removeprefix(shared[0]): key for name, key in names.items()}
    return names


def _read(path: Path) -> object:
    with blaming(str(path)), opened(path, MAX_INPUT_BYTES) as file:
        if path.suffix.lower() != ".safetensors":
            return read_torch(file, "a plain state dict", _EXPORT, MAX_INPUT_BYTES)
        with decoding("safetensors"):
            return load_file(path)


def _is_state(value: object) -> TypeGuard[State]:
    items = value.items() if isinstance(value, Mapping) else ()
    return bool(items) and all(isinstance(key, str) and isinstance(each, Tensor) for key, each in items)


def _chosen(saved: object, names: Mapping[str, str], path: Path) -> State:
    """The state dict itself, or the one inside a training checkpoint."""
    inner = saved.items() if isinstance(saved, Mapping) else ()
    states: dict[str, State] = {"": saved} if _is_state(saved) else {k: v for k, v in inner if _is_state(v)}
    if not states:
        raise InputError(f"{path}: holds no state dict. {_EXPORT}")
    fitting = [key for key, state in states.items() if names.keys() & _bare(state).keys()]
    if len(fitting) > 1:
        raise InputError(f"{path}: holds several sets of weights, under {some(fitting)}. Save one by itself.")
    return states[fitting[0] if fitting else next(iter(states))]
