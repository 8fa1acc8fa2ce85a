"""The verdict of a SWAP test, and its reason."""

from dataclasses import dataclass

from vestige.records.evidence import LEAST_ROWS, Evidence
from vestige.results.base import Verdict


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str
    rows_needed: int | None = None


def rule_on_swap(evidence: Evidence, rows: int, obstacle: str | None, tolerance: float) -> Ruling:
    """`rows` counts forget rows over all pairs. `obstacle` says why these models cannot be cleared, if so."""
    needed = evidence.rows_needed(rows, tolerance)
    if rows < LEAST_ROWS:
        reason = f"{rows} forget rows are too few to tell a leak from chance. About {needed} would settle it."
        return Ruling("inconclusive", reason, needed)
    if evidence.is_leak:
        return Ruling("leak", _how_it_leaks(evidence))
    if obstacle is not None:
        return Ruling("inconclusive", obstacle)
    if evidence.has_sign:
        return Ruling(
            "inconclusive",
            "The models differ beyond chance, but the forget and test sets were not drawn alike, and then "
            "training noise could explain it. Draw the splits at random.",
        )
    if evidence.at_most >= tolerance:
        return Ruling(
            "inconclusive",
            f"No advantage is beyond chance, but one of {min(1, evidence.at_most):.2f} cannot be ruled out, "
            f"and clearing needs less than {tolerance:g}. About {needed} forget rows, in one pair or over "
            f"several, would settle it; there are {rows}.",
            needed,
        )
    return Ruling(
        "no-leak-found",
        f"No attack tells forgotten records from unseen ones: every advantage is below {tolerance:g} "
        f"(at most {evidence.at_most:.3f}, with 95% confidence). This is evidence, not a certificate.",
    )


def _how_it_leaks(evidence: Evidence) -> str:
    if (name := evidence.accuser) is None:
        return (
            "Side by side, a record's margin in the model that forgot it differs from that in the model that "
            "never saw it, in one direction and beyond chance. No attack on a single model is beyond chance, "
            "so the quality understates this leak."
        )
    value = evidence.attacks[name].value
    reason = (
        f"The {name} attack tells forgotten records from unseen ones, with an advantage of "
        f"{abs(value):.2f} where retraining gives 0."
    )
    return reason if value > 0 else f"{reason} They look less familiar than unseen ones: forgotten too hard."
