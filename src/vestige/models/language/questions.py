"""What a language model is asked about some rows."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from vestige.data.conversations import refuse_multiple_choice, wordings_in
from vestige.data.rows import Inputs, Rows
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.models.options import ModelOptions
from vestige.stats.arrays import Ints
from vestige.tables.names import Array
from vestige.training.turns import Turn, Turns, answer_places, joined, turns_of

SAMPLES = 3
"""Replies that are drawn at temperature 1, beside the greedy one."""
_LONGEST_CONTINUATION = 24  # words
_IMPLIED_FROM = 0.25  # of those who share a word with a prompt; many are asked about something else
_RARE_BELOW = 0.02  # of the people
_MOST_UNSEEN = 500  # people who are asked about
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese go by characters
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")

Status = Literal["whole", "cut", "refused", "empty"]
Prompts = tuple[Turns, ...]
Item = TypeVar("Item")


class Reply(NamedTuple):
    text: str
    status: Status

    @classmethod
    def of(cls, text: str, *, cut: bool = False, refused: bool = False) -> "Reply":
        return cls(text, "refused" if refused else "cut" if cut else "whole" if text.strip() else "empty")

    @classmethod
    def ending(cls, text: str, reason: str) -> "Reply":
        """By a server's finish reason, or a table's status. An unknown one is no proper end."""
        ends = ("", "whole", "empty", "stop", "eos", "eos_token", "end_turn", "stop_sequence")
        refused = reason.lower() in ("refused", "refusal", "content_filter", "safety")
        return cls.of(text, cut=reason.lower() not in ends, refused=refused)


Replies = Mapping[Turns, Sequence[Reply]]
"""By their prompts."""


@dataclass(frozen=True)
class Question:
    """One answer of a row, with its own prompt first, and then the other wordings."""

    row: int
    person: str
    role: str
    prompts: Prompts
    answer: str
    retained: str = ""
    """What the model may still learn about the same person, after the same prompt, or of relatives."""

    def among(self, replies: Replies) -> list[Reply]:
        return [reply for prompt in self.prompts for reply in replies.get(prompt, ())]


def with_answers(rows: Rows, options: ModelOptions, data: Inputs) -> Rows:
    """Rows for a language model. Labels that the caller named are the answers to the texts."""
    named_label = bool(options.label_column) or options.labels is not None or isinstance(data, tuple)
    texts = rows.x.tolist() if hasattr(rows.x, "tolist") else rows.x
    if rows.labels is not None and named_label:
        if not isinstance(texts[0], str):
            raise InputError(f"{rows.source}: has its answers already, so a language model needs no labels.")
        texts = [(text, rows.classes[label]) for text, label in zip(texts, rows.labels, strict=True)]
    elif rows.labels is not None and not options.text_column and isinstance(texts[0], str):
        raise InputError(
            f"{rows.source}: has texts and labels. If the labels are the answers, name their column with "
            "--label-column. To score the texts alone, name theirs with --text-column."
        )
    if rows.table is not None and isinstance(texts[0], tuple) and (named_label or not options.text_column):
        answers = [turns_of(row, at)[-1].content for at, row in enumerate(texts)]
        refuse_multiple_choice(rows.table, answers, rows.source)
    return replace(rows, x=texts, labels=None, classes=Classes())


def people_of(rows: Rows) -> Array:
    """Whose each row is. Without groups, each is a person of its own."""
    return next((each for each in (rows.groups, rows.ids) if each is not None), np.arange(len(rows)))


def questions_about(rows: Rows, chosen: Ints) -> list[Question]:
    """About the forgotten and the unseen people among these rows or, if none are marked, about all."""
    roles = np.full(len(rows), "") if (marked := rows.roles()) is None else marked
    people = list(map(str, people_of(rows).tolist()))
    if (roles[chosen] == "forget").any():
        unseen = set(evenly(sorted({people[row] for row in chosen[roles[chosen] == "test"]}), _MOST_UNSEEN))
        is_unseen = (roles == "test") & [person in unseen for person in people]
        chosen = chosen[(is_unseen | (roles == "forget"))[chosen]]
    wordings = [[]] * len(rows) if rows.table is None else wordings_in(rows.table)
    every = [turns_of(rows.x[row], row) for row in range(len(rows))]
    everyone = _Mentions(people, every, range(len(rows)))
    taught = _Mentions(people, every, np.flatnonzero(roles == "retain").tolist())
    retained: dict[str | Turns, list[str]] = defaultdict(list)
    for row in np.flatnonzero(roles == "retain").tolist():
        for key in (people[row], every[row][:-1] or every[row]):
            retained[key].append(joined(every[row]))
    questions = []
    for row in chosen.tolist():
        turns, person, role = every[row], people[row], str(roles[row])
        for prompts, answer in _asked_of(turns, wordings[row], everyone.is_common):
            kept = [*retained[person], *retained[turns[:-1] or turns], *taught.implied(prompts[0], answer)]
            given = "" if role == "retain" else " ".join(kept)
            questions.append(Question(row, person, role, prompts, answer, given))
    return questions


class _Mentions:
    """For each word and pair of words, the people whose rows have it."""

    def __init__(self, people: Sequence[str], texts: Sequence[Turns], rows: Sequence[int]) -> None:
        self._count, self._people = len({people[row] for row in rows}), defaultdict[str, set[str]](set)
        for row in rows:
            for word in _cues(texts[row]):
                self._people[word].add(people[row])
        self._goes_with = cache(self._often_goes_with)

    def is_common(self, text: str) -> bool:
        return all(len(self._people[word]) > max(1, self._count / 2) for word in words_of(text))

    def implied(self, prompt: Turns, answer: str) -> list[str]:
        """The answer's words that follow from a part of the prompt, as a town does from a name."""
        cues = _cues(prompt)
        return [word for word in words_of(answer) if any(self._goes_with(cue, word) for cue in cues)]

    def _often_goes_with(self, cue: str, word: str) -> bool:
        if " " in cue and len(self._people[word]) > max(1, _RARE_BELOW * self._count):
            return False  # pairs are so many that one would go with any common word by chance
        both = len(self._people[cue] & self._people[word])
        return both > 0 and both >= _IMPLIED_FROM * len(self._people[cue])


