"""The sentences of a SWAP test's verdict."""

from vestige.report.rulings.wording import Sentences, fill
from vestige.verdicts.ruling import Ruling

_TOLD = (
    "The {attack} attack tells forgotten records from unseen ones, with an advantage of {size:.2f} where "
    "retraining gives 0."
)
_RUINED = "A ruined model passes every membership test; repeat with one that still works."
_REASONS = {
    "few-records": "{rows} forget rows are too few to tell a leak from chance. About {rows_needed} would "
    "settle it.",
    "told-apart": _TOLD,
    "forgotten-too-hard": f"{_TOLD} They look less familiar than unseen ones: forgotten too hard.",
    "shifted": "Side by side, a record's margin in the model that forgot it differs from that in the model "
    "that never saw it, in one direction and beyond chance. No attack on a single model is beyond chance, so "
    "the quality understates this leak.",
    "incomplete-probabilities": "The probabilities did not sum to 1, so part of what a model said is "
    "missing. Save logits.",
    "guessing": f"A model under test predicts little better than guessing. {_RUINED}",
    "ruined": "Unlearning took the retain accuracy from {theirs:.1%} to {ours:.1%}. " + _RUINED,
    "same-originals": "The two models were the same before unlearning, so training did not depend on the "
    "forget rows. Check that it uses only the rows that it is given, and that they have no copies.",
    "no-power": "The attacks find nothing before unlearning either, so they have no power here. "
    "More pairs, or shadow models for U-LiRA, could settle it.",
    "plan-not-followed": "The plan's sets are random, yet they differ in the same way under both models. "
    "That happens if both followed the same file: check that one used first.csv and the other second.csv. "
    "If so, plan again with another --seed.",
    "sets-differ": "The models differ beyond chance, but the forget and test sets were not drawn alike, and "
    "then training noise could explain it. Draw the splits at random.",
    "more-records": "No advantage is beyond chance, but one of {capped:.2f} cannot be ruled out, and "
    "clearing needs less than {tolerance:g}. About {rows_needed} forget rows, in one pair or over several, "
    "would settle it; there are {rows}.",
    "within-tolerance": "No attack tells forgotten records from unseen ones: every advantage is below "
    "{tolerance:g} (at most {at_most:.3f}, with 95% confidence). This is evidence, not a certificate.",
}


def describe_swap(ruling: Ruling) -> Sentences:
    capped = min(1, ruling.facts.get("at_most", 1))
    return fill({ruling.code: Sentences(_REASONS[ruling.code])}, ruling, capped=capped)
