"""The sentences of a SWAP test's verdict."""

from vestige.audits.judge import Finding
from vestige.report.rulings import records
from vestige.report.rulings.wording import Sentences, VerdictFields, fill

_TOLD = (
    "The {attack} attack tells forgotten {who} from unseen ones, with an advantage of {size:.2f} where "
    "retraining gives 0."
)
_REMOVE = (
    "Do not treat {who} that this method removed as forgotten. Retrain, or unlearn {how} and test again."
)
_GENTLY = "Unlearn more gently, and test again."
_PASSED = Sentences(
    "No attack that was tried tells forgotten {who} from unseen ones.",
    "Keep this result with the method's settings, and test again when they change.",
)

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
    "incomplete-probabilities": records.SENTENCES["incomplete-probabilities"],
    "guessing": Sentences(
        "A model under test predicts little better than guessing, and so could show no trace of anyone.",
        _GENTLY,
    ),
    "ruined": Sentences(
        "Unlearning took the {measure} on the rows that were kept from {theirs} to {ours}. A damaged model "
        "can hide what it knows.",
        _GENTLY,
    ),
    "skill-unknown": Sentences(
        "No leak shows, but losses alone do not say whether the models still work.",
        "Pass each model's losses before unlearning with --original, in the same order.",
    ),
    "no-power": Sentences(
        "The attacks find nothing before unlearning either, so they have no power here.",
        "Check that training uses only the rows that it is given. If so, play more pairs.",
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
        records.SENTENCES["more-records"].reason,
        "Test about {rows_needed:,} forgotten {who}: raise alpha, or play more pairs.",
    ),
    "like-retraining": _PASSED,
    "within-tolerance": _PASSED,
}


def describe_swap(finding: Finding, given: records.Given) -> VerdictFields:
    how = "more gently" if finding.code == "forgotten-too-hard" else "harder"
    return fill(SENTENCES, finding, **given.words(finding), how=how)
