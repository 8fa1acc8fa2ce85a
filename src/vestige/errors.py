"""The errors that Vestige raises on purpose."""

import difflib
import importlib.util
from collections.abc import Iterable


class VestigeError(Exception):
    """A failure whose message is written for the user. The command prints it without a traceback."""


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
