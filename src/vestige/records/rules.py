"""The rules that the verdict on one model's records and that of a SWAP test share."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from statistics import fmean

from vestige.outputs.evidence import Outputs
from vestige.records.comparison import Comparison
from vestige.records.scores import labels_of, rows_in
from vestige.stats.arrays import Mask
from vestige.verdicts.calibration import CALIBRATION, Calibration
from vestige.verdicts.ruling import Ruling, cleared, inconclusive, leak
from vestige.verdicts.skill import Skill, accuracy_skill


def with_tolerance(tolerance: float) -> Calibration:
    return replace(CALIBRATION, records=replace(CALIBRATION.records, tolerance=tolerance))


def rule(comparison: Comparison, rows: int, obstacle: Ruling | None) -> Ruling:
    """First look for a leak, then for any reason not to clear. `rows` counts the smaller of the two sets."""
    limits, needed = comparison.limits, comparison.rows_needed(rows)
    if rows < limits.least_rows:
        return inconclusive("few-records", needed, rows=rows)
    if (name := comparison.accuser) is not None:
        value = comparison.attacks[name].value
        return leak("told-apart" if value > 0 else "forgotten-too-hard", attack=name, size=abs(value))
    if comparison.drawn_alike and comparison.beyond_chance(comparison.side_by_side):
        return leak("shifted")
    if obstacle is not None:
        return obstacle
    if comparison.has_sign:
        return inconclusive("sets-differ")
    bounds = {"at_most": comparison.at_most, "tolerance": limits.tolerance}
    if comparison.at_most >= limits.tolerance:
        return inconclusive("more-records", needed, rows=rows, **bounds)
    return cleared("within-tolerance", **bounds)


def skill_of(model: Outputs, rows: Mask) -> Skill | None:
    return accuracy_skill(model.predictions[rows], labels_of(model)[rows]) if rows.any() else None


def damage(
    models: Sequence[Outputs], peers: Sequence[Outputs], roles: Sequence[str], calibration: Calibration
) -> Ruling | None:
    """A model that says nothing passes every membership test. `peers` are compared on the rows of `roles`."""
    if any(model.precision.rescaled for model in models):
        return inconclusive("incomplete-probabilities")
    kept = (skill_of(model, ~rows_in(model, "forget")) for model in models)
    if any(skill and skill.is_guessing(calibration) for skill in kept):
        return inconclusive("guessing")
    ours, theirs = (
        [skill for model in some if (skill := skill_of(model, rows_in(model, *roles)))]
        for some in (models, peers)
    )
    if not ours:
        return None
    usual = Skill(*map(fmean, zip(*map(astuple, ours), strict=True)))
    if usual.is_ruined_beside(theirs, calibration):
        return inconclusive("ruined", ours=usual.value, theirs=fmean(skill.value for skill in theirs))
    return None
