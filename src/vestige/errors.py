"""The errors that Vestige raises on purpose."""

import difflib
import importlib.util
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# A flag with any example of its value. A command in backticks, and a name in quotes, stay as they are.
_FLAG = re.compile(
    r"`[^`]*`|(?<!\w)'[^'\s][^']*'|(?<![^\s(])--(?P<off>no-)?(?P<name>[a-z][a-z-]*)"
    r"(?: (?P<value>''|[\w.,=…-]*[0-9=,][\w.,=…-]*(?<=[\w…])|[A-Z]{3,}\b|logits|(?:log-)?probabilities))?"
)
_ARGUMENTS = {"reference": "references", "set": "settings", "plan": "plans"}
_command_lines: list[None] = []


class VestigeError(Exception):
    """A failure whose message is written for the user. The command prints it without a traceback.

    A message names flags. Outside the command it reads with the arguments of the same names.
    """

    def __str__(self) -> str:
        return super().__str__() if _command_lines else _FLAG.sub(_as_argument, super().__str__())


@contextmanager
def naming_flags() -> Iterator[None]:
    _command_lines.append(None)
    try:
        yield
    finally:
        _command_lines.pop()


def _as_argument(flag: re.Match[str]) -> str:
    if flag["name"] is None:
        return flag[0]
    name, value = _ARGUMENTS.get(flag["name"], flag["name"].replace("-", "_")), flag["value"] or ""
    if flag["off"]:
        return f"{name}=False"
    if "=" in value:
        return f"{name}=dict({value})"
    return (
        f"{name}={value}"
        if re.fullmatch(r"[0-9.]*[0-9]|[A-Z]*|''", value) and ".." not in value
        else f"{name}='{value}'"
    )


class InputError(VestigeError, ValueError):
    """A file, argument or setting cannot be used as given."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, with the nearest valid one and a few of the others."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = ", ".join(map(repr, names[:25])) + (", …" if len(names) > 25 else "")
    return InputError(f"unknown {what} {name!r}.{hint} Choose from: {shown or 'none'}.")


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Say which extra to install, instead of failing later with a bare ImportError."""
    if importlib.util.find_spec(module) is None:
        raise VestigeError(
            f"{purpose} needs {module}, which is not installed. "
            f"In a checkout of Vestige, run: pip install '.[{extra}]'"
        )
