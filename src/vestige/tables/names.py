"""Ids, labels and class names as text, and finding one name among others."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.stats.arrays import Texts

Array = NDArray[Any]

# In lower case.
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "<na>", "-", "?"})

_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]0*)?")
_PLACEHOLDER = re.compile(r"^(?:label|class)[ _]?(?=[0-9]+$)", re.IGNORECASE)  # Hugging Face's LABEL_3
_SPACING = re.compile(r"[\s_]+|(?<=[^\W\d])\.(?=[^\W\d])")  # R writes sea lion as sea.lion
_NUMBERED = re.compile(r"(\D*?)([0-9]{1,9})")
_SCIENTIFIC = re.compile(r"[+-]?[0-9][.,][0-9]+[eE]\+[0-9]{1,2}")  # as numpy.savetxt writes integers


def as_text(value: object) -> str:
    """One name. 3, 3.0 and a tensor that holds 3 are all "3"; a missing value is empty."""
    if getattr(value, "ndim", None) == 0 and (item := getattr(value, "item", None)):
        value = item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value).strip()
    return text if text.isascii() else unicodedata.normalize("NFC", encodable(text))


def encodable(text: str) -> str:
    """JSON, and a file name in another encoding, can hold half a surrogate pair, which no file accepts."""
    return text.encode(errors="backslashreplace").decode()


def text_array(texts: Sequence[str]) -> Texts:
    """Texts in which a long one costs only its own size.

    They have a fixed width where that wastes little, as NumPy's `StringDType` is poorly served: on it
    `searchsorted` is wrong, `isin` takes quadratic time, and `astype(str)` and `savez` fail.
    """
    longest = max(map(len, texts), default=0)
    is_even = longest <= 64 or longest * len(texts) <= 4 * sum(map(len, texts))
    return np.array(texts, np.str_ if is_even else np.dtypes.StringDType())


def as_texts(values: Array) -> Texts:
    """`as_text` of each value."""
    if values.dtype.kind == "U" and np.ascontiguousarray(values).view(np.uint32).max(initial=0) < 0x300:
        return np.strings.strip(values)  # there are no accents to join
    if values.dtype.kind == "M":
        return values.astype(np.str_)
    if values.dtype.kind in "iu" and values.size:
        width = max(len(str(values.min())), len(str(values.max())))
        return values.astype(f"U{width}")
    return text_array([as_text(value) for value in values.ravel().tolist()]).reshape(values.shape)


def whole_number(text: str) -> int | None:
    if found := _WHOLE.fullmatch(text):
        return int(found[1])
    if _SCIENTIFIC.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return int(number)
    return None


def whole_numbers(texts: Iterable[str]) -> list[int] | None:
    """The texts as integers, if all of them are."""
    numbers = []
    for text in texts:
        if (number := whole_number(text)) is None:
            return None
        numbers.append(number)
    return numbers


def numbering(names: Sequence[str]) -> list[int] | None:
    """The numbers in names that are nothing else, like 0, 2, 3 or c0, c1, c10."""
    if (numbers := whole_numbers(names)) is not None:
        return numbers
    found = [match for match in map(_NUMBERED.fullmatch, names) if match]
    is_numbered = len(found) == len(names) and len({match[1] for match in found}) == 1
    return [int(match[2]) for match in found] if is_numbered else None


def loosely(name: str) -> str:
    """A name without what people vary: letter case, spacing, a full stop, Unicode form or a number's form."""
    number = whole_number(_PLACEHOLDER.sub("", name))
    if number is not None:
        return str(number)
    return _SPACING.sub(" ", unicodedata.normalize("NFKC", name).casefold()).strip(" .") or name


def positions(count: int, first: int = 0) -> tuple[str, ...]:
    return tuple(map(str, range(first, first + count)))


def locate(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. Spelling may vary, unless it tells two of the names apart, as in a and A."""
    exact = {name: index for index, name in enumerate(names)}
    loose = {loosely(name): index for index, name in enumerate(names)}
    if len(loose) < len(exact):
        loose = {}
    return [exact[name] if name in exact else loose.get(loosely(name)) for name in wanted]


def spellings(names: Iterable[str], distinct: Sequence[str]) -> dict[str, str]:
    """One spelling for each name: the first, unless spelling tells two of the `distinct` names apart."""
    key = loosely if len(set(map(loosely, distinct))) == len(set(distinct)) else str
    first: dict[str, str] = {}
    return {name: first.setdefault(key(name), name) for name in names}
