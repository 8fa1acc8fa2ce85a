"""The records check of an audit: can one model's forget rows be told from its test rows?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.outputs.evidence import Outputs
from vestige.outputs.matching import align
from vestige.records.advantage import effective_rows
from vestige.records.curves import thinned
from vestige.records.evidence import LEAST_ROWS, TOLERANCE, Evidence, check_tolerance
from vestige.records.one_model import Attacked, Records, attack_model, comparable_records
from vestige.records.scores import labels_of, rows_in
from vestige.records.swap.decision import Ruling
from vestige.records.utility import LARGEST_LOSS, accuracy, is_guessing
from vestige.results.base import Skipped
from vestige.results.records import RecordsAttack, RecordsFinding
from vestige.stats.roc import roc

_SETTLE = "A retrained model's outputs (--reference) or the SWAP test (vestige swap) would settle it."


def check_records(
    outputs: Outputs,
    references: Sequence[Outputs] = (),
    original: Outputs | None = None,
    *,
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> RecordsFinding:
    """Attack the rows marked forget and test, and judge the excess over the retrained references."""
    check_tolerance(tolerance)
    marked, unseen = (int(rows_in(outputs, role).sum()) for role in ("forget", "test"))
    finding = RecordsFinding(
        verdict="inconclusive",
        reason="Membership attacks need labels. Add them, or pass --labels.",
        forget_rows=marked,
        test_rows=unseen,
        references=len(references),
        tolerance=tolerance,
        skipped=_skipped(outputs, references, original),
    )
    if outputs.labels is None:
        return finding

    records = comparable_records(outputs)
    forget_rows, test_rows = int(records.forget.sum()), int((~records.forget).sum())
    known: dict[str, object] = {
        "forget_rows": forget_rows,
        "test_rows": test_rows,
        **{
            f"{role}_accuracy": accuracy(outputs, rows_in(outputs, role))
            for role in ("retain", "forget", "test")
        },
    }
    if not forget_rows:
        reason = "No class has both forget and test rows. Add unseen rows of the forget rows' classes."
        return finding.model_copy(update=known | {"reason": reason})

    references = [_beside(reference, outputs) for reference in references]
    attacked = attack_model(outputs, references, records, seed)
    evidence, before = attacked.evidence, None
    if original is not None and references:
        before = attack_model(_beside(original, outputs), references, records, seed).evidence
    rows = round(min(forget_rows, effective_rows(records.weights[~records.forget])))
    ruling = _accuse(evidence, rows, bool(references), tolerance) or _clear(
        evidence, rows, _obstacle(outputs, references, before, marked - forget_rows), tolerance
    )
    return finding.model_copy(
        update=known
        | {
            "verdict": ruling.verdict,
            "reason": ruling.reason,
            "strongest": evidence.strongest,
            "attacks": {name: _attack(name, attacked, records, bool(references)) for name in attacked.calls},
            "side_by_side": None if evidence.side_by_side is None else evidence.side_by_side.estimate,
            "drawn_alike": evidence.drawn_alike if references else None,
            "original_excess": None if before is None else before.attacks[before.strongest].estimate,
            "forget_rows_needed": ruling.rows_needed,
            "warnings": _warnings(evidence, bool(references), marked - forget_rows),
        }
    )


def _beside(other: Outputs, outputs: Outputs) -> Outputs:
    return replace(align(other, outputs), split=outputs.split)


def _attack(name: str, attacked: Attacked, records: Records, has_references: bool) -> RecordsAttack:
    curve = roc(attacked.calls[name].values[0], records.forget)
    advantage, excess = attacked.advantages[name], attacked.evidence.attacks[name]
    return RecordsAttack(
        advantage=advantage.estimate,
        reference_advantage=advantage.value - excess.value if has_references else None,
        excess=excess.estimate if has_references else None,
        auroc=curve.auroc,
        roc=thinned(curve),
    )


def _accuse(evidence: Evidence, rows: int, has_references: bool, tolerance: float) -> Ruling | None:
    """The ruling, unless there are references and nothing stands out from them."""
    if rows < LEAST_ROWS:
        needed = evidence.rows_needed(rows, tolerance)
        reason = f"Too few rows to tell a leak from chance. About {needed} forget rows and as many test rows"
        return Ruling("inconclusive", f"{reason} would settle it.", needed)
    name = evidence.accuser or evidence.strongest
    found = f"The {name} attack tells forget rows from test rows with an advantage"
    size = abs(evidence.attacks[name].value)
    if not has_references:
        if evidence.is_leak:
            return Ruling(
                "leak", f"{found} of {size:.2f}. That is a leak unless the sets differ anyway. {_SETTLE}"
            )
        seen = (
            f"{found} of {size:.2f}, which a difference between the sets could explain."
            if evidence.has_sign
            else "No attack tells forget rows from test rows, but there is nothing to compare with."
        )
        return Ruling("inconclusive", f"{seen} {_SETTLE}")
    if evidence.accuser is not None:
        return Ruling("leak", f"{found} that is {size:.2f} away from the retrained references'.")
    if evidence.is_leak:
        return Ruling(
            "leak",
            "Against the retrained references, the forget rows' margins moved as the test rows' did not.",
        )
    if evidence.has_sign:
        return Ruling(
            "inconclusive",
            "The model differs from the references, but forget and test rows are not alike, and then "
            "training noise could explain it. The SWAP test (vestige swap) would settle it.",
        )
    return None


def _clear(evidence: Evidence, rows: int, obstacle: str | None, tolerance: float) -> Ruling:
    if obstacle is not None:
        return Ruling("inconclusive", obstacle)
    if evidence.at_most >= tolerance:
        needed = evidence.rows_needed(rows, tolerance)
        return Ruling(
            "inconclusive",
            f"No excess over the references is beyond chance, but one of {evidence.at_most:.2f} cannot be "
            f"ruled out, and clearing needs less than {tolerance:g}. About {needed} forget rows and as many "
            "test rows would settle it.",
            needed,
        )
    return Ruling(
        "no-leak-found",
        f"Every attack's advantage on the forget rows is within {tolerance:g} of the retrained references' "
        f"(at most {evidence.at_most:.3f} away, with 95% confidence). This is evidence, not a certificate.",
    )


def _obstacle(
    outputs: Outputs, references: Sequence[Outputs], before: Evidence | None, untested: int
) -> str | None:
    """Why finding nothing would mean nothing."""
    kept = ~rows_in(outputs, "forget")
    if outputs.precision.rescaled:
        return "The probabilities did not sum to 1, so part of what the model said is missing. Save logits."
    if is_guessing(outputs, kept):
        return (
            "The model predicts little better than guessing, and such a model passes every membership test."
        )
    ours, *theirs = (
        np.mean((model.predictions == labels_of(outputs))[kept]) for model in (outputs, *references)
    )
    if np.mean(theirs) - ours > LARGEST_LOSS:
        return (
            f"Outside the forget rows the model's accuracy is {ours:.1%} and the references' "
            f"{np.mean(theirs):.1%}. A ruined model passes every membership test."
        )
    if before is not None and not before.has_sign:
        return (
            "The attacks find nothing in the original model either, so they have no power here. "
            "More rows, or the SWAP test (vestige swap), could settle it."
        )
    if untested:
        return (
            f"No leak shows, but {untested} forget rows are of classes without test rows. Add such test rows."
        )
    return None


def _warnings(evidence: Evidence, has_references: bool, untested: int) -> list[str]:
    warnings = []
    if untested:
        warnings.append(f"{untested} forget rows were left out, because no test row has their class.")
    if has_references and not evidence.drawn_alike:
        warnings.append("Even under the references, forget and test rows differ in difficulty or class mix.")
    return warnings


def _skipped(outputs: Outputs, references: Sequence[Outputs], original: Outputs | None) -> list[Skipped]:
    if outputs.labels is None:
        return [Skipped(check="membership attacks", reason="there are no labels")]
    if not references:
        return [Skipped(check="records against retraining", reason="there is no --reference")]
    if original is None:
        return [Skipped(check="power of the membership attacks", reason="there is no --original")]
    return []
