"""Rows that the caller holds in memory: arrays, lists, data frames, dictionaries and Datasets."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vestige.data.arrays import rows_of_arrays
from vestige.data.conversations import conversation, is_conversation
from vestige.data.rows import Inputs, Rows, Schema, as_numpy
from vestige.errors import InputError
from vestige.evidence.classes import classes_of_dataset
from vestige.stats.arrays import Ints
from vestige.tables.cells import object_column
from vestige.tables.columns import Table
from vestige.tables.hints import Hints
from vestige.tables.messages import Places, blaming, some
from vestige.tables.names import locate
from vestige.tables.objects import object_table

if TYPE_CHECKING:
    from vestige.training.data import Data


def rows_in_memory(data: Inputs, schema: Schema, *, labelled: bool) -> Rows:
    """`labelled` says that the labels come apart, so that a frame holds only inputs."""
    if isinstance(data, Mapping) and {"x", "x_train", "x_test"} & data.keys() and not schema.names_any:
        arrays = {key: as_numpy(value) for key, value in data.items()}
        return rows_of_arrays(arrays, "data", regression=schema.regression)
    if hasattr(data, "columns"):
        return _from_frame(data, schema, labelled)
    if schema.prompts and isinstance(data, list) and data and is_conversation(data[0]):
        return Rows("data", [conversation(turns, f"row {at + 1}") for at, turns in enumerate(data)])
    if (schema.fields or schema.names_any) and _has_fields(data, raw=schema.raw):
        return _from_fields(data, schema)
    if schema.names_any:
        raise InputError("label_column and the like are for tables. For other rows in memory, give labels=.")
    if isinstance(data, Mapping):
        raise InputError("a mapping of data needs the key x, or x_train and x_test, as an .npz file does.")
    if is_torch_data(data):
        from vestige.training.data import as_data

        served = as_data(data)
        return Rows("data", _Served(served)).with_labels(served.labels, regression=schema.regression)
    if hasattr(data, "tocsr"):
        return Rows("data", data.tocsr())
    if not hasattr(data, "__len__") or not hasattr(data, "__getitem__") or getattr(data, "ndim", 1) == 0:
        raise InputError(f"cannot take rows from a {type(data).__name__}. Give an array, a list or a path.")
    return Rows("data", as_numpy(data) if hasattr(data, "detach") else data)


def _from_frame(frame: Inputs, schema: Schema, labelled: bool) -> Rows:
    """A frame is read as a file of it would be, but a model of tables gets its columns as they are."""
    from vestige.data.tables import hints_for, is_label, rows_of_table

    names = [str(name) for name in frame.columns]
    if schema.names_any or schema.texts or (not labelled and any(map(is_label, names))):
        with blaming("data"):
            table = object_table(frame, hints_for(schema))
        rows = rows_of_table(table, schema, "data")
    else:
        rows = Rows("data", frame, features=tuple(schema.features or names))
    features = [column.name for column in rows.x.columns] if isinstance(rows.x, Table) else schema.features
    if not features:
        return rows
    if None in (found := locate(features, names)):
        raise InputError(f"data: has no column {features[found.index(None)]!r}, which the model needs.")
    return replace(rows, x=frame[[frame.columns[at] for at in found]])


def as_table(x: Inputs) -> Table | None:
    """The columns of a file or a frame. None for an array."""
    if isinstance(x, Table) or not hasattr(x, "columns"):
        return x if isinstance(x, Table) else None
    with blaming("data"):
        table = object_table(x, Hints())
    return replace(table, columns=table.columns[-len(x.columns) :])  # without pandas' index


def is_torch_data(data: object) -> bool:
    if sys.modules.get("torch") is None:
        return False
    from torch.utils.data import DataLoader, Dataset

    from vestige.training.data import Data

    return isinstance(data, Data | DataLoader | Dataset)


@dataclass(frozen=True)
class _Served:
    """A Dataset's inputs, which its own transforms have prepared."""

    data: "Data"

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Ints) -> Inputs:
        x = self.data.take(rows).x
        return _FieldRows(x)[:] if isinstance(x, Mapping) else as_numpy(x)


