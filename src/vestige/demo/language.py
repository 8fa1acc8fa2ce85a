"""Teach a small language model some facts, make it forget half of them, and see whether they come back."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from transformers.models.gpt2.modeling_gpt2 import GPT2Block

from vestige.api.audit import audit
from vestige.api.predict import predict
from vestige.api.results import Audit
from vestige.demo.facts import Facts, make_facts
from vestige.evidence.outputs import Losses
from vestige.models.hugging_face.files import Pretrained
from vestige.models.hugging_face.loading import load_pretrained
from vestige.models.language.recovery import attack_names
from vestige.stats.arrays import Floats
from vestige.stats.roc import roc
from vestige.training.devices import seeded
from vestige.training.layers import blocks_of
from vestige.training.recipe import Recipe
from vestige.training.texts import text_data
from vestige.unlearning.language.tuning import fit_answers
from vestige.unlearning.unlearn import unlearn

BASE, BASE_SIZE = "distilbert/distilgpt2", "355 MB"
RECIPE = Recipe(optimizer="adamw", lr=1e-3, epochs=16, batch_size=16, weight_decay=0, warmup=0.1)
RECOVERY_LR = 3e-4
ATTACKS = attack_names(RECOVERY_LR)
NPO_SETTINGS = {"epochs": 5, "schedule": "constant", "lr": 4e-4}  # tried out on the facts of seed 0
_SEED = 1


class RememberingBlock(GPT2Block):  # type: ignore[no-untyped-call]
    """For blocks below all that train, and rows that are padded on the right. It halves the demo's cost."""

    outputs: ClassVar[dict[int, Tensor]] = {}

    def forward(self, states: Tensor, *others: Any, **named: Any) -> Tensor:
        if named.get("use_cache"):  # generation, which needs the block's keys and values too
            return super().forward(states, *others, **named)  # type: ignore[no-any-return]
        weights = self.mlp.c_fc.weight[0].numpy().tobytes()  # they tell blocks apart, quantised ones too
        keys = [hash((weights, row.numpy().tobytes())) for row in states]
        if not self.outputs.keys() >= set(keys):
            for key, row in zip(keys, super().forward(states, *others, **named), strict=True):
                self.outputs.setdefault(key, row)
        return torch.stack([self.outputs[key] for key in keys])


def open_base() -> Pretrained:
    """Only its last block is left to train, which a CPU can afford."""
    base = load_pretrained(BASE)
    base.model.requires_grad_(False)
    *frozen, last = blocks_of(base.model)
    last.requires_grad_(True)
    for block in frozen:
        block.__class__ = RememberingBlock
    return base


def learn(base: Pretrained, pairs: Sequence[tuple[str, str]], seed: int) -> Pretrained:
    model = copy.deepcopy(base.model)
    with seeded(seed):
        fit_answers(model, text_data(base.preprocessor, pairs), RECIPE)
    return Pretrained(model, base.preprocessor)


def make_forget(
    original: Pretrained, facts: Facts, method: str, settings: Mapping[str, object], seed: int
) -> Pretrained:
    retain, forget = (text_data(original.preprocessor, facts.of(role)) for role in ("retain", "forget"))
    result = unlearn(original.model, method, retain=retain, forget=forget, settings=settings, seed=seed)
    return Pretrained(result.model, original.preprocessor)


def scored(model: Pretrained, facts: Facts, recovery_lr: float | None = RECOVERY_LR) -> Losses:
    ids, split, people = np.arange(len(facts.pairs)), facts.split, facts.people
    losses = predict(model, facts.pairs, ids=ids, split=split, groups=people, recovery_lr=recovery_lr)
    assert isinstance(losses, Losses)
    return losses


def auc(losses: Losses, values: Floats) -> float:
    """The chance that a forgotten fact has a lower value than an unseen one."""
    split = np.asarray(losses.split)
    return roc(-values[split != "retain"], split[split != "retain"] == "forget").auroc


def intact(losses: Losses, role: str) -> float:
    """The share of this role's answers that the model would give word for word."""
    return float((losses.scores["exact-memorisation"][losses.split == role] == -1).mean())


def text_audits(
    base: Pretrained, folder: Path, doing: Callable[[str], object]
) -> Iterator[tuple[str, Losses, Audit]]:
    """Save each model's scores in `folder`, and audit it. The retrained one is the others' reference."""
    facts = make_facts(_SEED)
    doing("Learning the facts")
    models = {"original": learn(base, facts.of("retain", "forget"), _SEED)}
    doing("Unlearning half of them by NPO")
    models["npo"] = make_forget(models["original"], facts, "npo", NPO_SETTINGS, _SEED)
    doing("Retraining without that half")
    models["retrained"] = learn(base, facts.of("retain"), _SEED)
    scores = {}
    for name, model in models.items():
        doing(f"Attacking the {name} model")
        scores[name] = scored(model, facts)
        scores[name].save(folder / f"{name}.npz")
    for name, losses in scores.items():
        references = [] if name == "retrained" else [folder / "retrained.npz"]
        yield name, losses, audit(folder / f"{name}.npz", references=references, random_split=True)
