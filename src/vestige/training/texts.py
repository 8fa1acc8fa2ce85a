"""Texts as a causal language model's rows: their tokens, and which of those are the answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from jinja2 import TemplateError

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Mask
from vestige.training.calling import ANSWER, END_OF_TURN, MASK, Inputs
from vestige.training.collating import collated
from vestige.training.data import Data

_AT_ONCE = 256
_UNSCORED = -100
_STAND_IN = "vestige0answer"  # shows where a chat template puts the answer
# Some chat templates hold today's date, which would change every loss overnight.
_DAY = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")

Tokens = dict[str, Ints]
_Row = tuple[Ints, Mask, list[int]]
"""The tokens up to the answer's last, which of them are the answer, and the tokens that end the turn."""


@dataclass(frozen=True)
class TextRows:
    """Rows that are tokenised a batch at a time, and always padded on the right.

    Attributes:
        rows: Texts, (prompt, answer) pairs, or dictionaries with input_ids and perhaps a mask and labels.
        chat: Whether pairs go through the chat template. By default they do, if there is one.
        limit: The most tokens that the model takes.
    """

    tokenizer: Any
    rows: Sequence[Any]
    chat: bool | None = None
    limit: int | None = None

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
    def _in_chat(self) -> bool:
        return self._can_chat and self.chat is not False

    @cached_property
    def _template(self) -> str:
        return _TODAY.sub(lambda call: repr(_DAY.strftime(call[2])), self.tokenizer.get_chat_template())

    @property
    def description(self) -> str:
        if self.are_tokens or isinstance(self.rows[0], str):
            return "the tokens as given" if self.are_tokens else "each text from its second token"
        return "each answer after its prompt" + ", in the chat template" * self._in_chat

    def answer(self, position: int) -> str:
        return self._parts(position)[1]

    def lengths(self, positions: Ints) -> Ints:
        """How many tokens each row has. A row that cannot be used is refused now, before any long run."""
        pieces = np.array_split(positions, 1 + len(positions) // _AT_ONCE)
        return np.array([len(row[MASK]) for piece in pieces for row in self._tokens(piece)], np.intp)

    def batch(self, positions: Ints) -> Inputs:
        return collated(list(self._tokens(positions)))

    def data(self) -> Data:
        self.lengths(np.arange(len(self.rows)))
        return Data.from_function(self.batch, np.zeros(len(self.rows), np.intp))

    def _tokens(self, positions: Ints) -> Iterator[Tokens]:
        found = self._given(positions) if self.are_tokens else self._tokenised(positions)
        for position, (ids, scored, ending) in zip(positions, found, strict=True):
            scored[:1] = False  # nothing predicts the first token
            if not scored.any():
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
            yield ids[real], scored[real], []

    def _tokenised(self, positions: Ints) -> Iterator[_Row]:
        """The answer starts where the tokens part from those of all that comes before it."""
        if not len(positions):
            return
        laid_out = self._as_chat if self._in_chat else self._joined
        texts = zip(*(laid_out(*self._parts(int(position))) for position in positions), strict=True)
        specials = (not self._in_chat, not self._in_chat, False)
        sides = (
            self.tokenizer(list(side), add_special_tokens=special, verbose=False)["input_ids"]
            for side, special in zip(texts, specials, strict=True)
        )
        for prompt, whole, ending in zip(*sides, strict=True):
            parted = (at for at, (own, joint) in enumerate(zip(prompt, whole, strict=False)) if own != joint)
            scored = np.arange(len(whole)) >= next(parted, len(prompt))
            yield np.array(whole, np.int64), scored, [] if whole[-1:] == ending else ending

    def _joined(self, prompt: str, answer: str) -> tuple[str, str, str]:
        """What comes before the answer; the same with the answer; and what ends it."""
        space = " " if prompt and not (prompt[-1].isspace() or answer[0].isspace()) else ""
        # A text without a prompt may be a piece of a longer one.
        ending = "" if isinstance(self.rows[0], str) else self.tokenizer.eos_token or ""
        return prompt.rstrip(" "), prompt + space + answer, ending

    def _as_chat(self, prompt: str, answer: str) -> tuple[str, str, str]:
        """Like `_joined`. A template may write more before a reply than its generation prompt holds."""
        before, found, ending = self._rendered(prompt, _STAND_IN).rpartition(_STAND_IN)
        if not found:
            raise InputError("the tokenizer's chat template leaves out the answer. Give --no-chat.")
        answered = self._rendered(prompt, answer).removesuffix(ending)
        return before.rstrip(" "), answered, ending or self.tokenizer.eos_token or ""

    def _rendered(self, prompt: str, answer: str) -> str:
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
        try:
            text: str = self.tokenizer.apply_chat_template(
                turns, chat_template=self._template, tokenize=False
            )
        except TemplateError as error:
            raise InputError(f"the tokenizer's chat template fails: {error}. Give --no-chat.") from error
        return text

    def _parts(self, position: int) -> tuple[str, str]:
        row = self.rows[position]
        parts = ("", row) if isinstance(row, str) else tuple(row) if np.iterable(row) else ()
        alike = isinstance(row, str) == isinstance(self.rows[0], str)
        if not alike or len(parts) != 2 or not all(isinstance(part, str) for part in parts):
            raise InputError(f"row {position + 1}: every row must be a text, or every row (prompt, answer).")
        if not parts[1].strip():
            raise InputError(
                f"row {position + 1} has an empty {'text' if isinstance(row, str) else 'answer'}."
            )
        return str(parts[0]), str(parts[1])


def text_data(tokenizer: Any, texts: Sequence[Any], *, chat: bool | None = None) -> Data:
    """A language model's rows, for `train`, `fit` and `unlearn`.

    Args:
        tokenizer: The model's own.
        texts: Strings, or (prompt, answer) pairs, of which only the answers are learnt or unlearnt.
            Training also teaches the end of the turn.
        chat: Whether pairs go through the chat template. By default they do, if there is one.
    """
    rows = texts if isinstance(texts, str) else list(texts)
    return TextRows(tokenizer, rows, chat, getattr(tokenizer, "model_max_length", None)).data()
