"""Texts as a causal language model's rows: their tokens, and which of those are the answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from jinja2 import TemplateError

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.training.calling import ANSWER, END_OF_TURN, MASK, Inputs
from vestige.training.collating import collated
from vestige.training.data import Data
from vestige.training.turns import Turn, Turns, answer_places, as_messages, joined, turns_of

_AT_ONCE = 256
_UNSCORED = -100
_STAND_IN = "vestige0answer"  # shows where a chat template puts the answer
# Some chat templates hold today's date, which would change every loss overnight.
_DAY = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")

Tokens = dict[str, Ints]
_Row = tuple[Ints, Ints, list[int]]
"""The tokens up to the last answer's last, their marks as in `ANSWER`, and the tokens that end the turn."""


@dataclass(frozen=True)
class TextRows:
    """Rows that are tokenised a batch at a time, and always padded on the right.

    Attributes:
        rows: Texts, (prompt, answer) pairs, conversations, or dictionaries with input_ids and perhaps a
            mask and labels.
        chat: Whether pairs go through the chat template. By default they do, if there is one.
        limit: The most tokens that the model takes.
        only_last: Whether a conversation's earlier answers count as part of the prompt.
    """

    tokenizer: Any
    rows: Sequence[Any]
    chat: bool | None = None
    limit: int | None = None
    only_last: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.rows, str) or not len(self.rows):
            raise InputError("give a list of texts, or of (prompt, answer) pairs.")
        if self.tokenizer is None and not self.are_tokens:
            raise InputError("the model has no tokenizer. Save it in the folder, or give (model, tokenizer).")
        if self.chat and not self._can_chat:
            raise InputError("--chat needs prompts and answers, and a tokenizer that has a chat template.")

    @property
    def are_tokens(self) -> bool:
        return isinstance(self.rows[0], Mapping)

    @property
    def _can_chat(self) -> bool:
        pairs = not self.are_tokens and not isinstance(self.rows[0], str)
        return pairs and bool(getattr(self.tokenizer, "chat_template", None))

    @property
    def in_chat(self) -> bool:
        return self._can_chat and self.chat is not False

    @cached_property
    def _template(self) -> str:
        return _TODAY.sub(lambda call: repr(_DAY.strftime(call[2])), self.tokenizer.get_chat_template())

    @property
    def description(self) -> str:
        if self.are_tokens or isinstance(self.rows[0], str):
            return "the tokens as given" if self.are_tokens else "each text from its second token"
        return "each answer after its prompt" + (", in the chat template" if self.in_chat else "")

    def answer(self, position: int) -> str:
        turns = self._turns(position)
        return " ".join(turns[at].content for at in answer_places(turns))

    def prompts(self) -> Iterator[tuple[Ints, int]]:
        """Each row's tokens before its first answer, and how many follow."""
        for ids, marks, _ in self._tokenised(np.arange(len(self.rows))):
            start = max(1, int(marks.argmax()))
            yield ids[:start], len(ids) - start

    def lengths(self, positions: Ints) -> Ints:
        """How many tokens each row has. A row that cannot be used is refused now, before any long run."""
        pieces = np.array_split(positions, 1 + len(positions) // _AT_ONCE)
        return np.array([len(row[MASK]) for piece in pieces for row in self._tokens(piece)], np.intp)

    def batch(self, positions: Ints) -> Inputs:
        return collated(list(self._tokens(positions)))

    def data(self) -> Data:
        self.lengths(np.arange(len(self.rows)))
        data = Data.from_function(self.batch, np.zeros(len(self.rows), np.intp))
        return data if self.tokenizer is None else replace(data, vocabulary=self.tokenizer.get_vocab)

    def _tokens(self, positions: Ints) -> Iterator[Tokens]:
        found = self._given(positions) if self.are_tokens else self._tokenised(positions)
        for position, (ids, scored, ending) in zip(positions, found, strict=True):
            scored[:1] = 0  # nothing predicts the first token
            if not (scored == 1).any():
                raise InputError(f"row {position + 1} has no token to score after its first, or its prompt.")
            if self.limit is not None and len(ids) > self.limit:
                raise InputError(
                    f"row {position + 1} has {len(ids):,} tokens, but the model takes {self.limit:,}. Cut it "
                    "into several rows, and give them one group."
                )
            marks = np.array([*scored, *[END_OF_TURN] * len(ending)], np.int64)[: self.limit]
            ids = np.array([*ids, *ending], np.int64)[: self.limit]
            yield {"input_ids": ids, MASK: np.ones_like(ids), ANSWER: marks}

    def _given(self, positions: Ints) -> Iterator[_Row]:
        for position in positions:
            row = self.rows[int(position)]
            if "input_ids" not in row:
                raise InputError(f"row {position + 1} is a dictionary without input_ids.")
            ids = np.asarray(row["input_ids"], np.int64)
            real = np.asarray(row.get(MASK, np.ones_like(ids))) != 0
            scored = np.broadcast_to(np.asarray(row.get("labels", 0)), ids.shape) != _UNSCORED
            yield ids[real], scored[real].astype(np.int64), []

    def _tokenised(self, positions: Ints) -> Iterator[_Row]:
        """An answer starts where the tokens part from those of all that comes before it."""
        if not len(positions):
            return
        laid_out, rows = self._as_chat if self.in_chat else self._joined, []
        for turns in map(self._turns, positions.tolist()):
            rows.append([laid_out(turns, at) for at in answer_places(turns)[-1 if self.only_last else 0 :]])
        texts = [text for spans in rows for span in spans for text in span[:2]]
        tokens = iter(self._ids(texts, special=not self.in_chat))
        for spans, ending in zip(
            rows, self._ids([spans[-1][2] for spans in rows], special=False), strict=True
        ):
            sides = [(next(tokens), next(tokens)) for _ in spans]
            whole = sides[-1][1]
            marks = np.zeros(len(whole), np.int64)
            for before, answered in sides:
                end = min(len(answered), _shared(answered, whole) + 1)  # its last token may join the next
                marks[_shared(before, whole) : end] = 1
                marks[end : end + _shared(ending, whole[end:])] = END_OF_TURN
            yield np.array(whole, np.int64), marks, [] if whole[-1:] == ending else ending

    def _ids(self, texts: list[str], *, special: bool) -> list[list[int]]:
        return list(self.tokenizer(texts, add_special_tokens=special, verbose=False)["input_ids"])

    def _joined(self, turns: Turns, at: int) -> tuple[str, str, str]:
        """What comes before this answer; the same with the answer; and what ends it."""
        # A text without a prompt may be a piece of a longer one.
        ending = "" if len(turns) == 1 else self.tokenizer.eos_token or ""
        return joined(turns[:at]).rstrip(" "), joined(turns[: at + 1]), ending

    def _as_chat(self, turns: Turns, at: int) -> tuple[str, str, str]:
        """Like `_joined`. A template may write more before a reply than its generation prompt holds."""
        marked = (*turns[:at], Turn("assistant", _STAND_IN), *turns[at + 1 :])
        before, found, after = self._rendered(marked).rpartition(_STAND_IN)
        if not found:
            raise InputError("the tokenizer's chat template leaves out the answer. Give --no-chat.")
        answered = self._rendered(turns).removesuffix(after)
        return before.rstrip(" "), answered, after or self.tokenizer.eos_token or ""

    def _rendered(self, turns: Turns) -> str:
        try:
            text: str = self.tokenizer.apply_chat_template(
                as_messages(turns), chat_template=self._template, tokenize=False
            )
        except TemplateError as error:
            raise InputError(f"the tokenizer's chat template fails: {error}. Give --no-chat.") from error
        return text

    def _turns(self, position: int) -> Turns:
        row = self.rows[position]
        is_alike = isinstance(row, str) == isinstance(self.rows[0], str)
        return turns_of(row if is_alike else None, position)


def _shared(first: list[int], second: list[int]) -> int:
    """How many tokens both start with."""
    parted = (at for at, (own, other) in enumerate(zip(first, second, strict=False)) if own != other)
    return next(parted, min(len(first), len(second)))


def text_data(tokenizer: object, texts: Sequence[object], *, chat: bool | None = None) -> Data:
    """A language model's rows, for `train`, `fit` and `unlearn`.

    Args:
        tokenizer: The model's own.
        texts: Strings, or (prompt, answer) pairs, of which only the answers are learnt or unlearnt.
            Training also teaches the end of the turn.
        chat: Whether pairs go through the chat template. By default they do, if there is one.
    """
    rows = texts if isinstance(texts, str) else list(texts)
    return TextRows(tokenizer, rows, chat, getattr(tokenizer, "model_max_length", None)).data()
