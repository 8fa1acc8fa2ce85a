"""The sentences of a verdict on a forgotten input column."""

from vestige.audits.judge import Finding
from vestige.report.rulings import records
from vestige.report.rulings.wording import Sentences, VerdictFields, fill

_RETRAIN = "Retrain from scratch without the column, and test again."
_UNUSED = "The outputs do not change when the column is shuffled"
_MORE = "Test on more held-out {who}."

SENTENCES = {
    "uses-column": Sentences(
        "Shuffling the column makes the model's answers worse, so it still uses it.",
        _RETRAIN,
    ),
    "reveals-column": Sentences(
        "The outputs give the column away more than those of a model retrained without it, beyond chance.",
        _RETRAIN,
    ),
    "follows-column": Sentences(
        "Shuffling the column changes the model's answers, but not for the worse beyond chance.",
        "Save both runs alike, and make sure that two runs on the same rows agree. If they do, the model "
        "still reads the column: take it out of the inputs.",
    ),
    "few-records": Sentences("Too few {who} have a high value of the column, or too few a low one.", _MORE),
    "many-names": Sentences(
        _UNUSED + ", but it holds many different names, and guessing one of them says little.",
        "Give the column as a few groups of names, as numbers, or as dates like 1982-01-31.",
    ),
    "only-losses": Sentences(
        _UNUSED + ", but losses alone cannot show what the outputs give away.",
        "Give every model's outputs: its class scores, or a regressor's target and prediction.",
    ),
    "no-references": Sentences(
        _UNUSED + ", but only a retrained model shows how much the other columns give it away.",
        "Retrain without the column, and pass that model's outputs with --reference.",
    ),
    "same-as-reference": Sentences(
        records.SENTENCES["same-as-reference"].reason,
        "Pass a reference that was retrained with another seed.",
    ),
    "incomplete-probabilities": records.SENTENCES["incomplete-probabilities"],
    "guessing": Sentences(
        "The model predicts little better than guessing, so it hides everything.", _RETRAIN
    ),
    "ruined": Sentences(
        "The model's {measure} is {ours} and the references' {theirs}, and a ruined model hides everything.",
        _RETRAIN,
    ),
    "may-be-seeds": Sentences(
        _UNUSED + ". They give it away more than the references' do, as another seed's might.",
        "Add references that were retrained with other seeds.",
    ),
    "more-records": Sentences(
        _UNUSED + ", but there are too few {who} to rule out that they give it away more than a retrained "
        "model's do.",
        _MORE,
    ),
    "within-tolerance": Sentences(
        _UNUSED + ", and they give it away no more than the references' do, to within the tolerance.",
        "Keep this result with the model. It rests on the column having been shuffled in the second run, and "
        "on the references having been trained without it.",
    ),
}


def describe_column(finding: Finding, given: records.Given) -> VerdictFields:
    return fill(SENTENCES, finding, **given.words(finding))