@dataclass(frozen=True)
class _FieldRows(Sequence[Any]):
    """The rows, as dictionaries, of a Dataset or a mapping of columns; or only one field of each."""

    data: Inputs
    field: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.data.values())) if isinstance(self.data, Mapping) else self.data)

    def __getitem__(self, row: int | slice) -> Inputs:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        if isinstance(self.data, Mapping):
            fields = {name: column[int(row)] for name, column in self.data.items()}
        else:
            fields = self.data[int(row)]
            fields = fields if isinstance(fields, Mapping) else {"input": fields[0], "label": fields[1]}
        return fields if self.field is None else fields[self.field]


def _has_fields(data: Inputs, *, raw: bool) -> bool:
    if isinstance(data, Mapping):
        return True
    try:
        first = data[0] if not hasattr(data, "ndim") and len(data) else None
    except (TypeError, KeyError, NotImplementedError):
        return False
    is_pair = isinstance(first, tuple | list) and len(first) == 2
    return isinstance(first, Mapping) or (
        raw and is_pair and (isinstance(first[0], str) or hasattr(first[0], "convert"))  # type: ignore[index]
    )


def _from_fields(data: Inputs, schema: Schema) -> Rows:
    """Single values play the parts that they would in a table."""
    from vestige.data.tables import rows_of_table

    data = _columns(data) if isinstance(data, Mapping) else data
    fields = _FieldRows(data)
    first = fields[0]
    takes_lists = schema.prompts and "input_ids" not in first
    single = [name for name, value in first.items() if takes_lists or _is_single(value)]
    cells = [[row.get(name) for name in single] for row in map(fields.__getitem__, range(len(fields)))]
    columns = [
        object_column(name, [cell.tolist() if hasattr(cell, "tolist") else cell for cell in column], Places())
        for name, column in zip(single, zip(*cells, strict=True), strict=True)
    ]
    x = None
    if len(single) < len(first) and not schema.text and ("input_ids" in first or not schema.texts):
        x = _FieldRows(data, _image_field(first, prepared=schema.raw))
    rows = rows_of_table(Table(columns, "fields"), schema, "data", x)
    return rows.named(classes_of_dataset(data, schema.label, unwrap=True))


def is_raw_image(value: Inputs) -> bool:
    """A PIL image, or an array or tensor of pixels from 0 to 255."""
    is_bytes = str(getattr(value, "dtype", "")).removeprefix("torch.") == "uint8"
    return hasattr(value, "convert") or (is_bytes and value.ndim > 1)


def _image_field(row: Mapping[str, object], *, prepared: bool) -> str | None:
    """The field that is the input, or None if all go by name. Arrays do, unless the model prepares them."""
    raw = [
        name for name, each in row.items() if hasattr(each, "convert") or (prepared and is_raw_image(each))
    ]
    if not raw or "pixel_values" in row:
        return None
    found = [name for name, each in row.items() if name in raw or getattr(each, "ndim", 0) > 1]
    found = [name for name in found if name in ("image", "img")] or found
    if len(found) > 1:
        raise InputError(f"data: the fields {some(found)} all hold images. Name the model's input 'image'.")
    return found[0]


def _columns(data: Mapping[str, Inputs]) -> dict[str, Inputs]:
    columns = {name: each.tolist() if hasattr(each, "iloc") else each for name, each in data.items()}
    sizes = {name: len(each) if hasattr(each, "__len__") else 0 for name, each in columns.items()}
    if len(set(sizes.values())) != 1 or 0 in sizes.values():
        raise InputError(f"data: every field needs one value for each row, but their lengths are {sizes}.")
    return columns


def _is_single(value: object) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0
