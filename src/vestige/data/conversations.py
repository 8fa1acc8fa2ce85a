"""A language model's data as people have it: lists of turns, Alpaca's columns, and lines of text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vestige.errors import InputError
from vestige.files import sha256
from vestige.tables.columns import Column, Table, text_column
from vestige.tables.lists import parse_list
from vestige.tables.messages import Places, some
from vestige.tables.names import as_text, text_array
from vestige.tables.opening import read_text
from vestige.training.turns import TextRow, Turn, as_messages, turns_of

TURN_HEADERS = ("messages", "conversations", "conversation")
# Alpaca's and Dolly's: the task, what it is about, and the answer.
_TASK_HEADERS = ("instruction",), ("input", "context"), ("output", "response")
HEADERS = (*TURN_HEADERS, "instruction", "prompt", "question", "text", "texts", "split")
_SYSTEM_HEADERS = ("system", "system_prompt")
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model"), "assistant")
_WORDINGS = re.compile(r"((para|re)phrase[sd]?|wordings?)([ _](question|prompt)s?)?[ _]?\d*")
_OPTIONS = re.compile(r"(choices|options)(\..+)?|(choice|option)[ _]?[0-9a-j]|b")
_POSITION = re.compile(r"\(?[0-9A-Ja-j](\)|\.0?)?")


def prompt_columns(columns: list[Column]) -> list[Column]:
    """Those that hold conversations, or tasks with their answers. Empty if there are none."""
    named = {column.name.lower(): column for column in columns}
    task, about, answer = ([named[name] for name in names if name in named][:1] for names in _TASK_HEADERS)
    turns = [named[name] for name in TURN_HEADERS if name in named and has_turns(named[name])][:1]
    return turns or ([*task, *about, *answer] if task and answer else [])


def has_turns(column: Column) -> bool:
    first = _cells(column)[0]
    return isinstance(first, Mapping) or is_conversation(first)


def is_conversation(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], Mapping)


def conversations_in(columns: list[Column], places: Places) -> list[TextRow]:
    """Several columns hold one conversation, such as its prompt and its completion."""
    return [
        conversation([turn for cell in cells for turn in _listed(cell)], places(row))
        for row, cells in enumerate(zip(*map(_cells, columns), strict=True))
    ]


def conversation(messages: Sequence[object], place: str) -> TextRow:
    """From `messages` or ShareGPT's turns, up to the last answer. One question with its answer is a pair."""
    turns = [_turn(message, place) for message in messages]
    while turns and turns[-1].role != "assistant":
        turns.pop()
    turns = [turn for turn in turns if turn.role != "system" or turn.content.strip()]
    if len(turns) < 2:
        raise InputError(f"{place}: the conversation has no prompt with the assistant's answer after it.")
    if not all(turn.content.strip() for turn in turns):
        raise InputError(f"{place}: a turn of the conversation is empty.")
    is_pair = len(turns) == 2 and turns[0].role == "user"
    return (turns[0].content, turns[1].content) if is_pair else tuple(turns)


def _turn(message: object, place: str) -> Turn:
    if not isinstance(message, Mapping):
        raise InputError(f"{place}: a conversation is a list of turns, each with a role and its content.")
    role = str(message.get("role") or message.get("from"))
    content = message.get("content", message.get("value"))
    if isinstance(content, list) and all(isinstance(p, Mapping) and p.get("text") for p in content):
        content = "".join(part["text"] for part in content)
    if role.lower() not in _ROLES or not isinstance(content, str) or message.get("tool_calls"):
        raise InputError(
            f"{place}: the turn of {some([role])} cannot be used. A conversation may hold only text, from "
            "the system, the user and the assistant: no images and no calls of tools."
        )
    return Turn(_ROLES[role.lower()], content)


def earlier_columns(columns: list[Column]) -> list[Column]:
    """Those whose turns go before each row: a system prompt, and then a history."""
    systems = [column for column in columns if column.name.lower() in _SYSTEM_HEADERS]
    histories = [column for column in columns if column.name.lower() == "history"]
    return systems[:1] + [each for each in histories if any(isinstance(cell, list) for cell in _cells(each))]


def after_earlier_turns(rows: Sequence[TextRow], columns: list[Column], places: Places) -> Sequence[TextRow]:
    whole = []
    for at, (row, *cells) in enumerate(zip(rows, *map(_cells, columns), strict=True)):
        own, earlier = as_messages(turns_of(row, at)), list[object]()
        for column, cell in zip(columns, cells, strict=True):
            if column.name.lower() == "history":
                earlier += [turn for each in _listed(cell) if as_text(each) for turn in _as_turns(each)]
            elif own[0]["role"] != "system":
                earlier.append({"role": "system", "content": cell if isinstance(cell, str) else ""})
        whole.append(conversation([*earlier, *own], places(at)))
    return whole


def _as_turns(item: object) -> Sequence[object]:
    """An item of a history is a turn, or a pair of a prompt and its answer."""
    if isinstance(item, list | tuple) and len(item) == 2:
        return [{"role": "user", "content": item[0]}, {"role": "assistant", "content": item[1]}]
    return [item]


def refuse_unused_context(columns: list[Column]) -> None:
    """Asked without part of its prompt, a model would seem to have forgotten."""
    for column in columns:
        if column.name.lower() in (*_TASK_HEADERS[1], "history") and any(map(as_text, _cells(column))):
            raise InputError(
                f"column {column.name!r} may be part of the prompt. Name the prompt's column, this one if it "
                "is, and the answer's, each with --text-column."
            )


def wordings_in(table: Table) -> list[list[str]]:
    """Each row's other wordings of its question."""
    found: list[list[str]] = [[] for _ in _cells(table.columns[0])]
    for column in (column for column in table.columns if _WORDINGS.fullmatch(column.name.lower())):
        for row, cell in enumerate(_cells(column)):
            found[row] += [str(text) for text in _listed(cell) if text]
    return found


def refuse_multiple_choice(table: Table, answers: Sequence[str], source: str) -> None:
    """An answer that only points at an option means nothing after a prompt that does not list the options."""
    options = [column.name for column in table.columns if _OPTIONS.fullmatch(column.name.lower())]
    if options and all(_POSITION.fullmatch(answer.strip()) for answer in answers):
        raise InputError(
            f"{source}: is multiple choice: each answer points at one of the options in {some(options)}. "
            "Give the right option's text as the answer. If the prompts list the options, name both "
            "columns with --text-column."
        )


def lines_of(path: Path) -> Table | None:
    """A file with one text a line. None if its first line is a table's header."""
    lines = read_text(path).split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    texts = [lines[number - 1].strip() for number in numbers]
    if not texts or any(cell.strip(' "').lower() in HEADERS for cell in re.split(r"[,;|\t]", texts[0])):
        return None
    column = text_column("text", text_array(texts))
    return Table([column], "lines of text", places=Places("line", np.array(numbers)), sha256=sha256(path))


def _cells(column: Column) -> list[object]:
    """As they were written: lists stay lists, even where a CSV file holds them as text."""
    cells = column.stored.tolist() if column.cells is None else column.cells
    return [parse_list(cell) if isinstance(cell, str) and cell.startswith("[") else cell for cell in cells]


def _listed(cell: object) -> Sequence[object]:
    return cell if isinstance(cell, list | tuple) else [cell]
