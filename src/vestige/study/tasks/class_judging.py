"""Judges one model that forgot classes: its verdict, every attack, the data conditions and membership."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from vestige.api.audit import audit
from vestige.audits.classes.attacks.registry import (
    ATTACKS,
    DEFAULT_ATTACK,
    PAPER_ATTACK,
    find_attack,
    run_attack,
)
from vestige.audits.records.attacks.svm import mia_efficacy, svm_scores
from vestige.audits.records.scores import labels_of
from vestige.data.dataset import DataSet
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.results.study import Condition, metric_name
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Artifact, WorkerContext
from vestige.study.tasks.judgement import Figures, Judgement, Judging, rounded, share_of
from vestige.study.tasks.rows import DataRows, stratified_order
from vestige.study.tasks.sources import Code, importable

CONDITION_ATTACKS = (DEFAULT_ATTACK, PAPER_ATTACK)
_EFFECTS = {"resemblance": "resemblance", "excess-direction": "feature_excess"}


@dataclass(frozen=True, eq=False)
class JudgeClasses(Judging):
    """The inputs are the outputs of the "model", the "original" and each "reference-N".

    Each may have its features beside it, as "features/ROLE".
    """

    data_digest: str
    rows: DataRows
    classes: tuple[int, ...]
    conditions: Mapping[Condition, list[float]]
    seed: int = 0

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        test = {
            role: self.rows.held_out(stored, context.data, inputs.get(f"features/{role}", b""))
            for role, stored in inputs.items()
            if "/" not in role
        }
        found = audit(
            test["model"],
            forgotten=[context.data.class_names[index] for index in self.classes],
            references=[test[role] for role in sorted(test) if role.startswith("reference-")],
            original=test["original"],
        )
        figures = _accuracies(test["model"].predictions, test["model"], self.classes)
        figures["test_accuracy"] = float(np.mean(test["model"].predictions == test["model"].labels))
        if found.excess is not None:
            figures.update(excess=found.excess.value, distance=abs(found.excess.value))
        for measure, name in _EFFECTS.items():
            sizes = [effect.size.value for effect in found.effects if effect.measure == measure]
            figures[name] = max(sizes, default=None)
        for name, attack in found.attacks.items():
            figures[metric_name("forget_accuracy", name)] = attack.forget_accuracy
            figures[metric_name("retain_accuracy", name)] = attack.retain_accuracy
            figures[metric_name("at_equal_cost", name)] = attack.at_equal_cost
            if attack.flagged_share and attack.forget_accuracy is not None:
                hits = attack.forget_accuracy * np.isin(labels_of(test["model"]), self.classes).mean()
                figures[metric_name("precision", name)] = hits / attack.flagged_share
        figures.update(self._under_conditions(test["model"]))
        membership, warnings = self._membership(inputs["model"], context.data)
        figures.update(membership)
        warnings += [
            f"Some verdicts and distances lack a retrained reference, since {each.set_aside}."
            for each in found.references
            if each.set_aside
        ]
        return Judgement(
            figures=rounded(figures), verdict=found.verdict, reason=found.reason, warnings=warnings
        ).artifact()

    def _under_conditions(self, test: Outputs) -> Iterator[tuple[str, float | None]]:
        assert test.labels is not None
        forgotten = np.array(self.classes)
        for condition, levels in self.conditions.items():
            for level in levels:
                part = test.take(attacker_rows(condition, level, test.labels, forgotten, self.seed))
                before = _accuracies(part.predictions, part, self.classes)
                if None in before.values():
                    continue
                for name in CONDITION_ATTACKS:
                    after = _accuracies(run_attack(ATTACKS[name], part, forgotten), part, self.classes)
                    for side in ("forget", "retain"):
                        gain = (after[f"{side}_accuracy"] or 0) - (before[f"{side}_accuracy"] or 0)
                        yield metric_name(f"{side}_gain", name, condition, level), gain

    def _membership(self, stored: bytes, data: DataSet) -> tuple[Figures, list[str]]:
        gone = np.isin(data.y_train[self.rows.train], self.classes)
        split = np.concatenate([np.where(gone, "forget", "retain"), np.full(len(self.rows.test), "test")])
        outputs = dataclasses.replace(self.rows.outputs(stored, data), split=split)
        trained = outputs.take(split != "test")
        accuracies = _accuracies(trained.predictions, trained, self.classes)
        figures = {f"train_{name}": value for name, value in accuracies.items()}
        # Test rows of a forgotten class would teach the attack that the class means "unseen".
        unseen_class = np.r_[np.zeros(len(gone), bool), np.isin(data.y_test[self.rows.test], self.classes)]
        try:
            figures.update(dataclasses.asdict(svm_scores(outputs, np.array(self.classes), seed=self.seed)))
            figures["mia_efficacy"] = mia_efficacy(outputs.take(~unseen_class), seed=self.seed)
        except InputError as error:
            return figures, [f"The membership figures were skipped: {error}"]
        return figures, []


@dataclass(frozen=True, eq=False)
class OwnAttack(Judging):
    """A user's attack. It is a job apart, so adding one repeats no other, and it sways no verdict."""

    kind = "attacking"
    data_digest: str
    rows: DataRows
    classes: tuple[int, ...]
    attack: Code

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        test = self.rows.held_out(inputs["model"], context.data)
        with importable(self.attack.sources):
            predictions = run_attack(self.attack.load(find_attack), test, np.array(self.classes))
        accuracies = _accuracies(predictions, test, self.classes)
        figures = {metric_name(name, self.attack.name): value for name, value in accuracies.items()}
        return Judgement(figures=rounded(figures)).artifact()


def _accuracies(predictions: Ints, outputs: Outputs, classes: tuple[int, ...]) -> Figures:
    right, gone = predictions == outputs.labels, np.isin(labels_of(outputs), classes)
    return {"forget_accuracy": share_of(right[gone]), "retain_accuracy": share_of(right[~gone])}


def attacker_rows(condition: Condition, level: float, labels: Ints, forgotten: Ints, seed: int) -> Ints:
    """The rows that the attacker gets under a data condition of "The Illusion of Forgetting" (Figure 3).

    "imbalance" caps each forgotten class at ⌊level · ⌊rows / classes⌋⌋ rows. "test-size" keeps that share
    of all rows, evenly over the classes. A lower level gives a subset of a higher one's rows.
    """
    order = stratified_order(labels, seed)
    if condition == "test-size":
        return np.sort(order[: round(level * len(labels))])
    cap = int(level * (len(labels) // len(np.unique(labels))) + 1e-9)
    surplus = [order[labels[order] == label][cap:] for label in forgotten]
    return np.setdiff1d(order, np.concatenate(surplus))
