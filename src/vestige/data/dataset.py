"""The `DataSet` type: labelled training and test rows, held in memory."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.stats.arrays import Ints

Labelled = tuple[NDArray[Any], Ints]  # inputs, and their labels as indices


@dataclass(frozen=True, eq=False)
class DataSet:
    """Images are uint8 (rows, height, width, channels); tables are float32 (rows, features).

    Attributes:
        name: What was really read: "cifar10-subset" where a subset stood in for "cifar10".
        source: The file or folder that it was read from.
        y_train, y_test: Indices into `class_names`. A language model's texts have no classes, and zeros here.
        mean, std: Per channel, of pixels scaled to [0, 1]; per feature for a table.
        subset: Whether this is only a part of the official data set that was asked for.
    """

    name: str
    source: str
    x_train: NDArray[Any]
    y_train: Ints
    x_test: NDArray[Any]
    y_test: Ints
    class_names: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    subset: bool = False

    @property
    def has_classes(self) -> bool:
        return bool(self.class_names)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """One row's shape as a network takes it: (channels, height, width) or (features,)."""
        shape = self.x_train.shape[1:]
        return (shape[2], shape[0], shape[1]) if len(shape) == 3 else shape

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the contents. The same rows give the same digest from any file or folder."""
        arrays = (self.x_train, self.y_train.astype("<i8"), self.x_test, self.y_test.astype("<i8"))
        header = [self.class_names, self.mean, self.std, [(a.shape, a.dtype.str) for a in arrays]]
        digest = hashlib.sha256(json.dumps(header).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __str__(self) -> str:
        part = " (not the whole data set)" if self.subset else ""
        classes = f" in {len(self.class_names)} classes" * self.has_classes
        return (
            f"{self.name}{part}: {len(self.y_train):,} training and {len(self.y_test):,} test rows"
            f"{classes}, from {self.source}"
        )
