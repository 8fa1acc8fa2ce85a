"""Where the rows of a `Data` live: in memory, in a Dataset, behind a function, or in two other `Data`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.stats.arrays import Ints
from vestige.training.augment import Augment, augmented
from vestige.training.calling import Inputs, mapped
from vestige.training.collating import as_labels, collated, rows_of, split_label

CPU = torch.device("cpu")
_MPS_BYTES = 2**30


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
    names: Classes
    home = CPU
    pixels = None
    fixed = False  # it may have random transforms of its own

    @cached_property
    def _known_labels(self) -> Tensor:
        return torch.full((len(self.dataset),), -1)

    def _item(self, row: int) -> tuple[Any, Any]:
        item = self.dataset[row]
        if isinstance(item, Mapping):
            item = split_label(item)
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise InputError(
                f"a Dataset must give (input, label) pairs or dictionaries, not {type(item).__name__}."
            )
        return item[0], item[1].tolist() if isinstance(item[1], Tensor) else item[1]

    def labels(self, rows: Tensor) -> Tensor:
        # A `targets` attribute would be quicker, but it ignores the Dataset's own label transform.
        unread = rows[self._known_labels[rows] < 0]
        self._known_labels[unread] = as_labels([self._item(row)[1] for row in unread.tolist()], self.names)
        return self._known_labels[rows]

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Inputs, Tensor]:
        inputs, labels = zip(*map(self._item, rows.tolist()), strict=True)
        return _finite(collated(inputs), rows), as_labels(labels, self.names)


@dataclass(frozen=True, eq=False)
class Computed:
    inputs: Callable[[Ints], Inputs]
    y: Tensor
    home = CPU
    pixels = None
    fixed = True

    def labels(self, rows: Tensor) -> Tensor:
        return self.y[rows]

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Inputs, Tensor]:
        return _finite(mapped(torch.as_tensor, self.inputs(rows.numpy())), rows), self.y[rows]


def _finite(x: Inputs, rows: Tensor) -> Inputs:
    for values in [x] if isinstance(x, Tensor) else x.values():
        if (row := first_not_finite(values)) is not None:
            raise InputError(f"row {int(rows[row])} of the Dataset holds NaN or infinity.")
    return x


@dataclass(frozen=True, eq=False)
class Joined:
    """The chosen rows of one storage, followed by those of another."""

    first: "Storage"
    first_rows: Tensor
    second: "Storage"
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

    def fetch(self, rows: Tensor, device: torch.device, augment: bool) -> tuple[Inputs, Tensor]:
        late = rows >= len(self.first_rows)
        wanted = [
            (self.first, self.first_rows[rows[~late]]),
            (self.second, self.second_rows[rows[late] - len(self.first_rows)]),
        ]
        parts = [storage.fetch(own, device, augment) for storage, own in wanted if len(own)]
        inputs = [row for x, y in parts for row in rows_of(mapped(lambda each: each.to(device), x), len(y))]
        order = late.long().argsort(stable=True).argsort().tolist()
        return collated([inputs[row] for row in order]), torch.cat([y.to(device) for _, y in parts])[order]


Storage = Resident | Lazy | Computed | Joined
"""`fetch` wants its row numbers on `home`. `fixed` says that training reads the same row each time."""
