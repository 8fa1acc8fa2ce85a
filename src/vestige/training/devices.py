"""Choosing a device, and seeding the work done on it."""

import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from vestige.errors import InputError
from vestige.training.layers import Override, overridden

Device = str | torch.device | None

_CUDNN = torch.backends.cudnn
_REPEATABLE: list[Override] = [(_CUDNN, "deterministic", True), (_CUDNN, "benchmark", False)]


def choose_device(device: Device = None) -> torch.device:
    """The named device, once it is known to exist. None or "auto" takes CUDA, then MPS, then the CPU."""
    if device is None or device == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        raise InputError(f"unknown device {device!r}. Use 'cpu', 'cuda', 'cuda:N' or 'mps'.") from None
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (chosen.index or 0) >= present.get(chosen.type, 0):
        raise InputError(f"this machine has no usable device {str(chosen)!r}. Use device 'cpu'.")
    return chosen


def device_of(model: nn.Module) -> torch.device:
    tensors = itertools.chain(model.parameters(), model.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


def dtype_of(model: nn.Module) -> torch.dtype:
    return next((each.dtype for each in model.parameters() if each.is_floating_point()), torch.float32)


@contextmanager
def seeded(seed: int, device: Device = "cpu") -> Iterator[None]:
    """Seed PyTorch, NumPy and Python for the block, then give the caller's random state back.

    The global generators are used because dropout, initialisation and a Dataset's own transforms accept
    no other.
    """
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise InputError(f"the seed must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
    seed, place = int(seed), choose_device(device)
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    accelerators = [] if place.type == "cpu" else [place]
    with torch.random.fork_rng(accelerators, device_type=place.type), overridden(_REPEATABLE):
        try:
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            # torch.manual_seed would also reseed the accelerators that this work never touches.
            torch.default_generator.manual_seed(seed)
            if place.type == "cuda":
                with torch.cuda.device(place):
                    torch.cuda.manual_seed(seed)
            elif place.type == "mps":
                torch.mps.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def full_precision(device: torch.device) -> list[Override]:
    """By default cuDNN rounds convolutions to TF32, which keeps only ten bits. Users turn it on for more."""
    if device.type != "cuda":
        return []
    kernels = (_CUDNN.conv, _CUDNN.rnn, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    return [*_REPEATABLE, *((each, "fp32_precision", "ieee") for each in kernels)]
