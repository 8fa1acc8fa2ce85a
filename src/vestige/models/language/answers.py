"""Whether a language model's replies hold the answers, and how often they would by chance."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vestige.audits.records.recital import GUESSABLE
from vestige.evidence.recital import Recital
from vestige.models.language.questions import Question, Replies, evenly, words_of
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.training.turns import joined

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SAID_FROM = 0.75 - 1e-9  # of the weight of an answer's words, whatever the rounding
_CLAUSE_END = re.compile(r"[,;.!?]\s|[\n，；。]")
_MOST_PEERS = 200  # people of each role whose replies show what comes out by chance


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
            key for role in roles for key in evenly(sorted(k for k in heard if k[0] == role), _MOST_PEERS)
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
