"""One type for labelled rows, whatever form they came in."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    TensorDataset,
    default_collate,
)

from vestige.errors import InputError, unknown_name
from vestige.evidence.classes import Classes, classes_of_dataset
from vestige.stats.arrays import Ints
from vestige.tables.names import locate
from vestige.training.augment import Augment
from vestige.training.calling import Inputs, leading, mapped
from vestige.training.collating import UNPREPARED, as_labels, as_tensor, collated, rows_of, split_label
from vestige.training.devices import device_of, dtype_of
from vestige.training.storage import CPU, Computed, Joined, Lazy, Pixels, Resident, Storage, first_not_finite

_SAMPLE = 16

Positions = ArrayLike | Tensor
"""Rows by their positions, or by a mask."""


class Batch(NamedTuple):
    x: Inputs
    """The model's inputs."""
    y: Tensor
    """Class indices."""
    rows: Tensor
    """Each example's position in its `Data`."""


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Labelled rows. Make one with `Data.from_arrays`; subsets share its memory."""

    _storage: Storage
    _rows: Tensor
    _device: torch.device = CPU
    _dtype: torch.dtype = torch.float32
    class_names: Classes = Classes()
    vocabulary: Callable[[], Mapping[str, int]] = dict
    """For texts, the ids of their tokenizer's tokens."""

    @classmethod
    def from_arrays(
        cls,
        x: object,
        y: object,
        *,
        mean: object = None,
        std: object = None,
        augment: Augment = "none",
        class_names: Iterable[str] = (),
    ) -> "Data":
        """Hold rows in memory.

        uint8 arrays of shape (N, H, W) or (N, H, W, C) are images. They stay uint8, and reach the model as
        (N, C, H, W) floats, (pixel / 255 − mean) / std. Other arrays reach it as they are, less `mean` and
        over `std` along the last axis if those are given. `augment` is for images: "none", "crop-flip" or
        "crop-flip-jitter". A dictionary of columns, such as a tokenizer gives, reaches the model by name.
        With `class_names`, in the order of the model's outputs, labels and classes may be names.
        """
        names = Classes(map(str, class_names))
        labels = as_labels(y, names)
        if isinstance(x, Mapping):
            if mean is not None or std is not None or augment != "none":
                raise InputError("mean, std and augment are for arrays, not for a dictionary of inputs.")
            return cls.from_function(partial(collated, rows_of(x, len(labels))), labels, class_names=names)
        inputs = as_tensor(x, "inputs")
        if inputs.ndim == 0 or len(inputs) != len(labels):
            raise InputError(f"there are {len(labels)} labels for inputs of shape {tuple(inputs.shape)}.")
        if augment not in get_args(Augment):
            raise unknown_name("augmentation", str(augment), get_args(Augment))
        pixels = None
        if inputs.dtype == torch.uint8 and inputs.ndim in (3, 4):
            inputs = _channels_first(inputs)
            shift, scale = _statistics(mean, std, inputs.shape[1], inputs.device)
            pixels = Pixels(shift.view(-1, 1, 1), scale.view(-1, 1, 1), augment)
        elif augment != "none":
            raise InputError(f"augmentation {augment!r} needs uint8 images. Use augment='none'.")
        elif mean is not None or std is not None:
            shift, scale = _statistics(mean, std, inputs.shape[-1], inputs.device)
            inputs = (inputs - shift) / scale
        elif inputs.dtype == torch.uint8:
            inputs = inputs.float()
        if (row := first_not_finite(inputs)) is not None:
            raise InputError(f"row {row} of the inputs holds NaN or infinity.")
        storage = Resident(inputs, labels.to(inputs.device), pixels)
        return cls(storage, torch.arange(len(labels), device=inputs.device), class_names=names)

    @classmethod
    def from_function(
        cls, inputs: Callable[[Ints], Inputs], y: object, *, class_names: Iterable[str] = ()
    ) -> "Data":
        """Make batches on demand. `inputs(positions)` gives a tensor or a dictionary, always the same."""
        names = Classes(map(str, class_names))
        labels = as_labels(y, names)
        return cls(Computed(inputs, labels), torch.arange(len(labels)), class_names=names)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Data({len(self)} rows)"

    def __add__(self, other: "Data") -> "Data":
        """These rows, then the other's."""
        if self._storage is other._storage:
            return replace(self, _rows=torch.cat([self._rows, other._rows]))
        joined = Joined(self._storage, self._rows, other._storage, other._rows)
        return replace(self, _storage=joined, _rows=torch.arange(len(self) + len(other)))

    @cached_property
    def labels(self) -> Ints:
        """Every row's class index. For a Dataset, the first use reads it through once."""
        return self._storage.labels(self._rows).numpy()

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one row as the model gets it."""
        return tuple(leading(self.take([0]).x).shape[1:])

    @property
    def pixels(self) -> Pixels | None:
        """For images, how pixels become inputs."""
        return self._storage.pixels

    @property
    def fixed(self) -> bool:
        """Whether training is known to see the same inputs in every epoch."""
        return self._storage.fixed

    def subset(self, indices: Positions) -> "Data":
        """The rows at these positions, or where this mask is true."""
        return replace(self, _rows=self._rows[self._positions(indices)])

    def spread(self, most: int) -> "Data":
        """At most this many rows, evenly spaced."""
        return self.subset(range(0, len(self), max(1, math.ceil(len(self) / most))))

    def for_model(self, model: nn.Module) -> "Data":
        """The same rows, served on the model's device and in its precision. If they fit, they move there."""
        device, storage = device_of(model), self._storage
        placed = replace(self, _device=device, _dtype=dtype_of(model))
        if isinstance(storage, Resident) and storage.home != device and storage.fits(len(self), device):
            rows = torch.arange(len(self), device=device)
            return replace(placed, _storage=storage.moved(self._rows, device), _rows=rows)
        return placed

    def take(self, indices: Positions, *, augment: bool = False) -> Batch:
        """One batch of the rows at these positions."""
        return self._batch(self._positions(indices), augment)

    def sample(self, model: nn.Module) -> Inputs:
        """The first few rows, to try the model on."""
        few = range(min(len(self), 8))
        return self.subset(few).for_model(model).take(few).x

    def batches(self, size: int, *, training: bool = False) -> Iterator[Batch]:
        """Every row once: in order, or with `training` shuffled and augmented by PyTorch's generator."""
        order = (torch.randperm if training else torch.arange)(len(self)).to(self._storage.home)
        count = self.batch_count(size, training=training)
        for index in range(count):
            end = None if index == count - 1 else (index + 1) * size
            yield self._batch(order[index * size : end], training)

    def endless(self, size: int) -> Iterator[Batch]:
        """Training batches, one pass after another."""
        if not len(self):
            raise InputError("there are no rows to draw batches from.")
        while True:
            yield from self.batches(size, training=True)

    def batch_count(self, size: int, *, training: bool = False) -> int:
        whole, left = divmod(len(self), size)
        # BatchNorm cannot train on one row, so a lone last row joins the batch before it.
        return whole if left == 0 or (training and left == 1 and whole) else whole + 1

    def _positions(self, indices: Positions) -> Tensor:
        chosen = indices.cpu().numpy() if isinstance(indices, Tensor) else np.asarray(indices)
        try:
            positions = np.arange(len(self))[chosen if chosen.size else chosen.astype(np.intp)]
        except IndexError as error:
            raise InputError(f"cannot pick those rows out of {len(self)}: {error}.") from None
        return torch.from_numpy(np.atleast_1d(positions)).to(self._storage.home)

    def _batch(self, positions: Tensor, augment: bool) -> Batch:
        x, y = self._storage.fetch(self._rows[positions], self._device, augment)
        x = mapped(lambda each: each.to(self._dtype) if each.is_floating_point() else each, x)
        x = mapped(lambda each: each.to(self._device), x)
        return Batch(x, y.to(self._device), positions.to(self._device))


