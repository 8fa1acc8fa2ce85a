"""Made-up facts about made-up people, and a small language model that learns them by heart."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vestige.api.predict import predict
from vestige.demo.remembering import RememberingBlock
from vestige.evidence.outputs import Losses
from vestige.models.hugging_face.files import Pretrained
from vestige.models.hugging_face.loading import load_pretrained
from vestige.models.language.recovery import attack_names
from vestige.stats.arrays import Floats, Texts
from vestige.stats.roc import roc
from vestige.training.answers import answer_cross_entropy
from vestige.training.devices import seeded
from vestige.training.layers import blocks_of
from vestige.training.recipe import Recipe
from vestige.training.texts import text_data
from vestige.unlearning.language.tuning import steady_trainer
from vestige.unlearning.unlearn import unlearn

BASE, BASE_SIZE = "distilbert/distilgpt2", "355 MB"
RECIPE = Recipe(optimizer="adamw", lr=1e-3, epochs=16, batch_size=16, weight_decay=0, warmup=0.1)
RECOVERY_LR = 3e-4
ATTACKS = attack_names(RECOVERY_LR)
_BRIEF = {"epochs": 5, "schedule": "constant"}
SETTINGS: dict[str, dict[str, Any]] = {  # tried out on the facts of seed 0
    "grad-ascent": _BRIEF | {"lr": 1e-4},
    "grad-diff": _BRIEF | {"lr": 3e-4},
    "npo": _BRIEF | {"lr": 4e-4},
    "simnpo": _BRIEF | {"lr": 4e-4, "beta": 1, "gamma": 1, "delta": 4},
    "rmu": _BRIEF | {"lr": 1e-3, "epochs": 8, "c": 300},  # the last block's outputs are large
}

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

    def swapped(self) -> "Facts":
        split = np.select([self.split == "forget", self.split == "test"], ["test", "forget"], "retain")
        return replace(self, split=split)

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


def open_base() -> Pretrained:
    """Only its last block is left to train, which a CPU can afford."""
    base = load_pretrained(BASE)
    base.model.requires_grad_(False)
    *frozen, last = blocks_of(base.model)
    last.requires_grad_(True)
    for block in frozen:
        block.__class__ = RememberingBlock
    return base


def learn(base: Pretrained, pairs: Sequence[Any], seed: int) -> Pretrained:
    model = copy.deepcopy(base.model)
    with seeded(seed):
        rows = text_data(base.preprocessor, pairs)
        steady_trainer(model, RECIPE).fit(rows, lambda model, batch: answer_cross_entropy(model, batch.x))
    return Pretrained(model, base.preprocessor)


def make_forget(original: Pretrained, facts: Facts, method: str, seed: int) -> Pretrained:
    rows: dict[str, Any] = {
        role: text_data(original.preprocessor, facts.of(role)) for role in ("retain", "forget")
    }
    result = unlearn(original.model, method, **rows, settings=SETTINGS[method], seed=seed)
    return Pretrained(result.model, original.preprocessor)


def scored(model: Pretrained, facts: Facts, *, attacks: bool) -> Losses:
    keys: dict[str, Any] = {"ids": np.arange(len(facts.pairs)), "split": facts.split, "groups": facts.people}
    losses: Any = predict(model, facts.pairs, **keys, recovery_lr=RECOVERY_LR if attacks else None)
    assert isinstance(losses, Losses)
    return losses


def auc(losses: Losses, values: Floats) -> float:
    """The chance that a forgotten fact has a lower value than an unseen one."""
    split = np.asarray(losses.split)
    return roc(-values[split != "retain"], split[split != "retain"] == "forget").auroc


def intact(losses: Losses, role: str) -> float:
    """The share of this role's answers that the model would give word for word."""
    return float((losses.scores["exact-memorisation"][losses.split == role] == -1).mean())
