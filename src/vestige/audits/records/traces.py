"""Each person's trace: how much more familiar they look to a model than retraining predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.audits.records.model import RecordEvidence, RecordModel
from vestige.audits.records.sample import Sample
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.roc import percentiles

FITTED_RUNS = 4  # a person's own variance between references is pooled with a fitted one of this weight
_LEAST_VARIANCE = 0.05  # of the mean one


@dataclass(frozen=True, eq=False)
class Trace:
    """Of one score. But for the rows' residuals, each array has one entry a part of the sample.

    All are on one scale: the standard deviation of the model's trace within the forget and test sets.

    Attributes:
        plain: The model's score less the references' mean, with no fit.
        references: (references, parts): each against the others. Empty with fewer than two.
        residuals: (models, rows): the model's, and the original's if there is one.
    """

    score: str
    model: Floats
    original: Floats | None
    plain: Floats
    references: Floats
    residuals: Floats


def traces(evidence: RecordEvidence, references: Sequence[RecordModel]) -> list[Trace]:
    """No fit knows which rows are forgotten, so an honest model's two sets stay exchangeable."""
    sample, labels = evidence.sample, evidence.labels
    judged = [each for each in (evidence.model, evidence.original) if each is not None]
    found = []
    for index, (name, _) in enumerate(evidence.model.scores):
        scores = np.array([each.scores[index][1][sample.rows] for each in (*judged, *references)])
        usual = scores[len(judged) :].mean(axis=0) if references else np.zeros(len(labels))
        difficulty = percentiles(usual)
        # Any smooth change of all rows, as by a temperature or another recipe, goes into this fit.
        residuals = _residuals(scores, np.array([usual, difficulty]), labels)
        means = np.array([sample.part_means(row) for row in residuals])
        ours, theirs, count = means[: len(judged)], means[len(judged) :], len(references)
        # A reference is part of the mean that it is set against, so it lies closer than another run would.
        theirs = theirs * np.sqrt((count + 1) / (count - 1)) if count > 1 else theirs[:0]
        noise = _deviations(theirs if count > 1 else ours[:1], sample.part_means(difficulty), sample)
        noise *= _deviation_within(ours[0] / noise, sample.forgotten) or 1.0
        original = None if evidence.original is None else ours[1] / noise
        plain = sample.part_means(_less_class_means(scores[:1] - usual, labels)[0]) / noise
        found.append(Trace(name, ours[0] / noise, original, plain, theirs / noise, residuals[: len(judged)]))
    return found


def _residuals(scores: Floats, predictors: Floats, labels: Ints) -> Floats:
    """Of each row of `scores`, from its least-squares fit on the predictors and the classes."""
    residuals = _less_fit(_less_class_means(scores, labels), _less_class_means(predictors, labels))
    return np.where(np.abs(residuals) > 1e-9 * np.abs(scores).mean(), residuals, 0.0)


def _less_class_means(rows: Floats, labels: Ints) -> Floats:
    counts = np.maximum(np.bincount(labels), 1)
    return np.array([row - (np.bincount(labels, row) / counts)[labels] for row in rows])


def _less_fit(values: Floats, predictors: Floats) -> Floats:
    slopes = np.linalg.lstsq(predictors @ predictors.T, predictors @ values.T, rcond=1e-12)[0]
    return np.asarray(values - slopes.T @ predictors)


def _deviations(runs: Floats, difficulty: Floats, sample: Sample) -> Floats:
    """How far each part's trace varies between retrainings. Few runs show little, so most of it is fitted."""
    seen = (runs**2).mean(axis=0)
    if not seen.any():
        return np.ones(len(seen))
    logs = np.log(seen / seen.mean() + _LEAST_VARIANCE)
    predictors = np.array([np.ones(len(seen)), np.log(sample.part_sizes), difficulty, difficulty**2])
    fitted = np.exp(logs - _less_fit(logs[None], predictors)[0])
    fitted *= np.mean(seen / fitted)
    degrees = len(runs) - 1
    deviations: Floats = np.sqrt((FITTED_RUNS * fitted + degrees * seen) / (FITTED_RUNS + degrees))
    return deviations


def _deviation_within(values: Floats, forgotten: Mask) -> float:
    squares = sum(values[side].var() * side.sum() for side in (forgotten, ~forgotten))
    return float(np.sqrt(squares / max(1, len(values) - 2)))


def kinship(evidence: RecordEvidence, references: Sequence[RecordModel]) -> float:
    """On unseen rows, how far the model has come from a retraining (0) towards the original (1)."""
    if evidence.original is None:
        return 0.0
    unseen = evidence.sample.rows[~evidence.sample.forget]
    scores = np.array(
        [each.scores[0][1][unseen] for each in (evidence.model, evidence.original, *references)]
    )
    if not np.ptp(scores, axis=1).all():
        return 0.0
    likeness = np.corrcoef(scores)
    ours, original, count = likeness[0, 2:].mean(), likeness[1, 2:].mean(), len(references)
    # A retraining is nearer to the others than to the original, which two references can show.
    among = (likeness[2:, 2:].sum() - count) / (count * (count - 1)) if count > 1 else original
    apart = (1 - original) + (among - original)
    return float((likeness[0, 1] - ours + among - original) / apart) if apart > 0 else 0.0
