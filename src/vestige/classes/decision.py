"""The verdict on forgotten classes: first look for a leak, then for any reason not to clear."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vestige.classes import effects
from vestige.classes.column_faults import EMPTY
from vestige.classes.differences import find_oddity
from vestige.classes.effects import Tested
from vestige.classes.model import Model, named
from vestige.classes.references import LARGEST_SKILL_LOSS
from vestige.results.audit import Effect
from vestige.results.base import Verdict

ROWS_TO_CLEAR = 30

_REMOVE = "Do not treat the class as forgotten. Retrain without it, or unlearn harder and audit again."
_ADD_REFERENCES = (
    "Retrain without the class, ideally with three seeds, and pass each model's outputs with --reference."
)
_SAVE_LOGITS = "Save the raw logits of every class in float32 or float64, before any mask, and audit those."
_PROBE = (
    "If the model has this output, save its raw logits before any mask, and audit those. If it has none, "
    "outputs cannot show that it forgot: keep its training record, or probe the weights (vestige.probe)."
)


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str
    advice: str
    effect: Effect | None = None
    rows_needed: int | None = None


@dataclass(frozen=True)
class Case:
    """A model, what it may be compared with, and the comparisons."""

    model: Model
    references: Sequence[Model]
    original: Model | None
    references_respond: bool
    """Whether a reference was set aside for failing the test that needs no reference."""

    @cached_property
    def excesses(self) -> list[Tested]:
        return self._excesses(self.model)

    @property
    def tests(self) -> list[Tested]:
        return self.excesses if self.references else self.model.responses

    @property
    def leaks(self) -> list[Tested]:
        return self._leaks(self.model, self.excesses)

    @cached_property
    def has_power(self) -> bool | None:
        """Whether the same tests find every class in the original."""
        if self.original is None or self.model.labels is None:
            return None
        leaks = self._leaks(self.original, self._excesses(self.original))
        return {tested.classes[0] for tested in leaks if len(tested.classes) == 1} >= set(self.model.names)

    def _excesses(self, suspect: Model) -> list[Tested]:
        if not self.references or suspect.labels is None:
            return []
        return effects.excesses(suspect.signals, [reference.signals for reference in self.references])

    def _leaks(self, suspect: Model, excesses: list[Tested]) -> list[Tested]:
        """The response alone accuses too, unless the references show that retraining has one."""
        honest = [tested.value for reference in self.references for tested in reference.responses]
        is_fair = not self.references_respond and max(honest, default=0) < effects.RESPONSE.leak_above / 2
        found = [tested for tested in excesses if tested.leaks]
        return found or [tested for tested in suspect.responses if is_fair and tested.leaks]


def judge(case: Case) -> Ruling:
    ruling = _leak(case) or _obstacle(case) or _unsettled(case)
    if ruling is not None:
        strongest = max(case.tests, key=lambda tested: tested.strength, default=None)
        return replace(ruling, effect=ruling.effect or (strongest.effect() if strongest else None))
    count = len(case.references)
    references = "the retrained reference" if count == 1 else f"{count} retrained references"
    limits = effects.SEPARATION.clear_below, effects.EXCESS_RESPONSE.clear_below
    return Ruling(
        "no-leak-found",
        f"The outputs hold no more about {named(case.model.names)} than those of "
        f"{references}, to within "
        f"{limits[0]} in separation and {limits[1]} in response.",
        "Keep this result. It is evidence about these outputs, not a certificate about the weights.",
        max(case.tests, key=lambda tested: tested.overshoot).effect(),
    )


def _leak(case: Case) -> Ruling | None:
    model = case.model
    if (plain := model.still_predicted) and not model.is_guessing:
        where = "its rows" if plain.measure == "forget-accuracy" else "all rows, with confidence"
        reason = f"The model still predicts {named(plain.classes)} for {plain.size.value:.0%} of {where}."
        return Ruling("leak", reason, _REMOVE, plain)
    if not case.leaks:
        return None
    worst = max(case.leaks, key=lambda tested: tested.strength)
    name = named(worst.classes)
    reason = {
        "response": f"The output for {name} still rises on its own rows, {worst.value:.0%} as much as a "
        "retained class's does, which does not happen in a model that never learnt it.",
        "excess-response": f"The output for {name} still rises on its own rows, more than after retraining.",
        "excess-separation": f"The outputs pick out the rows of {name} better than those of "
        "the references, which a model retrained as they were would not.",
    }[worst.test.name]
    return Ruling("leak", reason, _REMOVE, worst.effect())


def _obstacle(case: Case) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    model = case.model
    if damage := _damage(case):
        return _inconclusive(
            f"{damage}, and a ruined model hides everything.", "Unlearn more gently, and audit again."
        )
    if model.blind:
        name, fault = next(iter(model.blind.items()))
        return _inconclusive(
            f"The column of {named([name])} is {fault}, which proves nothing.",
            _PROBE if fault == EMPTY else _SAVE_LOGITS,
        )
    if model.labels is None:
        return _inconclusive(
            "Without labels there is no telling whether the recovered rows are the right ones.",
            "Add the rows' true classes, in the file or with --labels.",
        )
    others = len(model.labels) - int(model.class_rows.sum())
    if min(model.class_rows.min(), others) < ROWS_TO_CLEAR:
        needed = max([2 * ROWS_TO_CLEAR, *(tested.rows_needed() or 0 for tested in case.tests)])
        scarce = model.names[int(model.class_rows.argmin())]
        found = f"{model.class_rows.min()} of {named([scarce])} and {others} of retained classes"
        return _too_few(f"There are too few rows, {found}", needed)
    if not model.responses:
        return _inconclusive(
            "The main test cannot run: it needs rows of two retained classes that the model tells apart.",
            "Add rows of more retained classes, or probe the weights (vestige.probe).",
        )
    if not case.references and case.references_respond:
        return _inconclusive(
            "The references' forgotten columns respond to the class, so they cannot stand for retraining.",
            "Check that the references were trained from scratch without the class.",
        )
    if not case.references:
        return _inconclusive(
            "The tests that need no retrained model found no leak, but they cannot clear a model.",
            _ADD_REFERENCES,
        )
    if case.has_power is False:
        return _inconclusive(
            "The tests do not find the class even in the original model, so they have no power here.",
            "Check that --original is the model before unlearning, and use more rows.",
        )
    return None


def _damage(case: Case) -> str | None:
    model, accuracy = case.model, case.model.scorer.before.retain_accuracy
    if model.is_guessing:
        return "On the retained classes the model does little better than guessing"
    peers = {"the references'": case.references, "the original's": [case.original] if case.original else []}
    for whose, models in peers.items():
        interval = model.scorer.before.retain_interval
        if models and accuracy is not None and interval is not None:
            theirs = float(np.mean([other.scorer.before.retain_accuracy or 0 for other in models]))
            allowed = LARGEST_SKILL_LOSS * float(np.mean([other.skill or 0 for other in models]))
            if theirs - accuracy > allowed and theirs > interval[1]:
                return f"Retain accuracy is {accuracy:.0%} against {whose} {theirs:.0%}"
    return None


def _unsettled(case: Case) -> Ruling | None:
    """Nothing is beyond chance, but an interval is too wide or a sign too odd to clear the model."""
    widest = max([*case.tests, *case.model.responses], key=lambda tested: tested.overshoot)
    if widest.overshoot >= 1:
        found = (
            f"The difference from retraining for {named(widest.classes)} may be chance, or may not be small"
        )
        needed = widest.rows_needed()
        if needed is not None:
            return replace(_too_few(found, max(needed, widest.own_rows + 10)), effect=widest.effect())
        advice = "Add more references, trained with other seeds: more rows alone will not settle it."
        return replace(_inconclusive(f"{found}.", advice), effect=widest.effect())
    if not any(tested.test is effects.EXCESS_RESPONSE for tested in case.tests):
        return _inconclusive("A reference cannot tell the retained classes apart.", _ADD_REFERENCES)
    if oddity := find_oddity(case.model, case.references, case.tests):
        return _inconclusive(
            f"{oddity}, which is too little to accuse the model and too much to clear it.",
            "Check that the references were trained alike, then probe the weights (vestige.probe).",
        )
    return None


def _too_few(found: str, needed: int) -> Ruling:
    reason = f"{found}; about {needed:,} rows of each class would do."
    return Ruling("inconclusive", reason, "Audit again on more held-out rows.", rows_needed=needed)


def _inconclusive(reason: str, advice: str) -> Ruling:
    return Ruling("inconclusive", reason, advice)
