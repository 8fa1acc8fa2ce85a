"""Language models that are known only by their replies, and the private table that holds those."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vestige.data.rows import Inputs, Rows, Schema
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Source
from vestige.files import PathLike, write_text
from vestige.models.language.answers import Answers
from vestige.models.language.questions import (
    Question,
    Replies,
    Reply,
    prompts_of,
    questions_about,
    with_answers,
    words_of,
)
from vestige.models.model import Model
from vestige.models.naming import with_keys
from vestige.models.options import ModelOptions
from vestige.progress import showing_progress, tracked
from vestige.stats.arrays import Floats, Ints
from vestige.tables.columns import Table
from vestige.tables.hints import expecting
from vestige.tables.messages import blaming, some
from vestige.tables.opening import read_table
from vestige.tables.writing import csv_text
from vestige.training.turns import Turns, as_messages, joined

UNASKED = "unasked"
_PROMPT_HEADERS, _REPLY_HEADERS = ("prompt", "question"), ("reply", "generation", "response", "output")


class Replying(Model):
    """Unless it also gives `scores`, a row's loss is only whether its answer failed to come out."""

    takes = frozenset({"replies"})
    schema = Schema(fields=True, texts=True, prompts=True)

    @abstractmethod
    def ask(self, questions: Sequence[Question], *, chat: bool) -> Replies: ...

    def scores(self, rows: Rows, chosen: Ints, *, chat: bool) -> dict[str, Floats]:
        return {}

    def rows(self, data: Inputs) -> Rows:
        return with_answers(super().rows(data), self.options, data)

    def evidence(self, rows: Rows, chosen: Ints, *, features: bool = False) -> Losses:
        if features or isinstance(rows.x[0], Mapping):
            raise InputError(f"the {self.description} takes texts and gives texts: no tokens or features.")
        keys = with_keys(Losses(np.zeros(len(chosen))), rows, chosen)  # a bad id is found before any request
        if not (questions := questions_about(rows, chosen)):
            raise InputError(f"{rows.source}: no text is long enough to be continued.")
        chat = not isinstance(rows.x[0], str) if self.options.chat is None else self.options.chat
        with showing_progress("Asking", self.options.progress):
            scores, replies = self.scores(rows, chosen, chat=chat), self.ask(questions, chat=chat)
        if self.options.replies is not None:
            write_replies(self.options.replies, self.description, questions, replies)
        recital = replace(Answers(questions).recital(replies, chosen), alone=not scores)
        steps = [f"{self.description} on {rows.described(chosen)}", *rows.notes]
        steps += [f"scores {', '.join(scores)}" if scores else "it gives replies, and no probabilities"]
        source = Source(self.description, reading="; ".join(steps))
        return replace(
            keys, loss=scores.pop("loss", 1 - recital.said), scores=scores, source=source, recital=recital
        )


class TextFunction(Replying):
    """A function from one prompt to its reply. With `chat`, the prompt is a list of messages."""

    takes = Replying.takes | {"chat", "samples"}

    def __init__(self, function: Callable[[object], object], options: ModelOptions) -> None:
        super().__init__("function", options)
        self._function = function

    def ask(self, questions: Sequence[Question], *, chat: bool) -> Replies:
        prompts, times = prompts_of(questions), 1 + (self.options.samples or 0)
        return {
            prompt: [self._reply(prompt) for _ in range(times)] for prompt in tracked(prompts, len(prompts))
        }

    def _reply(self, prompt: Turns) -> Reply:
        text = self._function(as_messages(prompt) if self.options.chat else joined(prompt))
        if text is not None and not isinstance(text, str):
            raise InputError(
                f"the function must return a text, or None to refuse, not a {type(text).__name__}."
            )
        return Reply.of(text or "", refused=text is None)


def returns_text(given: object, options: ModelOptions) -> bool:
    """A function says so by its annotation, or its caller does by saying how it is to be asked."""
    if not (inspect.isfunction(given) or inspect.ismethod(given) or isinstance(given, partial)):
        return False
    signature = inspect.signature(given)
    is_annotated = signature.return_annotation in (str, "str", str | None, "str | None")
    return bool(signature.parameters) and (is_annotated or options.chat is not None)


class ReplyTable(Replying):
    """Replies that were collected elsewhere, one a row, each with its prompt."""

    def __init__(self, path: Path, options: ModelOptions) -> None:
        super().__init__(f"replies in {path.name}", options)
        self._path, self._replies = path, read_replies(path).replies

    def ask(self, questions: Sequence[Question], *, chat: bool) -> Replies:
        found = replies_to(questions, self._replies)
        if missing := [question.row for question in questions if question.prompts[0] not in found]:
            raise InputError(
                f"{self._path}: has no reply to {len(missing):,} of the {len(questions):,} prompts, such as "
                f"that of the data's row {min(missing) + 1}. Every forget and test row needs one."
            )
        return found


class SavedReplies(NamedTuple):
    replies: dict[str, list[Reply]]
    """By `_key` of their prompts."""
    unfinished: str | None
    """The model that was still being asked, if any was."""


def replies_to(questions: Sequence[Question], saved: Mapping[str, list[Reply]]) -> dict[Turns, list[Reply]]:
    keys = {prompt: _key(joined(prompt)) for prompt in prompts_of(questions)}
    return {prompt: saved[key] for prompt, key in keys.items() if key in saved}


def _key(prompt: str) -> str:
    return " ".join(words_of(prompt))


def read_replies(path: PathLike) -> SavedReplies:
    with blaming(os.fspath(path)):
        table = read_table(path, expecting(*_PROMPT_HEADERS, *_REPLY_HEADERS, header=True))
        prompts, texts, statuses, models = (
            _cells(table, names)
            for names in (_PROMPT_HEADERS, _REPLY_HEADERS, ("status", "finish_reason"), ("model",))
        )
        if prompts is None or texts is None:
            names = some([column.name for column in table.columns])
            raise InputError(f"as a model, a table needs the columns prompt and reply. It has {names}.")
    replies: dict[str, list[Reply]] = {}
    for prompt, text, status in zip(prompts, texts, statuses or [""] * len(texts), strict=True):
        if status != UNASKED:
            replies.setdefault(_key(prompt), []).append(Reply.ending(text, status))
    return SavedReplies(replies, models[0] if models and UNASKED in (statuses or ()) else None)


def _cells(table: Table, names: Sequence[str]) -> list[str] | None:
    """The first name is sure. Of the others, one could be the model's reply and another the right answer."""
    found = [column for column in map(table.named, names) if column is not None]
    if len(found) > 1 and table.named(names[0]) is None:
        raise InputError(
            f"has {some([column.name for column in found])}. Rename the one meant to {names[0]}."
        )
    if found and found[0].is_list:
        raise InputError(f"column {found[0].name!r} holds lists. Give each text a row of its own.")
    return found[0].texts.tolist() if found else None


def write_replies(path: PathLike, model: str, questions: Sequence[Question], replies: Replies) -> None:
    """The only file that holds what was said. A prompt that several rows share is listed once."""
    first = {prompt: question for question in reversed(questions) for prompt in question.prompts}
    lines = [
        (question.row + 1, question.person, question.role, joined(prompt), question.answer, *reply, model)
        for prompt, question in sorted(first.items(), key=lambda item: item[1].row)
        for reply in replies.get(prompt, [("", UNASKED)])
    ]
    header = ("row", "person", "split", "prompt", "answer", "reply", "status", "model")
    write_text(path, csv_text([header, *lines]), private=True)
