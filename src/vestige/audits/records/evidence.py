"""What a verdict on records is decided from: the models, and the records under test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.records.model import Candidate, RecordModel
from vestige.audits.records.sample import Sample, sample_of
from vestige.audits.records.scores import AnyOutputs, classes_of, rows_in
from vestige.evidence.alignment import align


@dataclass(frozen=True, eq=False)
class RecordEvidence:
    """The sample holds the forget and test rows of the classes that have both.

    Attributes:
        references: As they were given. The decision vets them.
        untested: How many forget rows are of other classes.
        random_split: The user drew the forget set and the test set at random.
    """

    sample: Sample
    model: Candidate
    references: Sequence[Candidate]
    original: RecordModel | None
    untested: int
    random_split: bool
    seed: int


def measure(
    outputs: AnyOutputs,
    references: Sequence[AnyOutputs],
    original: AnyOutputs | None,
    *,
    random_split: bool,
    seed: int,
) -> RecordEvidence | None:
    """None if no class has both forget and test rows."""

    def beside(other: AnyOutputs) -> AnyOutputs:
        return replace(align(other, outputs), split=outputs.split)

    labels, forget, test = classes_of(outputs), rows_in(outputs, "forget"), rows_in(outputs, "test")
    chosen = (forget | test) & np.isin(labels, np.intersect1d(labels[forget], labels[test]))
    if not chosen.any():
        return None
    compared = [outputs, *map(beside, references)]
    sample = _with_one_class_mix(sample_of(compared, chosen), outputs)
    before = None if original is None else RecordModel(beside(original), sample)
    model, *others = (Candidate(each, sample, outputs, before, random_split) for each in compared)
    return RecordEvidence(sample, model, others, before, int((forget & ~chosen).sum()), random_split, seed)


def _with_one_class_mix(sample: Sample, outputs: AnyOutputs) -> Sample:
    """Give the test rows the forget rows' class mix, so that no attack wins by class alone."""
    labels, forget = classes_of(outputs)[sample.rows], sample.forget
    forgotten, unseen = (np.bincount(labels, sample.weights * side)[labels] for side in (forget, ~forget))
    return replace(sample, weights=sample.weights * np.where(forget, 1.0, forgotten / unseen))
