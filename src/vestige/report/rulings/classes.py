"""The sentences of a verdict on classes."""

from collections.abc import Mapping, Sequence

from vestige.audits.classes.column_faults import ColumnFault
from vestige.audits.ruling import Ruling
from vestige.plurals import counted
from vestige.report.rulings.wording import OBJECTIONS, Sentences, fill
from vestige.results.audit import Coverage
from vestige.results.base import Basis

_REMOVE = "Do not treat the class as forgotten. Remove it (vestige unlearn) or retrain, and audit again."
_RETRAIN = (
    "retrain without the class, ideally with three seeds, and pass each model's outputs with --reference."
)
_ADD_ORIGINAL = "Pass the outputs of the model before unlearning with --original"
_ADD_FEATURES = (
    "save the features of every model (vestige predict --features), and audit again with --original"
)
_GENTLY = "Unlearn more gently, and audit again."
_MORE_ROWS = "Audit again on more held-out rows."
_ROWS_NEEDED = "about {rows_needed:,} rows of each class would do."
_UNCLEAR = "The difference from retraining for {named} may be chance, or may not be small"


def _unlike(sign: str, basis: Basis | None = None) -> Sentences:
    return Sentences(
        f"{sign}, which is too little to accuse the model and too much to clear it.",
        "If the model was retrained, add references made by exactly its recipe. If not, remove the class "
        "with vestige unlearn, or retrain.",
        basis,
    )


SENTENCES = {
    "nothing-forgotten": Sentences(
        "No class was named as forgotten, and none looks suppressed.",
        "If a class should have been forgotten, name it with --forgotten.",
    ),
    "still-predicted": Sentences(
        "The model still predicts {named} for {value:.0%} of its rows.", _REMOVE, "plain-sight"
    ),
    "surely-predicted": Sentences(
        "The model still predicts {named} for {value:.0%} of all rows, with confidence.",
        _REMOVE,
        "plain-sight",
    ),
    "response": Sentences(
        "The output for {named} still rises on its own rows, {value:.0%} as much as a retained class's does, "
        "far more than in a model that never learnt it.",
        _REMOVE,
    ),
    "resemblance": Sentences(
        "The output for {named} still follows the original's: the same inputs look like the class to both "
        "models, far more than after retraining.",
        _REMOVE,
    ),
    "flatness": Sentences(
        "The model goes blank on the rows of {named}, far more than the original does. To do that, it must "
        "still recognise them.",
        _REMOVE,
    ),
    "excess-response": Sentences(
        "The output for {named} still rises on its own rows, more than after retraining.", _REMOVE
    ),
    "excess-separation": Sentences(
        "The outputs pick out the rows of {named} better than those of the references, which a model "
        "retrained as they were would not.",
        _REMOVE,
    ),
    "excess-direction": Sentences(
        "The features still keep a direction of their own for {named}, which the references' do not.", _REMOVE
    ),
    "only-column-changed": Sentences(
        "Apart from the output of {named}, the model answers exactly as the original does: the class was "
        "covered up, not removed.",
        _REMOVE,
        "plain-sight",
    ),
    "only-head-changed": Sentences(
        "The features are exactly the original's, though retraining changes them: only the last layer is "
        "new, and all that was learnt about {named} below it is still there.",
        _REMOVE,
        "plain-sight",
    ),
    "guessing": Sentences(
        "On the retained classes the model does little better than guessing, and a ruined model hides "
        "everything.",
        "Check that the labels belong to these rows. If they do, unlearn more gently, and audit again.",
    ),
    "ruined": Sentences(
        "Retain accuracy is {ours:.0%} against {whose} {theirs:.0%}, and a ruined model hides everything.",
        _GENTLY,
    ),
    "no-column": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "If the model has this output, save its raw logits before any mask. If it has none, pass --original "
        "and, with --reference, retrainings that lack it too{or_features}.",
    ),
    "no-column-no-original": Sentences(
        "Neither the model nor its references have an output for {named}, and the original with that output "
        "dropped could look the same.",
        f"{_ADD_ORIGINAL}.",
    ),
    "column-fault": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "Save the raw logits of every class in float32 or float64, before any mask, and audit "
        "those{or_features}.",
    ),
    "descends-from-original": Sentences(
        "The model has no usable output for {named}, and its other outputs show that it shares the "
        "original's history. What it kept of the class cannot be seen without that output.",
        "If it was unlearned, audit its raw logits, from before the output was masked or dropped. If it was "
        "retrained from the original's seed or weights, give references that were made the same way.",
    ),
    "no-labels": Sentences(
        "Without labels there is no telling whether the recovered rows are the right ones.",
        "Add the rows' true classes, in the file or with --labels.",
    ),
    "few-rows": Sentences(
        "There are too few independent rows, {own} of {named} and {others} of retained classes; "
        + _ROWS_NEEDED,
        _MORE_ROWS,
    ),
    "one-retained-class": Sentences(
        "The main test cannot run: it needs rows of two retained classes that the model tells apart.",
        "Add rows of more retained classes. A model with only one class left has nothing to decide: replace "
        "it.",
    ),
    "references-set-aside": Sentences(
        "No reference can stand for retraining. The first cannot because {objection}.",
        "Pass references that were trained from scratch without the class, by the original's recipe and with "
        "other seeds, and saved like the audited model.",
    ),
    "same-as-reference": Sentences(
        "The model given as retrained has practically the same outputs, so comparing them shows nothing. "
        "Deterministic retraining does that honestly, but the result then rests on your training record "
        "alone.",
        "If the audited model is itself the retrained one, keep the record of its training rows. To have it "
        "tested, retrain with other seeds, and pass those with --reference.",
    ),
    "no-references": Sentences(
        "The tests that need no retrained model found no leak, but they cannot clear a model.", "{first_step}"
    ),
    "no-power": Sentences(
        "The tests do not find the class even in the original model, so they have no power here.",
        "Check that --original is the model before unlearning, and use more rows.",
    ),
    "more-rows": Sentences(f"{_UNCLEAR}; {_ROWS_NEEDED}", _MORE_ROWS, "statistics"),
    "more-references": Sentences(
        f"{_UNCLEAR}.",
        "Add more references, trained with other seeds: more rows alone will not settle it.",
        "statistics",
    ),
    "borderline": _unlike(
        "For {named}, the {measure} is larger than retraining usually leaves it", "statistics"
    ),
    "weak-reference": Sentences(
        "A reference cannot tell the retained classes apart.", f"Leave it out, or {_RETRAIN}"
    ),
    "stray-recall": _unlike("The model still gets {value:.0%} of the forgotten rows right"),
    "close-to-original": _unlike("The {what} are far closer to the original's than any reference's are"),
    "same-features": Sentences(
        "The features are exactly the original's, so only the last layer is new. That is enough only if the "
        "layers below it were never trained on the class.",
        "Save the references' features too (vestige predict --features): if retraining leaves them as they "
        "are, the model can be cleared.",
    ),
    "muted-output": _unlike("The output for {named} varies too little, as if it were shrunk or fixed"),
    "faint-signal": _unlike("The output for {named} holds a faint signal that the references' lacks"),
    "reset-output": _unlike("The output for {named} looks reset or replaced, unlike the references'"),
    "like-retraining": Sentences(
        "The {covered} hold no more about {named} than those of {references}, to within this audit's limits.",
        "Keep this result. It is evidence about the {covered}, not a certificate about the weights.",
    ),
}
_COVERAGE = {"outputs": "outputs", "retained-outputs": "retained classes' outputs", "features": "features"}
_FAULTS = {
    "empty": "zero in every row (masked, dropped or underflowed)",
    "zeros": "exactly zero in {:.0%} of the rows (masked, rounded or underflowed)",
    "constant": "constant or clipped",
    "copied": "copied from the other columns",
    "incomplete": "part of rows whose probabilities are incomplete",
    "rounded": "rounded to about one digit in most rows",
    "float16": "close to underflow in most rows (float16)",
    "too-low": "far lower than training makes it (masked)",
}


