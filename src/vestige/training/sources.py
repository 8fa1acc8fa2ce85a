"""Where the rows of a `Data` live: in memory, in a Dataset read on demand, or in two other sources."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from vestige.errors import InputError
from vestige.training.augment import Augment, augmented

CPU = torch.device("cpu")
_MPS_BYTES = 2**30


def as_tensor(values: Any, what: str) -> Tensor:
    """A tensor that shares the array's memory where it can. Nothing here writes to it."""
    if isinstance(values, Tensor):
        return values.detach()
    try:
        array = np.asarray(values)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(np.ascontiguousarray(array)).reshape(array.shape)
    except (TypeError, ValueError):
        raise InputError(f"the {what} must be an array of numbers.") from None


def as_labels(values: Any) -> Tensor:
    labels = as_tensor(values, "labels (class indices)").cpu()
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"labels must be one class index a row, not of shape {tuple(labels.shape)}.")
    indices = labels.long()
    wrong = (indices < 0) | (indices.double() != labels.double())
    if wrong.any():
        raise InputError(f"labels must be class indices from 0 up, but one is {labels[wrong][0].item()}.")
    return indices


def first_not_finite(inputs: Tensor) -> int | None:
    """The first row that holds NaN or infinity, if any does."""
    if not inputs.is_floating_point() or not inputs.numel() or torch.stack(inputs.aminmax()).isfinite().all():
        return None
    return int((~inputs.isfinite()).nonzero()[0, 0])


@dataclass(frozen=True)
class Pixels:
    """How uint8 images become a model's inputs: (pixel / 255 − mean) / std, by channel."""

    mean: Tensor
    std: Tensor
    augment: Augment

    def to(self, device: torch.device) -> "Pixels":
        return replace(self, mean=self.mean.to(device), std=self.std.to(device))


class Source(Protocol):
    @property
    def home(self) -> torch.device:
        """Where `fetch` wants its row numbers."""

    @property
    def pixels(self) -> Pixels | None: ...

    @property
    def fixed(self) -> bool:
        """Whether a row is known to be the same each time it is read for training."""

    def labels(self, rows: Tensor) -> Tensor: ...

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Tensor, Tensor]: ...


@dataclass(frozen=True, eq=False)
class Resident:
    x: Tensor
    y: Tensor
    pixels: Pixels | None = None

    @property
    def home(self) -> torch.device:
        return self.x.device

    @property
    def fixed(self) -> bool:
        return self.pixels is None or self.pixels.augment == "none"

    def labels(self, rows: Tensor) -> Tensor:
        return self.y[rows].cpu()

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Tensor, Tensor]:
        x, y = self.x.index_select(0, rows).to(device), self.y.index_select(0, rows).to(device)
        if self.pixels is None:
            return x, y
        pixels = self.pixels.to(device)
        return augmented(x, pixels.augment if augment else "none").sub_(pixels.mean).div_(pixels.std), y

    def holds(self, rows: Tensor, x: Tensor, y: Tensor) -> bool:
        """Whether one of these rows is exactly this input with this label."""
        if (x.shape, x.dtype) != (self.x.shape[1:], self.x.dtype):
            return False
        alike = self.x[rows[self.y[rows] == y.to(self.home)]]
        return bool((alike == x.to(self.home)).reshape(len(alike), x.numel()).all(1).any())

    def fits(self, rows: int, device: torch.device) -> bool:
        """Whether this many rows leave most of the device's memory to the model."""
        room = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else _MPS_BYTES
        return device.type == "cpu" or rows * self.x[:1].nbytes <= room

    def moved(self, rows: Tensor, device: torch.device) -> "Resident":
        x = self.x[rows]
        x = x.float() if device.type == "mps" and x.dtype == torch.float64 else x  # MPS has no float64
        return Resident(x.to(device), self.y[rows].to(device), self.pixels and self.pixels.to(device))


@dataclass(frozen=True, eq=False)
class Lazy:
    dataset: Any
    home = CPU
    pixels = None
    fixed = False  # it may have random transforms of its own

    @cached_property
    def _known_labels(self) -> Tensor:
        return torch.full((len(self.dataset),), -1)

    def _item(self, row: int) -> tuple[Any, Any]:
        item = self.dataset[row]
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise InputError(f"a Dataset must give (input, label) pairs, not {type(item).__name__}.")
        return item[0], item[1].tolist() if isinstance(item[1], Tensor) else item[1]

    def labels(self, rows: Tensor) -> Tensor:
        # A `targets` attribute would be quicker, but it ignores the Dataset's own label transform.
        unread = rows[self._known_labels[rows] < 0]
        self._known_labels[unread] = as_labels([self._item(row)[1] for row in unread.tolist()])
        return self._known_labels[rows]

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Tensor, Tensor]:
        inputs, labels = zip(*map(self._item, rows.tolist()), strict=True)
        if not all(isinstance(each, Tensor | np.ndarray | list) for each in inputs):
            kind = type(inputs[0]).__name__
            raise InputError(f"a Dataset must give tensors or arrays, not {kind}. Add a transform.")
        tensors = [as_tensor(each, "Dataset's inputs") for each in inputs]
        if len({each.shape for each in tensors}) > 1:
            raise InputError("the Dataset's inputs differ in shape. Resize or pad them in its transform.")
        x = torch.stack(tensors)
        if (row := first_not_finite(x)) is not None:
            raise InputError(f"row {int(rows[row])} of the Dataset holds NaN or infinity.")
        x = x.float() if device.type == "mps" and x.dtype == torch.float64 else x
        return x.to(device), as_labels(labels).to(device)


@dataclass(frozen=True, eq=False)
class Joined:
    """The chosen rows of one source, followed by those of another."""

    first: Source
    first_rows: Tensor
    second: Source
    second_rows: Tensor
    home = CPU

    @property
    def pixels(self) -> Pixels | None:
        return self.first.pixels

    @property
    def fixed(self) -> bool:
        return self.first.fixed and self.second.fixed

    def labels(self, rows: Tensor) -> Tensor:
        return torch.cat([self.first.labels(self.first_rows), self.second.labels(self.second_rows)])[rows]

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Tensor, Tensor]:
        late = rows >= len(self.first_rows)
        wanted = [
            (self.first, self.first_rows[rows[~late]]),
            (self.second, self.second_rows[rows[late] - len(self.first_rows)]),
        ]
        parts = [source.fetch(own, device, augment) for source, own in wanted if len(own)]
        order = late.long().argsort(stable=True).argsort().to(device)
        return torch.cat([x for x, _ in parts])[order], torch.cat([y for _, y in parts])[order]
