"""The class names that a Dataset keeps beside its rows, whose labels are positions among them."""

from collections.abc import Mapping
from typing import Any

from vestige.errors import InputError
from vestige.tables.messages import some


def names_in(data: Any, label: str | None = None, *, unwrap: bool = False) -> tuple[str, ...]:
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
            return _renumbered(tuple(map(str, names)), getattr(data, "target_transform", None))
    if hasattr(data, "cumulative_sizes"):
        return _shared([names_in(part, label, unwrap=unwrap) for part in data.datasets])
    inner = getattr(data, "dataset", getattr(data, "subset", None))
    if inner is not None and (unwrap or hasattr(data, "indices") or hasattr(data, "batch_sampler")):
        return names_in(inner, label, unwrap=unwrap)
    return ()


def _renumbered(names: tuple[str, ...], transform: Any) -> tuple[str, ...]:
    """The names in the order of the labels that torchvision's `target_transform` gives, if they have one."""
    if transform is None:
        return names
    try:
        named = {int(transform(index)): name for index, name in enumerate(names)}
        return tuple(named[index] for index in range(len(names)))
    except Exception:  # the user's code, which may merge classes, know only some or give no numbers
        return ()


def _shared(parts: list[tuple[str, ...]]) -> tuple[str, ...]:
    longest = max(parts, key=len)
    for names in parts:
        if names != longest[: len(names)]:
            raise InputError(
                f"the ConcatDataset's parts number their classes differently: {some(longest)} in one, and "
                f"{some(names)} in another. Give every part the same classes."
            )
    return longest