def describe_classes(ruling: Ruling) -> Sentences:
    facts = dict(ruling.facts)
    if effect := facts.get("effect"):
        facts = {"classes": effect.classes, "value": effect.size.value} | facts
        facts["measure"] = effect.measure.replace("-", " ")
    if "classes" in facts:
        facts["named"] = named(facts["classes"])
    if "fault" in facts:
        facts["fault"] = _fault(facts["fault"])
    if "peers" in facts:
        facts["whose"] = {"references": "the references'", "original": "the original's"}[facts["peers"]]
    if count := facts.get("references"):
        facts["references"] = "the retrained reference" if count == 1 else f"{count} retrained references"
    if "objection" in facts:
        facts["objection"] = OBJECTIONS[facts["objection"]]
    facts["covered"] = covered(facts.get("covers", []))
    facts["or_features"] = (
        "" if facts.get("has_features") else f". For a network, you can also {_ADD_FEATURES}"
    )
    lead = "" if facts.get("has_original") else f"{_ADD_ORIGINAL}, which finds most leaks. "
    facts["first_step"] = f"{lead}To clear the model, {_RETRAIN}"
    return fill(SENTENCES, ruling, **facts)


def covered(covers: Sequence[Coverage]) -> str:
    return " and ".join(_COVERAGE[each] for each in covers)


def named(classes: Sequence[str]) -> str:
    return f"class “{classes[0]}”" if len(classes) == 1 else f"the {len(classes)} forgotten classes"


def fault_warnings(faults: Mapping[str, ColumnFault]) -> list[str]:
    warnings = [
        f"The column of {named([name])} is {_fault(fault)}: little can be recovered from it."
        for name, fault in list(faults.items())[:3]
    ]
    if len(faults) > 3:
        warnings.append(f"As little can be recovered for {counted(len(faults) - 3, 'more forgotten class')}.")
    return warnings


def _fault(fault: ColumnFault) -> str:
    return _FAULTS[fault.kind].format(fault.zero_share)
