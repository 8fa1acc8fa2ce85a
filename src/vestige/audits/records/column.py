"""Whether an input column was forgotten: the outputs must neither follow it nor give it away."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.judge import Blocker, Effect, Finding, judge
from vestige.audits.records.cuts import Cuts, Question
from vestige.audits.records.limits import FALSE_ALARM_RATE, LEAST_UNITS
from vestige.audits.records.model import RecordModel
from vestige.audits.records.sample import Advantage, Sample, sample_to_attack, side_by_side
from vestige.audits.records.scores import AnyOutputs, lead_of
from vestige.audits.records.skill import damage
from vestige.evidence.outputs import Losses
from vestige.evidence.precision import is_coarse
from vestige.stats.arrays import Floats, Mask
from vestige.stats.intervals import seed_variance

_MOST_FITTED = 20_000
_BEYOND_ROUNDING = 0.05
# A seed may lean on the column's proxies more than another. This weighs as much as two references.
_SEED_DEVIATION, _ASSUMED_RUNS = 0.15, 2


@dataclass(frozen=True, eq=False)
class Guess:
    """How well an attacker answers one question about the column from the outputs."""

    question: str
    units: float
    """With the rarer answer."""
    advantage: Advantage
    excess: Advantage | None
    """Over the references."""
    drift: float
    """How far that moves between seeds."""


@dataclass(frozen=True, eq=False)
class ColumnDecision:
    """The finding, and the figures behind it.

    Attributes:
        changed: The share of rows whose outputs change when the column is shuffled.
        harm: The share of rows whose score falls then, less the share where it rises.
        guess: The one that decided, or else the first.
    """

    finding: Finding
    changed: float
    harm: Advantage
    guess: Guess


def decide(
    outputs: AnyOutputs,
    shuffled: AnyOutputs,
    references: Sequence[AnyOutputs],
    cuts: Cuts,
    tolerance: float,
    seed: int,
) -> ColumnDecision:
    """All hold the same held-out rows in the same order."""
    held_out, known = np.full(len(outputs), "test"), np.flatnonzero(cuts.known)
    model, *others = (RecordModel(replace(each, split=held_out)) for each in (outputs, *references))
    usable = [other.outputs for other in others if not other.is_same_as(model, known)]
    before, after = _seen([outputs, shuffled])
    changed = ~np.isclose(before, after, rtol=1e-4, atol=1e-5 * np.median(np.abs(before - np.median(before))))
    moved = side_by_side(model.lead, lead_of(shuffled)) * _beyond_saving(outputs, shuffled)
    harm = _mean(moved, _sample(cuts.questions[0], [outputs, *usable], cuts.known))

    level = FALSE_ALARM_RATE / 2
    effects = [
        replace(Effect.against_chance("uses-column", harm.value, harm.reach(level)), basis="plain-sight")
    ]
    guesses: list[Guess] = []
    level /= len(cuts.questions)
    for question in cuts.questions:
        guesses.append(_guess(question, [outputs, *usable], cuts.known, seed))
        # A part of the range has under half of the first question's rows on its smaller side.
        effects += _revealed(guesses[-1], tolerance if len(guesses) == 1 else 2 * tolerance, level)
        if not usable or any(effect.leaks for effect in effects):
            break  # further questions would change nothing
    checks = {
        "follows-column": changed.any(),
        "many-names": cuts.is_narrow,
        "few-records": guesses[0].units < 2 * LEAST_UNITS,
        "only-losses": _only_losses([outputs, *references]),
        "same-as-reference" if references else "no-references": not usable,
    }
    blockers = [Blocker(code) for code, applies in checks.items() if applies]
    if damaged := damage([model.outputs], usable):
        blockers.append(damaged)
    for guess in guesses:
        if guess.excess and guess.excess.value > guess.excess.reach(level):
            blockers.append(Blocker("may-be-seeds", {"guess": guess}))
    finding = judge(effects, blockers, "within-tolerance")
    shown = guesses[0] if finding.verdict == "no-leak-found" else finding.facts.get("guess", guesses[0])
    return ColumnDecision(finding, float(changed.any(axis=1).mean()), harm, shown)


def _revealed(guess: Guess, limit: float, level: float) -> Iterator[Effect]:
    if (excess := guess.excess) is not None and guess.units >= 2 * LEAST_UNITS:
        low = excess.value - replace(excess, error=max(excess.error, guess.drift)).reach(level)
        high, facts = excess.value + excess.half_width, {"guess": guess}
        yield Effect("reveals-column", excess.value, low, high, 0.0, limit, facts, Blocker("more-records"))


def _sample(question: Question, models: Sequence[AnyOutputs], known: Mask) -> Sample:
    """Its two sets are the rows with either answer."""
    marked = replace(models[0], split=np.where(question.answers, "forget", "test"))
    return sample_to_attack([marked, *models[1:]], known)


def _guess(question: Question, models: Sequence[AnyOutputs], known: Mask, seed: int) -> Guess:
    sample = _sample(question, models, known)
    ours, *theirs = (_calls(seen[sample.rows], sample, seed) for seen in _seen(models))
    excess = sample.contrast(ours - np.mean(theirs, axis=0), cross_fitted=True) if theirs else None
    variance = seed_variance([sample.contrast(each).value for each in theirs], _SEED_DEVIATION, _ASSUMED_RUNS)
    advantage = sample.contrast(ours, cross_fitted=True)
    return Guess(question.text, min(sample.sizes), advantage, excess, math.sqrt(variance))


def _only_losses(models: Sequence[AnyOutputs]) -> bool:
    return any(isinstance(each, Losses) and each.estimates is None for each in models)


def _seen(models: Sequence[AnyOutputs]) -> list[Floats]:
    """What all the models show of each row, as (rows, figures)."""
    only_losses, seen = _only_losses(models), []
    for outputs in models:
        if not isinstance(outputs, Losses):
            seen.append(np.maximum(outputs.log_probs, -100.0))
        elif only_losses or outputs.estimates is None:
            seen.append(outputs.loss[:, None])
        else:
            seen.append(outputs.estimates[:, None])
    return seen


def _beyond_saving(first: AnyOutputs, second: AnyOutputs) -> Mask | bool:
    """Rounding one run alone takes its small probabilities away, which would pass for better answers."""
    if isinstance(first, Losses) or isinstance(second, Losses):
        return True
    ours, theirs = (
        replace(run.precision, zeros=0, floored=bool(run.precision.floored)) for run in (first, second)
    )
    if ours == theirs or not (is_coarse(ours) or is_coarse(theirs)):
        return True
    gaps: Floats = np.abs(np.exp(first.log_probs) - np.exp(second.log_probs)).max(axis=1)
    return gaps > _BEYOND_ROUNDING


def _mean(values: Floats, sample: Sample) -> Advantage:
    """Over the units. One made-up disagreement keeps the error above 0."""
    means = np.bincount(sample.units, values[sample.rows]) / np.bincount(sample.units)
    error = math.sqrt(float(means.var()) / max(1, len(means) - 1) + len(means) ** -2)
    return Advantage(float(means.mean()), error, max(1, len(means) - 1))


def _calls(seen: Floats, sample: Sample, seed: int) -> Floats:
    """Small boosted trees tell the two sets apart. Each row's are fitted on the other folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    folds, calls = sample.folds(seed), np.zeros(len(seen))
    order = np.random.default_rng(seed).permutation(len(seen))
    for fold in np.unique(folds):
        fitted = order[folds[order] != fold][:_MOST_FITTED]
        if len(np.unique(sample.forget[fitted])) == 2:
            trees = HistGradientBoostingClassifier(
                max_iter=20, max_depth=3, early_stopping=False, random_state=0
            ).fit(seen[fitted], sample.forget[fitted])
            # Cutting at the set's share balances the two, as class weights would at many times the cost.
            calls[folds == fold] = (
                trees.predict_proba(seen[folds == fold])[:, 1] > sample.forget[fitted].mean()
            )
    return calls
