"""Rows in memory that have named fields: a Dataset of dictionaries, a data frame or a tokenizer's output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vestige.datasets.rows import ColumnChoice, Examples, are_numbers, index_labels
from vestige.errors import InputError
from vestige.tables.cells import object_column
from vestige.tables.columns import Table
from vestige.tables.messages import Places, blaming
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
        return fields if self.field is None else fields[self.field]


def examples_with_fields(data: Any, choice: ColumnChoice) -> Examples | None:
    """None if the rows have no fields. Single values play the parts that they would in a table."""
    is_table = hasattr(data, "columns") and (choice.texts or choice.names_any)
    if not (is_table or isinstance(data, Mapping) or _gives_dictionaries(data)):
        return None
    from vestige.datasets.tables import examples_of, hints_for  # imports Polars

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
    pictures = [name for name in others if hasattr(first[name], "convert")]
    x = None
    if others and not choice.text and ("input_ids" in first or not choice.texts):
        x = FieldRows(data, pictures[0] if pictures and "pixel_values" not in first else None)
    examples = examples_of(Table(columns, "fields"), choice, "data", x)
    return _with_class_names(examples, getattr(data, "features", None), choice.label)


def _columns(data: Mapping[str, Any]) -> dict[str, Any]:
    columns = {name: each.tolist() if hasattr(each, "iloc") else each for name, each in data.items()}
    sizes = {name: len(each) if hasattr(each, "__len__") else 0 for name, each in columns.items()}
    if len(set(sizes.values())) != 1 or 0 in sizes.values():
        raise InputError(f"data: every field needs one value for each row, but their lengths are {sizes}.")
    return columns


def _gives_dictionaries(data: Any) -> bool:
    if hasattr(data, "columns") or hasattr(data, "ndim"):
        return False
    try:
        return len(data) > 0 and isinstance(data[0], Mapping)
    except (TypeError, NotImplementedError):
        return False


def _is_single(value: Any) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0


def _with_class_names(examples: Examples, features: Any, label: str | None) -> Examples:
    """The datasets library stores a label as its position among names."""
    if not isinstance(features, Mapping) or examples.labels is None or not are_numbers(examples.class_names):
        return examples
    keys = [label] if label else ["label", "labels"]
    names = next((features[key].names for key in keys if hasattr(features.get(key), "names")), None)
    if names is None:
        return examples
    labels, names = index_labels(np.array(examples.class_names, np.intp)[examples.labels], names, "data")
    return replace(examples, labels=labels, class_names=names)
