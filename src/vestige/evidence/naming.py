"""Naming a model's outputs, from what it or its file says and what the user says."""

from collections import Counter
from collections.abc import Iterable, Mapping

from vestige.errors import InputError, unknown_name
from vestige.tables.messages import some
from vestige.tables.names import as_text, locate, loosely, numbering, whole_numbers

_OPPOSITES = {"0": "1", "1": "0", "true": "false", "false": "true", "yes": "no", "no": "yes"}


def name_columns(
    own: tuple[str, ...] | None, count: int, given: tuple[str, ...], dropped: tuple[str, ...], one_based: bool
) -> tuple[str, ...]:
    """Which of the `given` classes each column holds. `own` are the names in the file, if it has any."""
    found = locate(dropped, given)
    if None in found:
        raise unknown_name("--dropped class", dropped[found.index(None)], given)
    kept = tuple(name for index, name in enumerate(given) if index not in found)
    fitting = given if len(given) == count else kept if len(kept) == count else None
    if own is not None:
        return _reconcile(own, given, fitting, int(one_based))
    if fitting is None:
        remedy = " Name the classes that have no column with --dropped." if len(kept) > count else ""
        less = f", or {len(kept)} without those dropped" if dropped else ""
        raise InputError(f"has {count} class columns, but --class-names gives {len(given)}{less}.{remedy}")
    return fitting


def _reconcile(
    own: tuple[str, ...], given: tuple[str, ...], fitting: tuple[str, ...] | None, first: int
) -> tuple[str, ...]:
    found = [index for index in locate(own, given) if index is not None]
    # Names like LABEL_0 to LABEL_8 only count what is left once a class was dropped.
    recounted = (
        fitting is not None
        and numbering(own) is not None
        and {given[index] for index in found} != set(fitting)
    )
    if len(set(found)) == len(own) and not recounted:
        return tuple(given[index] for index in found)
    numbers = numbering(own)
    if numbers is not None and len(set(numbers)) == len(own):
        if fitting is not None:
            renamed = dict(zip(sorted(numbers), fitting, strict=True))
            return tuple(renamed[number] for number in numbers)
        if first <= min(numbers) and max(numbers) < len(given) + first:
            return tuple(given[number - first] for number in numbers)
    if fitting is not None and not found:
        return fitting
    unknown = [name for name, index in zip(own, locate(own, given), strict=True) if index is None]
    raise InputError(
        f"has columns for {some(unknown or own)}, which --class-names does not list. "
        "If they are not classes, choose the right ones with --columns."
    )


def with_negative_class(positive: str, others: list[str]) -> tuple[str, str]:
    """Both classes' names, given a lone column's and every other name that is known."""
    rest = [name for name in others if loosely(name) != loosely(positive)]
    if len(rest) == len(others) - 1 and len({loosely(name) for name in rest}) == 1:
        return rest[0], positive
    return _OPPOSITES.get(loosely(positive), f"not {positive}"), positive


def checked_names(names: Iterable[object]) -> tuple[str, ...]:
    texts = tuple(map(as_text, names))
    if "" in texts:
        raise InputError(f"class {texts.index('') + 1} of {len(texts)} has an empty name.")
    if repeated := [name for name, count in Counter(texts).items() if count > 1]:
        raise InputError(f"more than one class is named {some(repeated)}; give each its own name.")
    return texts


def listed_names(names: object) -> tuple[str, ...]:
    """Class names from a list, or from a mapping between indices and names in either direction."""
    if isinstance(names, Mapping):
        for indices, texts in ((names.keys(), names.values()), (names.values(), names.keys())):
            numbers = whole_numbers(map(as_text, indices))
            if numbers is not None and sorted(numbers) == list(range(len(numbers))):
                return checked_names(text for _, text in sorted(zip(numbers, texts, strict=True)))
        raise InputError("a mapping of class names must number them from 0, with no gaps.")
    if not isinstance(names, Iterable) or isinstance(names, set):
        raise InputError("the class names must be a list, in the order of their indices.")
    return checked_names(names)
