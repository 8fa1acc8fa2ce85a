"""The three forms of a language model's row: a text, a (prompt, answer) pair, and a conversation."""

from collections.abc import Iterable
from typing import NamedTuple

from vestige.errors import InputError


class Turn(NamedTuple):
    role: str
    content: str


Turns = tuple[Turn, ...]
"""A conversation. Each of the assistant's turns is an answer, and so is its last turn."""

TextRow = str | tuple[str, str] | Turns


def turns_of(row: object, position: int) -> Turns:
    """Any row as a conversation. A plain text is an answer to nothing."""
    parts = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else (row,)
    if parts and all(isinstance(part, Turn) for part in parts):
        return parts
    if len(parts) != (1 if isinstance(row, str) else 2) or not all(isinstance(part, str) for part in parts):
        raise InputError(f"row {position + 1}: every row must be a text, or every row (prompt, answer).")
    if not parts[-1].strip():
        raise InputError(f"row {position + 1} has an empty {'text' if isinstance(row, str) else 'answer'}.")
    return (*(Turn("user", str(prompt)) for prompt in parts[:-1]), Turn("assistant", str(parts[-1])))


def answer_places(turns: Turns) -> list[int]:
    """A greeting that opens a conversation answers nothing."""
    return [at for at, turn in enumerate(turns) if turn.role == "assistant" and (at or len(turns) == 1)]


def as_messages(turns: Turns) -> list[dict[str, str]]:
    return [turn._asdict() for turn in turns]


def joined(turns: Turns) -> str:
    """The turns as one text, for a model without a chat template. An answer follows on its prompt's line."""
    text = ""
    for role, content in turns:
        if text and not (text[-1].isspace() or content[:1].isspace()):
            text += " " if role == "assistant" else "\n"
        text += content
    return text
