"""Rows in memory that have named fields: a Dataset of dictionaries, a data frame or a tokenizer's output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vestige.data.names import names_in
from vestige.data.rows import ColumnChoice, Examples, are_numbers, index_labels
from vestige.errors import InputError
from vestige.tables.cells import object_column
from vestige.tables.columns import Table
from vestige.tables.messages import Places, blaming, some
from vestige.tables.objects import object_table


@dataclass(frozen=True)
class FieldRows(Sequence[Any]):
    """The rows, as dictionaries, of a Dataset or a mapping of columns; or only one field of each."""

    data: Any
    field: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.data.values())) if isinstance(self.data, Mapping) else self.data)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        if isinstance(self.data, Mapping):
            fields = {name: column[int(row)] for name, column in self.data.items()}
        else:
            fields = self.data[int(row)]
            fields = fields if isinstance(fields, Mapping) else {"input": fields[0], "label": fields[1]}
        return fields if self.field is None else fields[self.field]


def examples_with_fields(data: Any, choice: ColumnChoice, *, pairs: bool) -> Examples | None:
    """None if the rows have no fields. Single values play the parts that they would in a table.

    With `pairs`, a row may also be a text or an image with its label.
    """
    first = data if isinstance(data, Mapping) else _first_row(data)
    raw = (
        isinstance(first, tuple | list)
        and len(first) == 2
        and (isinstance(first[0], str) or hasattr(first[0], "convert"))
    )
    is_table = hasattr(data, "columns") and (choice.texts or choice.names_any)
    if not (is_table or isinstance(first, Mapping) or (pairs and raw)):
        return None
    from vestige.data.tables import examples_of, hints_for  # imports Polars

    if is_table:
        with blaming("data"):
            table = object_table(data, hints_for(choice))
        return examples_of(table, choice, "data")
    data = _columns(data) if isinstance(data, Mapping) else data
    rows = FieldRows(data)
    first = rows[0]
    single = [name for name, value in first.items() if _is_single(value)]
    cells = [[row.get(name) for name in single] for row in map(rows.__getitem__, range(len(rows)))]
    columns = [
        object_column(name, [cell.item() if hasattr(cell, "item") else cell for cell in column], Places())
        for name, column in zip(single, zip(*cells, strict=True), strict=True)
    ]
    others = [name for name in first if name not in single]
    x = None
    if others and not choice.text and ("input_ids" in first or not choice.texts):
        x = FieldRows(data, _image_field(first, prepared=pairs))
    examples = examples_of(Table(columns, "fields"), choice, "data", x)
    return with_class_names(examples, names_in(data, choice.label, unwrap=True))


def is_raw_image(value: Any) -> bool:
    """A PIL image, or an array or tensor of pixels from 0 to 255."""
    is_bytes = str(getattr(value, "dtype", "")).removeprefix("torch.") == "uint8"
    return hasattr(value, "convert") or (is_bytes and value.ndim > 1)


def _image_field(row: Mapping[str, Any], *, prepared: bool) -> str | None:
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


def _columns(data: Mapping[str, Any]) -> dict[str, Any]:
    columns = {name: each.tolist() if hasattr(each, "iloc") else each for name, each in data.items()}
    sizes = {name: len(each) if hasattr(each, "__len__") else 0 for name, each in columns.items()}
    if len(set(sizes.values())) != 1 or 0 in sizes.values():
        raise InputError(f"data: every field needs one value for each row, but their lengths are {sizes}.")
    return columns


def _first_row(data: Any) -> Any:
    if hasattr(data, "columns") or hasattr(data, "ndim"):
        return None
    try:
        return data[0] if len(data) else None
    except (TypeError, KeyError, NotImplementedError):
        return None


def _is_single(value: Any) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0


def with_class_names(examples: Examples, names: Sequence[str]) -> Examples:
    """The rows, with labels that are numbers taken as positions among these names."""
    if not len(names) or examples.labels is None or not are_numbers(examples.class_names):
        return examples
    labels, names = index_labels(np.array(examples.class_names, np.intp)[examples.labels], names, "data")
    return replace(examples, labels=labels, class_names=names)
