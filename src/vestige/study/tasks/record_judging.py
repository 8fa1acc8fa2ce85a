"""Judges models that forgot records: a method's SWAP pairs, or the rows of a request and all earlier ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vestige.api.audit import audit
from vestige.api.swap_score import score_pairs
from vestige.audits.records import familiarity
from vestige.audits.records.attacks.svm import mia_efficacy
from vestige.audits.records.scores import classifier_scores, labels_of
from vestige.audits.skill import accuracy_skill
from vestige.evidence.outputs import Losses, Outputs
from vestige.report.rulings.requests import familiarity_reason
from vestige.results.base import Verdict
from vestige.results.study import metric_name
from vestige.stats.arrays import Ints, Mask, Texts
from vestige.study.engine.jobs import Artifact, WorkerContext
from vestige.study.engine.keys import Key
from vestige.study.tasks.judgement import Figures, Judgement, Judging, rounded, share_of
from vestige.study.tasks.rows import NO_ROWS, DataRows, SplitRows, row_accuracies

_PAIR = ("first", "second", "original-first", "original-second")
_PARTS = ("retain", "forget", "test")
_WORST_FIRST = ("leak", "inconclusive", "nothing-forgotten", "no-leak-found")


@dataclass(frozen=True, eq=False)
class JudgePairs(Judging):
    """The inputs' roles are "shadow", and for each pair "SEED/first" and the like, and "SEED/lira-N"."""

    data_digest: str
    rows: Mapping[str, SplitRows]

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        def outputs(role: str) -> Outputs | Losses:
            return self.rows[role].evidence(inputs[role], context.data)

        seeds = sorted({role.partition("/")[0] for role in inputs})
        whole = [seed for seed in seeds if all(f"{seed}/{role}" in inputs for role in _PAIR)]
        if not whole:
            return Artifact(facts={"failure": "no pair has both its halves."})
        pairs = [(outputs(f"{seed}/first"), outputs(f"{seed}/second")) for seed in whole]
        models = [model for pair in pairs for model in pair]
        swap = score_pairs(
            pairs,
            originals=[(outputs(f"{s}/original-first"), outputs(f"{s}/original-second")) for s in whole],
            shadow=outputs("shadow") if "shadow" in inputs else None,
            lira_shadows=[outputs(role) for role in sorted(inputs) if "/lira-" in role],
            random_split=True,
        )
        figures = {
            "quality": swap.quality,
            **{f"{part}_accuracy": _accuracy(models, part) for part in _PARTS},
            **{f"{part}_loss": getattr(swap, f"{part}_loss") for part in _PARTS},
            "mia_auroc": swap.plain_mia.auroc,
            "mia_efficacy": swap.plain_mia.efficacy,
            **{metric_name("advantage", name): each.advantage.value for name, each in swap.attacks.items()},
        }
        return Judgement(
            figures=rounded(figures),
            verdict=swap.verdict,
            reason=swap.reason,
            headline=swap.quality_interval,
            attack=swap.set_by,
            warnings=swap.warnings,
        ).artifact()


def _accuracy(models: list[Outputs | Losses], part: str) -> float:
    return float(np.mean([row_accuracies(model)[model.split == part].mean() for model in models]))


@dataclass(frozen=True, eq=False)
class RequestRows:
    """One request's training rows, and the test rows that are like them: of its groups, or triggered."""

    name: str
    forget: Ints
    alike: Ints
    poisoned: bool

    def key(self) -> Key:
        return vars(self)


@dataclass(frozen=True, eq=False)
class JudgeRows(Judging):
    """The inputs are the outputs of the "model", the "original" and each "reference-N"."""

    data_digest: str
    rows: DataRows
    requests: tuple[RequestRows, ...]
    groups: Texts | None
    seed: int = 0

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        roles = ["model", *sorted(role for role in inputs if role.startswith("reference-")), "original"]
        models = [self.rows.outputs(inputs[role], context.data) for role in roles]
        found = self._familiarities(models[:-1])
        rulings = [self._membership(models, request) for request in reversed(self.requests)]
        # To a model that only guesses, all rows are alike. The audit says so.
        skill = accuracy_skill(models[0].predictions[self._ordinary], labels_of(models[0])[self._ordinary])
        if not skill.is_guessing and (ruling := familiarity.decide(found)):
            rulings.insert(0, (ruling.verdict, familiarity_reason(ruling)))
        verdict, reason = min(rulings, key=lambda ruling: _WORST_FIRST.index(ruling[0]))
        return Judgement(
            figures=rounded(self._figures(models[0], found)), verdict=verdict, reason=reason
        ).artifact()

    def split(self, request: RequestRows) -> SplitRows:
        """For an audit of this request's records."""
        retained = np.setdiff1d(self.rows.train, np.concatenate([each.forget for each in self.requests]))
        parts = [self._among(train=request.forget), self._among(train=retained), self._ordinary]
        return SplitRows(self.rows, np.select(parts, ["forget", "retain", "test"], ""), self.groups)

    def _among(self, *, train: Ints = NO_ROWS, test: Ints = NO_ROWS) -> Mask:
        return np.concatenate([np.isin(self.rows.train, train), np.isin(self.rows.test, test)])

    @property
    def _ordinary(self) -> Mask:
        alike = np.concatenate([request.alike for request in self.requests])
        return self._among(test=np.setdiff1d(self.rows.test, alike))

    def _familiarities(self, models: list[Outputs]) -> list[familiarity.Familiarity]:
        scores, labels = [classifier_scores(model) for model in models], labels_of(models[0])
        found: list[familiarity.Familiarity] = []
        for request in self.requests:
            for unseen, own in (
                (False, self._among(train=request.forget)),
                (True, self._among(test=request.alike)),
            ):
                # Among rows of the same classes, so that lowering a whole class hides nothing.
                ordinary = self._ordinary & np.isin(labels, labels[own])
                found += familiarity.measure(request.name, unseen, scores, own, ordinary)
        return found

    def _membership(self, models: list[Outputs], request: RequestRows) -> tuple[Verdict, str]:
        model, *references, original = map(self.split(request).marked, models)
        found = audit(model, references=references, original=original)
        earlier = f"On the earlier request “{request.name}”: " if request is not self.requests[-1] else ""
        assert found.records is not None
        return found.records.verdict, earlier + found.records.reason

    def _figures(self, model: Outputs, found: list[familiarity.Familiarity]) -> Figures:
        latest, right = self.requests[-1], model.predictions == model.labels
        rows, alike = self.split(latest), self._among(test=latest.alike)
        figures = {
            f"{part}_accuracy": share_of(right[rows.split == part]) for part in ("forget", "retain", "test")
        }
        if latest.poisoned:
            figures["attack_success"] = share_of(right[alike if alike.any() else rows.split == "forget"])
        else:
            figures["alike_accuracy"] = share_of(right[alike])
        own = [each.excess for each in found if each.request == latest.name]
        figures["excess"] = max(own, key=abs, default=None)
        figures["earlier_excess"] = max((e.excess for e in found if e.request != latest.name), default=None)
        figures["distance"] = max((abs(each.excess) for each in found), default=None)
        figures["mia_efficacy"] = mia_efficacy(rows.marked(model), seed=self.seed)
        return figures
