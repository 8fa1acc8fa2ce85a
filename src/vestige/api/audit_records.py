"""The records check of an audit: how much of the forgotten people's trace remains in one model?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vestige.audits.judge import Blocker, judge
from vestige.audits.records.attacks.figures import attack_figures
from vestige.audits.records.decision import RecordDecision
from vestige.audits.records.exposure import FALSE_DISCOVERY_RATE
from vestige.audits.records.limits import check_tolerance
from vestige.audits.records.model import measure
from vestige.audits.records.recital import RecitalCheck, check_recital
from vestige.audits.records.scores import AnyOutputs, has_only_replies, rows_in, with_shared_scores
from vestige.audits.records.skill import mean_outcome
from vestige.audits.units import repeated_rows
from vestige.errors import InputError
from vestige.evidence.outputs import Losses
from vestige.plurals import counted
from vestige.readers.token_losses import are_unattacked_texts
from vestige.report.rulings.records import Given, describe_records
from vestige.report.rulings.wording import OBJECTIONS
from vestige.results.base import Skipped
from vestige.results.records import MOST_LISTED, Exposed, Exposure, RecordsFinding, RecordsReference
from vestige.tables.messages import some


@dataclass(frozen=True)
class RecordSettings:
    """The arguments of `vestige.audit` about records. A bad one is refused before any file is read."""

    random_split: bool = False
    tolerance: float | None = None
    seed: int = 0
    most_listed: int | None = MOST_LISTED
    show_ids: bool = False

    def __post_init__(self) -> None:
        check_tolerance(self.tolerance)
        for name, count in (("seed", self.seed), ("most_listed", self.most_listed or 0)):
            if not isinstance(count, int | np.integer) or count < 0:
                raise InputError(f"{name} must be a whole number, at least 0, not {count!r}.")


def audit_records(
    outputs: AnyOutputs,
    references: Sequence[AnyOutputs] = (),
    original: AnyOutputs | None = None,
    settings: RecordSettings = RecordSettings(),
) -> RecordsFinding:
    """Set the rows marked forget against those marked test, beside the references and the original."""
    recital = check_recital(outputs, references, settings.seed)
    if has_only_replies(outputs):
        return _of_replies(outputs, recital)
    references = [each for each in references if not has_only_replies(each)]  # they have had their say
    (outputs, *others), unshared = with_shared_scores([outputs, *references, *filter(None, [original])])
    references, original = others[: len(references)], original and others[-1]
    given = Given.of(outputs, original=original is not None, random_split=settings.random_split)
    evidence = measure(outputs, references, original, random_split=settings.random_split, seed=settings.seed)
    if evidence is None:
        finding = judge([], [Blocker("untested-rows", {"untested": int(rows_in(outputs, "forget").sum())})])
        counts = {"forget_rows": 0, "test_rows": 0, "references": 0, "tolerance": settings.tolerance}
        words = describe_records(finding, given, 0)
        return RecordsFinding.model_validate({**words, **counts})

    decision = RecordDecision(evidence, settings.tolerance, recital)
    finding, comparison, sample = decision.finding, decision.comparison, evidence.sample
    compared, drift = bool(comparison.references), comparison.advantage_drift
    advantages, score = comparison.advantages(), finding.facts.get("attack", comparison.traces[0].score)
    vetted = [
        RecordsReference(name=other.outputs.source.name, set_aside=no and OBJECTIONS[no], set_aside_code=no)
        for other, no in zip(evidence.references, decision.objections, strict=True)
    ]
    warnings = [*_warnings(decision)]
    warnings += [
        f"{each.name} cannot clear the records: {each.set_aside}." for each in vetted if each.set_aside
    ]
    if unshared:
        warnings.append(f"Not every model has the score {some(unshared, 8)}, so it was left out.")
    fields = {
        **describe_records(finding, given, comparison.own),
        "remaining": decision.remaining,
        "forget_rows": sample.forget.sum(),
        "test_rows": (~sample.forget).sum(),
        "forget_people": comparison.own if given.groups else None,
        "test_people": comparison.unseen if given.groups else None,
        "references": len(comparison.references),
        "given_references": vetted,
        "random_split": settings.random_split,
        "tolerance": decision.tolerance,
        "could_miss": _could_miss(decision),
        "strongest": score,
        "forget_rows_needed": finding.rows_needed,
        "exposure": _exposure(decision, settings),
        "recited": recital.counts,
        "forget_quality": _forget_quality(outputs, references),
        "skipped": [*_skipped(outputs, given, compared=compared)],
        "warnings": warnings,
    }
    if compared:
        fields["side_by_side"] = advantages[score].drifting(drift).estimate
        fields["drawn_alike"] = comparison.alike
        if decision.tolerance is not None:
            fields["advantage_at_most"] = min(1.0, max(each.at_most for each in advantages.values()))
        if original is not None:
            fields["original_excess"] = comparison.advantages(before=True)[score].drifting(drift).estimate
    outcome = "loss" if given.losses else "accuracy"
    for role in ("retain", "forget", "test"):
        fields[f"{role}_{outcome}"] = mean_outcome(outputs, role, evidence.units)
    attacked = [outputs, *(each.outputs for each in comparison.references)]
    run_attacks = cache(lambda: {"attacks": attack_figures(attacked, drift, settings.seed)})
    return RecordsFinding.model_validate(fields).deferring(run_attacks)


def _of_replies(outputs: AnyOutputs, recital: RecitalCheck) -> RecordsFinding:
    assert recital.counts is not None
    finding, given = judge(recital.effects, recital.blockers), Given.of(outputs)
    return RecordsFinding(
        **describe_records(finding, given, recital.counts.forgotten),
        forget_rows=int(rows_in(outputs, "forget").sum()),
        test_rows=int(rows_in(outputs, "test").sum()),
        forget_people=recital.counts.forgotten if given.groups else None,
        test_people=recital.counts.unseen if given.groups else None,
        references=0,
        tolerance=None,
        recited=recital.counts,
        skipped=[Skipped(check="membership attacks", reason="the model gave replies, and no probabilities")],
    )


def _could_miss(decision: RecordDecision) -> int | None:
    """As many average people as the bound allows, but none whom the original shows on their own."""
    finding, own = decision.finding, decision.comparison.own
    if finding.verdict != "no-leak-found":
        return None
    share = finding.facts["at_most"] if decision.remaining is None else decision.remaining.high
    return min(math.ceil(max(0.0, share or 0.0) * own), decision.exposures.too_faint)


def _exposure(decision: RecordDecision, settings: RecordSettings) -> Exposure:
    found, finding = decision.exposures, decision.finding
    sample, outputs = decision.evidence.sample, decision.evidence.model.outputs
    is_fair = found.are_fair and (decision.sound or finding.code == "some-remain")
    marked = found.marked & (finding.verdict == "leak" or finding.code == "some-exposed")
    rows, sizes = sample.rows[sample.firsts][sample.forgotten], sample.part_sizes[sample.forgotten]
    names, shares = outputs.groups if outputs.groups is not None else outputs.ids, found.shifts / found.before
    ranked = [
        Exposed(
            id=str(rows[part] if names is None else names[rows[part]]),
            rows=sizes[part],
            shift=found.shifts[part],
            p_value=found.p_values[part] if is_fair else None,
            q_value=found.q_values[part] if is_fair else None,
            exposed=bool(marked[part]) if is_fair else None,
            remaining=shares[part] if is_fair and np.isfinite(shares[part]) else None,
        )
        for part in np.lexsort([-np.abs(found.shifts), found.p_values])[: settings.most_listed].tolist()
    ]
    return Exposure(
        tested=len(rows),
        exposed=int(marked.sum()) if is_fair else None,
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        ranked=ranked,
        show_ids=settings.show_ids,
        withholds_ids=not settings.show_ids,
    )


def _warnings(decision: RecordDecision) -> Iterator[str]:
    evidence = decision.evidence
    if evidence.untested:
        yield f"Left out, as no test row has the class: {counted(evidence.untested, 'forget row')}."
    if decision.saw_test_rows:
        yield "The model knows the test rows as well as its training rows, so it seems to have seen them."
    elif decision.comparison.references and not decision.comparison.alike:
        yield "Even under the references, forget and test rows differ more than at random."
    if evidence.also_retained:
        yield f"Rows of {counted(evidence.also_retained, 'forgotten person')} are also marked retain."
    if evidence.model.outputs.groups is None and (copies := repeated_rows(evidence.sample.units)):
        yield f"Found {counted(copies, 'repeat')} among the forget and test rows. Each counts once."


def _forget_quality(outputs: AnyOutputs, references: Sequence[AnyOutputs]) -> float | None:
    logs = [each.logged for each in (outputs, *references[:1]) if isinstance(each, Losses) and each.logged]
    return logs[0].forget_quality(logs[1]) if len(logs) == 2 else None


def _skipped(outputs: AnyOutputs, given: Given, *, compared: bool) -> Iterator[Skipped]:
    if not isinstance(outputs, Losses):
        if outputs.labels is None:
            yield Skipped(check="membership attacks that need labels", reason="there are no labels")
    else:
        if are_unattacked_texts(outputs.scores):
            yield Skipped(check="recovery attacks", reason="not every model was run with --recovery-lr")
        if outputs.logged is not None and outputs.logged.utility is None:
            yield Skipped(check="whether the model is still of use", reason="the log has no utility")
    if not compared:
        yield Skipped(check="records against retraining", reason="there is no usable --reference")
    elif not given.original:
        yield Skipped(check="the share of the trace that remains", reason="there is no --original")
