"""Judges one model that forgot chosen rows: those of its latest request, and of every earlier one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vestige.api.audit import audit
from vestige.audits.calibration import CALIBRATION
from vestige.audits.records import familiarity
from vestige.audits.records.attacks.svm import mia_efficacy
from vestige.audits.records.scores import classifier_scores, labels_of
from vestige.audits.skill import accuracy_skill
from vestige.evidence.outputs import Outputs
from vestige.report.rulings.requests import familiarity_reason
from vestige.results.base import Verdict
from vestige.stats.arrays import Ints, Mask, Texts
from vestige.study.engine.jobs import Artifact, WorkerContext
from vestige.study.engine.keys import Key
from vestige.study.tasks.judgement import Figures, Judgement, Judging, defined, share_of
from vestige.study.tasks.rows import DataRows

_NONE = np.empty(0, np.intp)
_WORST_FIRST = ("leak", "inconclusive", "nothing-forgotten", "no-leak-found")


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

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        roles = ["model", *sorted(role for role in inputs if role.startswith("reference-")), "original"]
        models = [
            replace(self.rows.outputs(inputs[role], context.data), groups=self.groups) for role in roles
        ]
        found = self._familiarities(models[:-1])
        rulings = [self._membership(models, request) for request in reversed(self.requests)]
        # To a model that only guesses, all rows are alike. The audit says so.
        skill = accuracy_skill(models[0].predictions[self._ordinary], labels_of(models[0])[self._ordinary])
        if not skill.is_guessing(CALIBRATION) and (ruling := familiarity.decide(found)):
            rulings.insert(0, (ruling.verdict, familiarity_reason(ruling)))
        verdict, reason = min(rulings, key=lambda ruling: _WORST_FIRST.index(ruling[0]))
        return Judgement(
            figures=defined(self._figures(models[0], found)), verdict=verdict, reason=reason
        ).artifact()

    def split(self, request: RequestRows) -> Texts:
        """For an audit of this request's records. Rows without a part in it are marked with no text."""
        retained = np.setdiff1d(self.rows.train, np.concatenate([each.forget for each in self.requests]))
        parts = [self._among(train=request.forget), self._among(train=retained), self._ordinary]
        return np.select(parts, ["forget", "retain", "test"], "")

    def _among(self, *, train: Ints = _NONE, test: Ints = _NONE) -> Mask:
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
        split = self.split(request)
        model, *references, original = (replace(each, split=split).take(split != "") for each in models)
        found = audit(model, references=references, original=original)
        earlier = f"On the earlier request “{request.name}”: " if request is not self.requests[-1] else ""
        assert found.records is not None
        return found.records.verdict, earlier + found.records.reason

    def _figures(self, model: Outputs, found: list[familiarity.Familiarity]) -> Figures:
        latest, right = self.requests[-1], model.predictions == model.labels
        split, alike = self.split(latest), self._among(test=latest.alike)
        figures = {
            f"{part}_accuracy": share_of(right[split == part]) for part in ("forget", "retain", "test")
        }
        if latest.poisoned:
            figures["attack_success"] = share_of(right[alike if alike.any() else split == "forget"])
        else:
            figures["alike_accuracy"] = share_of(right[alike])
        own = [each.excess for each in found if each.request == latest.name]
        figures["excess"] = max(own, key=abs, default=None)
        figures["earlier_excess"] = max((e.excess for e in found if e.request != latest.name), default=None)
        figures["distance"] = max((abs(each.excess) for each in found), default=None)
        figures["mia_efficacy"] = mia_efficacy(replace(model, split=split).take(split != ""), seed=0)
        return figures
