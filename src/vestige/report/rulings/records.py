"""The sentences of a verdict on one model's records."""

from vestige.report.rulings.wording import Sentences, fill
from vestige.verdicts.ruling import Ruling

_SETTLE = "A retrained model's outputs (--reference) or the SWAP test (vestige swap) would settle it."
_FOUND = "The {attack} attack tells forget rows from test rows with an advantage"
_EXCESS = _FOUND + " that is {size:.2f} away from the retrained references'."
_ROWS_NEEDED = "About {rows_needed} forget rows and as many test rows would settle it."
_REASONS = {
    "no-labels": "Membership attacks need labels. Add them, or pass --labels.",
    "no-shared-class": "No class has both forget and test rows. Add unseen rows of the forget rows' classes.",
    "few-records": f"Too few rows to tell a leak from chance. {_ROWS_NEEDED}",
    "stands-out": f"{_FOUND} of {{size:.2f}}. That is a leak unless the sets differ anyway. {_SETTLE}",
    "sets-may-differ": f"{_FOUND} of {{size:.2f}}, which a difference between the sets could explain. "
    + _SETTLE,
    "no-references": "No attack tells forget rows from test rows, but there is nothing to compare with. "
    + _SETTLE,
    "told-apart": _EXCESS,
    "forgotten-too-hard": _EXCESS,
    "shifted": "Against the retrained references, the forget rows' margins moved as the test rows' did not.",
    "sets-differ": "The model differs from the references, but forget and test rows are not alike, and then "
    "training noise could explain it. The SWAP test (vestige swap) would settle it.",
    "incomplete-probabilities": "The probabilities did not sum to 1, so part of what the model said is "
    "missing. Save logits.",
    "guessing": "The model predicts little better than guessing, and such a model passes every membership "
    "test.",
    "ruined": "Outside the forget rows the model's accuracy is {ours:.1%} and the references' {theirs:.1%}. "
    "A ruined model passes every membership test.",
    "no-power": "The attacks find nothing in the original model either, so they have no power here. "
    "More rows, or the SWAP test (vestige swap), could settle it.",
    "untested-rows": "No leak shows, but {untested} forget rows are of classes without test rows. "
    "Add such test rows.",
    "more-records": "No excess over the references is beyond chance, but one of {at_most:.2f} cannot be "
    "ruled out, and clearing needs less than {tolerance:g}. " + _ROWS_NEEDED,
    "within-tolerance": "Every attack's advantage on the forget rows is within {tolerance:g} of the "
    "retrained references' (at most {at_most:.3f} away, with 95% confidence). This is evidence, not a "
    "certificate.",
}
ADVICE = {
    "leak": "Do not treat the records as forgotten. Confirm with vestige swap, or retrain.",
    "no-leak-found": "Keep this result with the model. It is evidence, not a certificate.",
    "inconclusive": "Add retrained references, or run the SWAP test (vestige swap).",
}


def describe_records(ruling: Ruling) -> Sentences:
    return fill({ruling.code: Sentences(_REASONS[ruling.code], ADVICE[ruling.verdict])}, ruling)
