"""`Classes`: class names in order, where they come from, and the one way to look one up."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from vestige.errors import InputError, unknown_name
from vestige.tables.messages import some
from vestige.tables.names import as_text, locate, loosely, positions, whole_number, whole_numbers

Wanted = Iterable[object] | str | int
"""One class or several, each by name or by position."""


class Classes(tuple[str, ...]):
    """Names in the order of a model's outputs, or of a table's labels. Empty where nothing names them."""

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(positions(count))

    @classmethod
    def of_labels(cls, id2label: Mapping[int, object]) -> Self:
        """A Hugging Face model's. LABEL_0 and so on are no names, and a repeated name gets its number."""
        names = [str(id2label[index]) for index in sorted(id2label, key=int)]
        if names == [f"LABEL_{index}" for index in range(len(names))]:
            return cls()
        counts = Counter(name.casefold() for name in names)
        return cls(name if counts[name.casefold()] == 1 else f"{name} ({n})" for n, name in enumerate(names))

    @property
    def are_numbers(self) -> bool:
        return whole_numbers(self) is not None

    def find(self, wanted: Wanted) -> list[int]:
        """The classes' positions, in the order given and without repeats.

        A name may differ in letter case and spacing. A number is a position, counted from 0, unless some
        class is named by a number: then class 3 may have been removed, and the fourth is another.
        """
        names = listed(wanted)
        found = (
            self._position(name) if at is None else at
            for name, at in zip(names, locate(names, self), strict=True)
        )
        return list(dict.fromkeys(found))

    def _position(self, name: str) -> int:
        number = whole_number(loosely(name))
        is_place = number is not None and 0 <= number < (len(self) or number + 1)
        if number is not None and is_place and all(whole_number(each) is None for each in self):
            return number
        if self:
            raise unknown_name("class", name, self)
        raise InputError(
            f"there is no class {name!r}, as neither the model nor the data names its classes. Use their "
            "indices, counted from 0, or give class_names= to Data.from_arrays."
        )


def listed(wanted: object) -> list[str]:
    """One name or several, as texts."""
    if isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable) or getattr(wanted, "ndim", 1) == 0:
        return [as_text(wanted)]
    return [as_text(name) for name in wanted]


def classes_of_dataset(data: Any, label: str | None = None, *, unwrap: bool = False) -> Classes:
    """The classes of a `Data`, of an ImageFolder or of a Hugging Face Dataset. No row is read.

    A Subset, a DataLoader and a ConcatDataset have those of what they hold. With `unwrap`, so has any other
    object that holds a `dataset` or a `subset`, though it could number the labels anew.
    """
    columns = getattr(data, "features", None)
    column = columns.get(label or "label", columns.get("labels")) if isinstance(columns, Mapping) else None
    for owner, key in ((data, "class_names"), (data, "classes"), (column, "names")):
        names = getattr(owner, key, ())
        names = names.tolist() if hasattr(names, "tolist") else names
        # Numbers there are the labels that occur, and no names.
        if isinstance(names, list | tuple) and names and isinstance(names[0], str):
            return _renumbered(Classes(map(str, names)), getattr(data, "target_transform", None))
    if hasattr(data, "cumulative_sizes"):
        return _shared([classes_of_dataset(part, label, unwrap=unwrap) for part in data.datasets])
    inner = getattr(data, "dataset", getattr(data, "subset", None))
    if inner is not None and (unwrap or hasattr(data, "indices") or hasattr(data, "batch_sampler")):
        return classes_of_dataset(inner, label, unwrap=unwrap)
    return Classes()


def _renumbered(names: Classes, transform: Callable[[int], int] | None) -> Classes:
    """The names in the order of the labels that torchvision's `target_transform` gives, if they have one."""
    if transform is None:
        return names
    try:
        named = {int(transform(index)): name for index, name in enumerate(names)}
        return Classes(named[index] for index in range(len(names)))
    except Exception:  # the user's code, which may merge classes, know only some or give no numbers
        return Classes()


def _shared(parts: list[Classes]) -> Classes:
    longest = max(parts, key=len)
    for names in parts:
        if names != longest[: len(names)]:
            raise InputError(
                f"the ConcatDataset's parts number their classes differently: {some(longest)} in one, and "
                f"{some(names)} in another. Give every part the same classes."
            )
    return longest
