"""Texts as a causal language model's rows: their tokens, and which of those are the answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.training.calling import ANSWER, MASK, Inputs
from vestige.training.collating import collated
from vestige.training.data import Data

_AT_ONCE = 256
_UNSCORED = -100
# Some chat templates hold today's date, which would change every loss overnight.
_DAY = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")

Tokens = dict[str, Ints]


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
        for position, (ids, scored) in zip(positions, found, strict=True):
            scored[:1] = False  # nothing predicts the first token
            if not scored.any():
                raise InputError(f"row {position + 1} has no token to score after its first, or its prompt.")
            if self.limit is not None and len(ids) > self.limit:
                raise InputError(
                    f"row {position + 1} has {len(ids):,} tokens, but the model takes {self.limit:,}. Cut it "
                    "into several rows, and give them one group."
                )
            yield {"input_ids": ids, MASK: np.ones_like(ids), ANSWER: scored.astype(ids.dtype)}

    def _given(self, positions: Ints) -> Iterator[tuple[Ints, Any]]:
        for position in positions:
            row = self.rows[int(position)]
            if "input_ids" not in row:
                raise InputError(f"row {position + 1} is a dictionary without input_ids.")
            ids = np.asarray(row["input_ids"], np.int64)
            real = np.asarray(row.get(MASK, np.ones_like(ids))) != 0
            yield ids[real], (np.broadcast_to(np.asarray(row.get("labels", 0)), ids.shape) != _UNSCORED)[real]

    def _tokenised(self, positions: Ints) -> Iterator[tuple[Ints, Any]]:
        """The answer starts where the whole text's tokens part from those of the prompt alone."""
        if not len(positions):
            return
        texts = [self._prompt_and_whole(int(position)) for position in positions]
        prompts, wholes = (
            self.tokenizer(list(side), add_special_tokens=not self._in_chat, verbose=False)["input_ids"]
            for side in zip(*texts, strict=True)
        )
        for prompt, whole in zip(prompts, wholes, strict=True):
            parted = (at for at, (own, joint) in enumerate(zip(prompt, whole, strict=False)) if own != joint)
            yield np.array(whole, np.int64), np.arange(len(whole)) >= next(parted, len(prompt))

    def _prompt_and_whole(self, position: int) -> tuple[str, str]:
        prompt, answer = self._parts(position)
        if self._in_chat:
            turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
            render = partial(self.tokenizer.apply_chat_template, chat_template=self._template, tokenize=False)
            asked = render(turns[:1], add_generation_prompt=True)
            return asked.rstrip(" "), render(turns, continue_final_message=True)
        space = " " if prompt and not (prompt[-1].isspace() or answer[0].isspace()) else ""
        return prompt.rstrip(" "), prompt + space + answer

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
        chat: Whether pairs go through the chat template. By default they do, if there is one.
    """
    rows = texts if isinstance(texts, str) else list(texts)
    return TextRows(tokenizer, rows, chat, getattr(tokenizer, "model_max_length", None)).data()