def _channels_first(images: Tensor) -> Tensor:
    if images.ndim == 3:
        return images[:, None]
    if images.shape[3] > 4 >= images.shape[1]:
        return images
    return images.permute(0, 3, 1, 2)


def _statistics(mean: object, std: object, size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    shift = as_tensor(0 if mean is None else mean, "mean").float().flatten()
    scale = as_tensor(1 if std is None else std, "std").float().flatten()
    if not {len(shift), len(scale)} <= {1, size}:
        raise InputError(f"mean and std must hold one number or {size}, not {len(shift)} and {len(scale)}.")
    if not (shift.isfinite().all() and scale.isfinite().all() and (scale > 0).all()):
        raise InputError("mean and std must be finite, and std above zero.")
    return shift.to(device), scale.to(device)


def seems_within(part: Data, whole: Data) -> bool:
    """Whether a sample of the one's rows all occur in the other. No Dataset is read to find out."""
    ours, theirs = part._storage, whole._storage
    sample = part.spread(_SAMPLE)._rows
    if isinstance(ours, Resident) and isinstance(theirs, Resident):
        return all(theirs.holds(whole._rows, ours.x[row], ours.y[row]) for row in sample)
    if isinstance(ours, Lazy) and isinstance(theirs, Lazy) and ours.dataset is theirs.dataset:
        return bool(torch.isin(sample, whole._rows).all())
    return False


def as_data(given: Any, names: Classes = Classes()) -> Data:
    """Accept a `Data`, an (inputs, labels) pair, a dictionary of columns, a Dataset or a plain DataLoader.

    Labels that are text are looked up in `names`.
    """
    if isinstance(given, Data):
        return given
    if isinstance(given, Mapping):
        return Data.from_arrays(*split_label(given), class_names=names)
    if isinstance(given, DataLoader):
        return as_data(_whole_dataset(given), names)
    if type(given) is Subset:
        return as_data(given.dataset, names).subset(given.indices)
    if type(given) is TensorDataset and len(given.tensors) == 2 and given.tensors[0].dtype != torch.uint8:
        return Data.from_arrays(*given.tensors)
    two = isinstance(given, tuple | list) and len(given) == 2
    if two and not isinstance(given[0], tuple) and not isinstance(given[1], Mapping):  # not two rows
        return Data.from_arrays(*given, class_names=names)
    indexable = hasattr(given, "__getitem__") and hasattr(given, "__len__")
    if not indexable or hasattr(given, "shape") or isinstance(given, str | IterableDataset):
        raise InputError(
            f"cannot use {type(given).__name__} as labelled data. Give an (inputs, labels) pair, "
            "or a Dataset that has a length and gives (input, label) by index. " + UNPREPARED
        )
    names = names or classes_of_dataset(given)
    return Data(Lazy(given, names), torch.arange(len(given)), class_names=names)


def _whole_dataset(loader: DataLoader[Any]) -> Any:
    sampler = getattr(loader.batch_sampler, "sampler", None)
    dataset: Any = loader.dataset
    covers_all = isinstance(sampler, SequentialSampler | RandomSampler) and len(sampler) == len(dataset)
    if not covers_all or loader.collate_fn is not default_collate:
        raise InputError(
            "this DataLoader has its own sampler or collate function, which would be ignored. "
            "Give a Dataset of exactly the rows that you mean, such as a Subset."
        )
    return dataset


def class_names(model: nn.Module, *data: object) -> Classes:
    """Each output's name, if anything gives one. Refuses data that numbers the model's classes otherwise."""
    own = Classes.of_labels(getattr(getattr(model, "config", None), "id2label", None) or {})
    found = [
        names for names in (own, *(classes_of_dataset(each, unwrap=bool(own)) for each in data)) if names
    ]
    for other in found[1:]:
        for index, (name, place) in enumerate(zip(other, locate(other, found[0]), strict=True)):
            if place is not None and found[0][index : index + 1] != (found[0][place],):
                raise InputError(
                    f"{name!r} is class {index} in one set of rows, but class {place} in the "
                    "model or the other set. Number the labels as the model's outputs are."
                )
    return found[0] if found else own
