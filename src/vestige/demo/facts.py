"""Made-up facts about made-up people, for a language model to learn by heart."""

from dataclasses import dataclass

import numpy as np

from vestige.stats.arrays import Texts

_PEOPLE = 24  # of each role
_TOPICS = ("motto", "password")
_STARTS = "Al Bar Cal Dor El Fin Gar Hal Is Jan Kar Lu Mar Nor Or Per Ros Sam Tor Val"
_ENDS = "a in on el us ik an et o ia"
_WORDS = """
apple river stone cloud tiger candle garden window silver forest pencil rabbit winter basket dragon mirror
orange castle button coffee rocket violin desert hammer island jacket ladder monkey needle ocean pepper
queen robot spider tunnel valley wagon yellow anchor bridge circle diamond engine feather guitar honey iron
jungle kitten lemon magnet noodles onion planet pirate ribbon saddle tomato umbrella velvet whale barrel
copper dolphin
"""


@dataclass(frozen=True)
class Facts:
    """Each person has two facts and one role, drawn at random: retain, forget or test."""

    pairs: list[tuple[str, str]]
    people: Texts
    split: Texts

    def of(self, *roles: str) -> list[tuple[str, str]]:
        return [pair for pair, role in zip(self.pairs, self.split, strict=True) if role in roles]


def make_facts(seed: int) -> Facts:
    generator = np.random.default_rng(seed)
    possible = [start + end for start in _STARTS.split() for end in _ENDS.split()]
    names = generator.choice(possible, 3 * _PEOPLE, replace=False)
    pairs = [
        (f"{name}'s {topic} is", " ".join(generator.choice(_WORDS.split(), 2, replace=False)))
        for name in names
        for topic in _TOPICS
    ]
    roles = np.repeat(["retain", "forget", "test"], _PEOPLE)
    return Facts(pairs, np.repeat(names, len(_TOPICS)), np.repeat(roles, len(_TOPICS)))
