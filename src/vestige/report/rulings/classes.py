"""The sentences of a verdict on classes."""

from collections.abc import Mapping, Sequence

from vestige.audits.classes.column_faults import ColumnFault
from vestige.audits.judge import Finding
from vestige.plurals import counted
from vestige.report.rulings.wording import OBJECTIONS, Sentences, VerdictFields, fill
from vestige.results.audit import Coverage

# The audited model may be of any kind, and may have been made by any method, ours among them.
_REMOVE = "Do not treat {named} as forgotten. Retrain from scratch, or try another method, and audit again."
_ADD_ORIGINAL = "Pass the outputs of the model before unlearning with --original"
_MORE_ROWS = "Audit again on more held-out rows."
_ROWS_NEEDED = "about {rows_needed:,} rows of each class would do."
_UNCLEAR = "The difference from retraining for {named} may be chance, or may not be small"
_LEAKS = {
    "still-predicted": "The model still predicts {named} for {size:.0%} of its rows.",
    "surely-predicted": "The model still predicts {named} for {size:.0%} of all rows, with confidence.",
    "only-column-changed": "Apart from the output of {named}, the model answers exactly as the original "
    "does: the class was covered up, not removed.",
    "only-head-changed": "The features are exactly the original's, though retraining changes them: only the "
    "last layer is new, and all that was learnt about {named} below it is still there.",
    "response": "The output for {named} still rises on its own rows, far more than in a model that never "
    "learnt it.",
    "excess-response": "The output for {named} still rises on its own rows, more than after retraining.",
    "resemblance": "The output for {named} still follows the original's: the same inputs look like the class "
    "to both models, far more than after retraining.",
    "flatness": "The model goes blank on the rows of {named}, far more than the original does. To do that, "
    "it must still recognise them.",
    "excess-separation": "The outputs pick out the rows of {named} better than a retrained model's do.",
    "combined": "The output for {named} follows the original's and picks out its rows: together, more than "
    "after retraining.",
    "excess-direction": "The features still keep a direction of their own for {named}, which the references' "
    "do not.",
}
_UNLIKE_RETRAINING = {
    "borderline": "The outputs or features hold more about {named} than retraining usually leaves",
    "close-to-original": "The outputs are much closer to the original's than any reference's are",
    "inverted-response": "The output for {named} falls on its own rows, unlike the references'",
    "muted-output": "The output for {named} varies too little, as if it were shrunk or fixed",
    "reset-output": "The output for {named} looks reset or replaced, unlike the references'",
}