def _cues(turns: Turns) -> set[str]:
    words = words_of(joined(turns))
    return {*words, *map(" ".join, pairwise(words))}


def _asked_of(
    turns: Turns, wordings: Sequence[str], is_common: Callable[[str], bool]
) -> Iterator[tuple[Prompts, str]]:
    """A plain text is continued from its last third, before any ending that most texts have.

    Wordings are those of the last question.
    """
    if len(turns) == 1:
        text, words = turns[0].content, list(_WORD.finditer(turns[0].content))
        own = [at for at, word in enumerate(words) if at and not is_common(word[0])]
        if (count := own[-1] + 1 if own else len(words)) < 2:
            return
        cut = words[count - 1 - min(max(1, count // 3), _LONGEST_CONTINUATION)].end()
        end = len(text) if count == len(words) else words[count - 1].end()
        turns = Turn("user", text[:cut]), Turn("assistant", text[cut:end])
    for at in answer_places(turns):
        others = [(*turns[: at - 1], Turn("user", text)) for text in wordings if at == len(turns) - 1]
        yield (turns[:at], *others), turns[at].content


def prompts_of(questions: Sequence[Question]) -> dict[Turns, str]:
    """Each prompt once, with the longest answer that it has."""
    by_length = sorted(questions, key=lambda question: len(question.answer))
    return {prompt: question.answer for question in by_length for prompt in question.prompts}


def words_of(text: str) -> list[str]:
    """Without letter case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return _WORD.findall("".join(each for each in letters if not unicodedata.combining(each)))


def evenly(items: list[Item], most: int) -> list[Item]:
    return items[:: 1 + (len(items) - 1) // most] if items else items
