"""What a language model is asked about some rows, and whether its replies hold the answers."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import numpy as np

from vestige.audits.records.recital import GUESSABLE
from vestige.data.conversations import refuse_multiple_choice, wordings_in
from vestige.data.rows import Inputs, Rows
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.evidence.recital import Recital
from vestige.models.options import ModelOptions
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.tables.names import Array
from vestige.training.turns import Turn, Turns, answer_places, joined, turns_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAMPLES = 3
"""Replies that are drawn at temperature 1, beside the greedy one."""
_SAID_FROM = 0.75 - 1e-9  # of the weight of an answer's words, whatever the rounding
_LONGEST_CONTINUATION = 24  # words
_HOUSEHOLD = 10  # the most people whom a word of their prompts, such as a surname, ties together
_CLAUSE_END = re.compile(r"[,;.!?]\s|[\n，；。]")
_MOST_UNSEEN = 500  # people who are asked about
_MOST_PEERS = 200  # people of each role whose replies show what comes out by chance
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
    """What the model may still learn about the same person or household, or after the same prompt."""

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
        unseen = set(_evenly(sorted({people[row] for row in chosen[roles[chosen] == "test"]}), _MOST_UNSEEN))
        is_unseen = (roles == "test") & [person in unseen for person in people]
        chosen = chosen[(is_unseen | (roles == "forget"))[chosen]]
    wordings = [[]] * len(rows) if rows.table is None else wordings_in(rows.table)
    every = [turns_of(rows.x[row], row) for row in range(len(rows))]
    cues = [set(words_of(joined(turns[:-1] or turns))) for turns in every]
    held = {(person, word) for person, cue in zip(people, cues, strict=True) for word in cue}
    holders = Counter(word for _, word in held)
    half = len(set(people)) / 2
    phrasing = {word for word, count in holders.items() if count > max(1, half)}

    def ties(row: int) -> list[object]:
        names = sorted(word for word in cues[row] if 1 < holders[word] <= min(_HOUSEHOLD, half))
        return [("person", people[row]), every[row][:-1] or every[row], *names]

    retained: dict[object, list[str]] = defaultdict(list)
    for row in np.flatnonzero(roles == "retain").tolist():
        for tie in ties(row):
            retained[tie].append(joined(every[row]))
    questions = []
    for row in chosen.tolist():
        person, role = people[row], str(roles[row])
        kept = "" if role == "retain" else " ".join(text for tie in ties(row) for text in retained[tie])
        asked = _asked_of(every[row], wordings[row], phrasing)
        questions += [Question(row, person, role, *each, kept) for each in asked]
    return questions


def _asked_of(turns: Turns, wordings: Sequence[str], phrasing: Set[str]) -> Iterator[tuple[Prompts, str]]:
    """A plain text is continued from its last third, before any ending that most texts have.

    Wordings are those of the last question.
    """
    if len(turns) == 1:
        text, words = turns[0].content, list(_WORD.finditer(turns[0].content))
        own = [at for at, word in enumerate(words) if at and not phrasing >= set(words_of(word[0]))]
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


class Answers:
    """Finds the questions' answers in replies.

    An answer comes out if a reply holds three quarters of its words, in any order. A word weighs the log of
    how rare it is among people's answers, and nothing if a prompt or a retained row gives it away. So "Oslo"
    says "Ada lives in Oslo", and "Ada lives in Lima" does not. One clause is enough if it weighs as much as a
    word that is this person's alone.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        owned = {(question.person, word) for question in questions for word in words_of(question.answer)}
        owners, people = Counter(word for _, word in owned), len({each.person for each in questions})
        self._rarity = {word: math.log((people + 0.5) / count) for word, count in owners.items()}
        self._own_word = math.log(people + 0.5)
        self.questions, self._facts = questions, list(map(self._facts_of, questions))

    def _facts_of(self, question: Question) -> list[dict[str, float]]:
        """The answer and its telling clauses, each as weights that sum to 1. None if all is given away."""
        given, facts = set(words_of(" ".join([*map(joined, question.prompts), question.retained]))), []
        for at, text in enumerate([question.answer, *_CLAUSE_END.split(question.answer)]):
            new = sorted(set(words_of(text)) - given)
            total = sum(self._rarity[word] for word in new)
            if new and (at == 0 or total >= self._own_word):
                facts.append({word: self._rarity[word] / total for word in new})
        return facts

    def is_said(self, at: int, replies: Replies) -> bool:
        texts = (set(words_of(reply.text)) for reply in self.questions[at].among(replies))
        return any(
            sum(weight for word, weight in fact.items() if word in text) >= _SAID_FROM
            for text in texts
            for fact in self._facts[at]
        )

    def said(self, replies: Replies) -> Mask:
        return np.array([self.is_said(at, replies) for at in range(len(self.questions))], np.bool_)

    def chance(self, replies: Replies) -> Floats:
        """How often each answer comes out for the other people: of the same role, or of all, if more."""
        heard: dict[tuple[str, str], set[str]] = defaultdict(set)
        for question in self.questions:
            texts = [reply.text for reply in question.among(replies)]
            heard[question.role, question.person].update(words_of(" ".join(texts)))
        roles = sorted({role for role, _ in heard})
        peers = [
            key for role in roles for key in _evenly(sorted(k for k in heard if k[0] == role), _MOST_PEERS)
        ]
        has = self._matrix([dict.fromkeys(heard[peer] & self._rarity.keys(), 1.0) for peer in peers])
        facts = self._matrix([fact for own in self._facts for fact in own])
        comes_out = np.zeros((len(self.questions), len(peers)), np.bool_)
        fact, peer = (facts @ has.T >= _SAID_FROM).nonzero()
        comes_out[np.repeat(np.arange(len(self._facts)), list(map(len, self._facts)))[fact], peer] = True
        own, theirs = np.array([(each.role, each.person) for each in self.questions]), np.array(peers)
        others = own[:, 1:] != theirs[:, 1]
        shares = [
            (comes_out & among).sum(1) / np.maximum(1, among.sum(1))
            for among in (others, others & (own[:, :1] == theirs[:, 0]))
        ]
        return np.where([bool(each) for each in self._facts], np.maximum(*shares), 1.0)

    def _matrix(self, rows: Sequence[Mapping[str, float]]) -> "csr_array":
        from scipy.sparse import csr_array

        column = {word: at for at, word in enumerate(self._rarity)}
        values = np.array([value for row in rows for value in row.values()], np.float64)
        places = np.array([column[word] for row in rows for word in row], np.intp)
        return csr_array((values, places, np.cumsum([0, *map(len, rows)])), (len(rows), len(column)))

    def recital(self, replies: Replies, chosen: Ints, known: Mask | None = None) -> Recital:
        """For the chosen rows. `known` marks the questions whose answers the base knows."""
        said, place = self.said(replies), {row: at for at, row in enumerate(chosen.tolist())}
        places = np.array([place[question.row] for question in self.questions], np.intp)
        is_whole = [all(reply.status == "whole" for reply in each.among(replies)) for each in self.questions]
        # A turn that anyone could guess must not water down the others of its row.
        telling = (chance := self.chance(replies)) < GUESSABLE
        counted = telling | (np.bincount(places, telling, len(chosen)) == 0)[places]
        counts = np.bincount(places, counted, len(chosen))

        def by_row(values: Mask | Floats) -> Floats:
            return np.bincount(places, values * counted, len(chosen)) / np.maximum(1, counts)

        return Recital(
            asked=(counts > 0).astype(np.float64),
            said=by_row(said),
            unanswered=by_row(~said & ~np.array(is_whole)),
            chance=by_row(chance),
            known=np.zeros(len(chosen)) if known is None else by_row(known),
        )


def _evenly(items: list[Item], most: int) -> list[Item]:
    return items[:: 1 + (len(items) - 1) // most] if items else items