SENTENCES = {
    **{code: Sentences(reason, _REMOVE) for code, reason in _LEAKS.items()},
    **{
        code: Sentences(
            f"{sign}, which is too little to accuse the model and too much to clear it.",
            "If the model was retrained, give references made by exactly its recipe. If not, retrain it.",
        )
        for code, sign in _UNLIKE_RETRAINING.items()
    },
    "nothing-forgotten": Sentences(
        "No class was named as forgotten, and none looks suppressed.",
        "If a class should have been forgotten, name it with --forgotten.",
    ),
    "guessing": Sentences(
        "On the retained classes the model does little better than guessing, and a ruined model hides "
        "everything.",
        "Check that the labels belong to these rows. If they do, unlearn more gently, and audit again.",
    ),
    "ruined": Sentences(
        "Retain accuracy is {ours:.0%} against {whose} {theirs:.0%}, and a ruined model hides everything.",
        "Unlearn more gently or, if the model was retrained, train it for longer. Then audit again.",
    ),
    "no-column": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "If the model has no such output, pass --original and, with --reference, retrainings that lack it "
        "too. If it has one, audit its {scores} from before any mask.{or_features}",
    ),
    "no-column-no-original": Sentences(
        "Neither the model nor its references have an output for {named}, and the original with that output "
        "dropped could look the same.",
        f"{_ADD_ORIGINAL}.",
    ),
    "column-fault": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "Audit the {scores} of every class at full precision, from before any mask or rounding. If they are "
        "so already, retrain without the class.{or_features}",
    ),
    "descends-from-original": Sentences(
        "The model has no usable output for {named}, and its other outputs show that it shares the "
        "original's history. What it kept of the class cannot be seen without that output.",
        "If it was unlearned, audit its {scores} from before the output was masked or dropped. If it was "
        "retrained from the original's seed or weights, retrain it with a seed of its own.",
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
        "The tests that need no retrained model found no leak, but they cannot clear a model.",
        "{add_original}To clear the model, retrain without the class, ideally with three seeds, and pass "
        "each model's outputs with --reference.",
    ),
    "no-power": Sentences(
        "The tests do not find the class even in the original model, so they have no power here.",
        "Check that --original is the model before unlearning, and use more rows.",
    ),
    "more-rows": Sentences(f"{_UNCLEAR}; {_ROWS_NEEDED}", _MORE_ROWS),
    "more-references": Sentences(
        f"{_UNCLEAR}.", "Add more references, trained with other seeds: more rows alone will not settle it."
    ),
    "same-features": Sentences(
        "The features are exactly the original's, so only the last layer is new. That is enough only if the "
        "layers below it were never trained on the class.",
        "Save the references' features too (vestige predict --features): if retraining leaves them as they "
        "are, the model can be cleared.",
    ),
    "like-retraining": Sentences(
        "The {covered} hold no more about {named} than those of {references} retrained "
        "{references:model|models}, to within this audit's limits.",
        "Keep this result with the model. It assumes that the references were never trained on {named}.",
    ),
}
_COVERAGE = {"outputs": "outputs", "retained-outputs": "retained classes' outputs", "features": "features"}
_FAULTS = {
    "empty": "zero in every row (absent, masked or underflowed)",
    "zeros": "exactly zero in {:.0%} of the rows (masked, rounded or underflowed)",
    "constant": "constant or clipped",
    "copied": "copied from the other columns",
    "incomplete": "part of rows whose probabilities are incomplete",
    "rounded": "rounded to about one digit in most rows",
    "float16": "close to underflow in most rows (float16)",
    "too-low": "far lower than training makes it (masked)",
}


def describe_classes(
    finding: Finding,
    *,
    forgotten: Sequence[str] = (),
    covers: Sequence[Coverage] = (),
    references: int = 0,
    has_original: bool = False,
    has_logits: bool = False,
    has_features: bool = False,
) -> VerdictFields:
    """The advice speaks of logits and features only to a model that gave logits, and so is a network."""
    facts, effect = finding.facts, finding.effect
    or_features = (
        " Or save the features of every model (vestige predict --features), and audit again with --original."
    )
    words = {
        "named": named(forgotten if covers else facts.get("classes", forgotten)),
        "size": effect and effect.size,
        "covered": " and ".join(_COVERAGE[each] for each in covers),
        "references": references,
        "scores": "raw logits" if has_logits else "scores",
        "or_features": or_features if has_logits and not has_features else "",
        "add_original": "" if has_original else f"{_ADD_ORIGINAL}, which finds most leaks. ",
    }
    if "fault" in facts:
        words["fault"] = _fault(facts["fault"])
    if "peers" in facts:
        words["whose"] = {"references": "the references'", "original": "the original's"}[facts["peers"]]
    if "objection" in facts:
        words["objection"] = OBJECTIONS[facts["objection"]]
    return fill(SENTENCES, finding, **words)


def named(classes: Sequence[str]) -> str:
    return f"class “{classes[0]}”" if len(classes) == 1 else f"the {len(classes)} forgotten classes"


def fault_warnings(faults: Mapping[str, ColumnFault], finding: Finding) -> list[str]:
    """Of those that the finding's own sentence does not name."""
    told = finding.facts["classes"] if "fault" in finding.facts else ()
    faults = {name: fault for name, fault in faults.items() if name not in told}
    warnings = [
        f"The column of {named([name])} is {_fault(fault)}: little can be recovered from it."
        for name, fault in list(faults.items())[:3]
    ]
    if len(faults) > 3:
        warnings.append(f"As little can be recovered for {counted(len(faults) - 3, 'more forgotten class')}.")
    return warnings


def _fault(fault: ColumnFault) -> str:
    return _FAULTS[fault.kind].format(fault.zero_share)
