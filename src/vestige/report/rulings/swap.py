"""The sentences of a SWAP test's verdict."""

from vestige.audits.ruling import Ruling
from vestige.report.rulings import records
from vestige.report.rulings.wording import Sentences, fill

_TOLD = (
    "The {attack} attack tells forgotten {who} from unseen ones, with an advantage of {size:.2f} where "
    "retraining gives 0."
)
_REMOVE = (
    "Do not treat {who} that this method removed as forgotten. Retrain, or unlearn {how} and test again."
)
_GENTLY = "Unlearn more gently, and test again."
_MORE = "Test about {rows_needed:,} forgotten {who}: raise alpha, or play more pairs."

SENTENCES = {
    "told-apart": Sentences(_TOLD, _REMOVE),
    "forgotten-too-hard": Sentences(
        _TOLD + " They look less familiar than unseen ones: forgotten too hard.", _REMOVE
    ),
    "shifted": Sentences(
        "Side by side, a record's score in the model that forgot it differs from that in the model that "
        "never saw it, in one direction and beyond chance. No attack on a single model is beyond chance, so "
        "the quality understates this leak.",
        _REMOVE,
    ),
    "few-records": Sentences(
        "{count} forgotten {count:{one} is|{who} are} too few to tell a leak from chance.", _MORE
    ),
    "incomplete-probabilities": records.SENTENCES["incomplete-probabilities"],
    "guessing": Sentences(
        "A model under test predicts little better than guessing, and a ruined model passes every "
        "membership test.",
        _GENTLY,
    ),
    "ruined": Sentences(
        "Unlearning took the {measure} on the rows that were kept from {theirs} to {ours}. A ruined model "
        "passes every membership test.",
        _GENTLY,
    ),
    "skill-unknown": Sentences(
        "No leak shows, but losses alone do not say whether the models still work, and a ruined model passes "
        "every membership test.",
        "Pass each model's losses before unlearning with --original, in the same order.",
    ),
    "same-originals": Sentences(
        "The two models were the same before unlearning, so training did not depend on the forget rows.",
        "Check that training uses only the rows that it is given, and that they have no copies.",
    ),
    "no-power": Sentences(
        "The attacks find nothing before unlearning either, so they have no power here.",
        "Play more pairs, or add shadow models for U-LiRA.",
    ),
    "plan-not-followed": Sentences(
        "The plan's sets are random, yet they differ in the same way under both models. That happens if both "
        "followed the same file.",
        "Check that one model used first.csv and the other second.csv. If so, plan with another --seed.",
    ),
    "sets-differ": Sentences(
        "The models differ beyond chance, but the forget and test sets were not drawn alike, and then "
        "training noise could explain it.",
        "Draw the splits with vestige swap plan. If you drew them at random, say so with --random-split.",
    ),
    "more-records": Sentences(
        "No advantage is beyond chance, but with {count:,} forgotten {who} one of up to {at_most:.2f} cannot "
        "be ruled out, which is over the tolerance of {tolerance:g}.",
        _MORE,
        "statistics",
    ),
    "within-tolerance": Sentences(
        "No attack tells forgotten {who} from unseen ones: every advantage is below {tolerance:g} (at most "
        "{at_most:.3f}, with 95% confidence). This is evidence, not a certificate.",
        "Keep this result with the method's settings, and test again when they change.",
    ),
}


def describe_swap(ruling: Ruling, given: records.Given) -> Sentences:
    how = "more gently" if ruling.code == "forgotten-too-hard" else "harder"
    return fill(SENTENCES, ruling, **given.words(ruling), how=how)
