"""The sentences of a verdict on classes."""

from collections.abc import Mapping, Sequence

from vestige.classes.column_faults import ColumnFault
from vestige.report.rulings.wording import Sentences, fill
from vestige.verdicts.ruling import Ruling

_REMOVE = "Do not treat the class as forgotten. Retrain without it, or unlearn harder and audit again."
_ADD_REFERENCES = (
    "Retrain without the class, ideally with three seeds, and pass each model's outputs with --reference."
)
_GENTLY = "Unlearn more gently, and audit again."
_MORE_ROWS = "Audit again on more held-out rows."
_ROWS_NEEDED = "about {rows_needed:,} rows of each class would do."
_UNCLEAR = "The difference from retraining for {named} may be chance, or may not be small"


def _unlike(sign: str) -> Sentences:
    return Sentences(
        f"{sign}, which is too little to accuse the model and too much to clear it.",
        "Check that the references were trained alike, then probe the weights (vestige.probe).",
    )


SENTENCES = {
    "nothing-forgotten": Sentences(
        "No class was named as forgotten, and none looks suppressed.",
        "If a class should have been forgotten, name it with --forgotten.",
    ),
    "still-predicted": Sentences("The model still predicts {named} for {value:.0%} of its rows.", _REMOVE),
    "surely-predicted": Sentences(
        "The model still predicts {named} for {value:.0%} of all rows, with confidence.", _REMOVE
    ),
    "response": Sentences(
        "The output for {named} still rises on its own rows, {value:.0%} as much as a retained class's does, "
        "which does not happen in a model that never learnt it.",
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
    "guessing": Sentences(
        "On the retained classes the model does little better than guessing, and a ruined model hides "
        "everything.",
        _GENTLY,
    ),
    "ruined": Sentences(
        "Retain accuracy is {ours:.0%} against {whose} {theirs:.0%}, and a ruined model hides everything.",
        _GENTLY,
    ),
    "no-column": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "If the model has this output, save its raw logits before any mask, and audit those. If it has none, "
        "outputs cannot show that it forgot: keep its training record, or probe the weights (vestige.probe).",
    ),
    "column-fault": Sentences(
        "The column of {named} is {fault}, which proves nothing.",
        "Save the raw logits of every class in float32 or float64, before any mask, and audit those.",
    ),
    "no-labels": Sentences(
        "Without labels there is no telling whether the recovered rows are the right ones.",
        "Add the rows' true classes, in the file or with --labels.",
    ),
    "few-rows": Sentences(
        "There are too few rows, {own} of {named} and {others} of retained classes; " + _ROWS_NEEDED,
        _MORE_ROWS,
    ),
    "one-retained-class": Sentences(
        "The main test cannot run: it needs rows of two retained classes that the model tells apart.",
        "Add rows of more retained classes, or probe the weights (vestige.probe).",
    ),
    "references-respond": Sentences(
        "The references' forgotten columns respond to the class, so they cannot stand for retraining.",
        "Check that the references were trained from scratch without the class.",
    ),
    "no-references": Sentences(
        "The tests that need no retrained model found no leak, but they cannot clear a model.",
        _ADD_REFERENCES,
    ),
    "no-power": Sentences(
        "The tests do not find the class even in the original model, so they have no power here.",
        "Check that --original is the model before unlearning, and use more rows.",
    ),
    "more-rows": Sentences(f"{_UNCLEAR}; {_ROWS_NEEDED}", _MORE_ROWS),
    "more-references": Sentences(
        f"{_UNCLEAR}.", "Add more references, trained with other seeds: more rows alone will not settle it."
    ),
    "weak-reference": Sentences("A reference cannot tell the retained classes apart.", _ADD_REFERENCES),
    "stray-recall": _unlike("The model still gets {value:.0%} of the forgotten rows right"),
    "inverted-output": _unlike("The output for {named} falls on its own rows, unlike the references'"),
    "muted-output": _unlike("The output for {named} varies too little, as if it were shrunk or fixed"),
    "faint-signal": _unlike("The output for {named} holds a faint signal that the references' lacks"),
    "reset-output": _unlike("The output for {named} looks reset or replaced, unlike the references'"),
    "like-retraining": Sentences(
        "The outputs hold no more about {named} than those of {references}, to within "
        "{limits.excess_separation.clear_below} in separation and {limits.excess_response.clear_below} in "
        "response.",
        "Keep this result. It is evidence about these outputs, not a certificate about the weights.",
    ),
}
_FAULTS = {
    "empty": "zero in every row (masked, dropped or underflowed)",
    "zeros": "exactly zero in {:.0%} of the rows (masked, rounded or underflowed)",
    "flat": "constant, clipped or copied from the other columns",
    "incomplete": "part of rows whose probabilities are incomplete",
    "rounded": "rounded to about one digit in most rows",
    "float16": "close to underflow in most rows (float16)",
    "too-low": "far lower than training makes it (masked)",
}


def describe_classes(ruling: Ruling) -> Sentences:
    facts = dict(ruling.facts)
    if effect := facts.get("effect"):
        facts = {"classes": effect.classes, "value": effect.size.value} | facts
    if "classes" in facts:
        facts["named"] = named(facts["classes"])
    if "fault" in facts:
        facts["fault"] = _fault(facts["fault"])
    if "peers" in facts:
        facts["whose"] = {"references": "the references'", "original": "the original's"}[facts["peers"]]
    if count := facts.get("references"):
        facts["references"] = "the retrained reference" if count == 1 else f"{count} retrained references"
    return fill(SENTENCES, ruling, **facts)


def named(classes: Sequence[str]) -> str:
    return f"class “{classes[0]}”" if len(classes) == 1 else f"the {len(classes)} forgotten classes"


def fault_warnings(faults: Mapping[str, ColumnFault]) -> list[str]:
    warnings = [
        f"The column of {named([name])} is {_fault(fault)}: little can be recovered from it."
        for name, fault in list(faults.items())[:3]
    ]
    if len(faults) > 3:
        warnings.append(f"The columns of {len(faults) - 3} more forgotten classes say as little.")
    return warnings


def _fault(fault: ColumnFault) -> str:
    return _FAULTS[fault.kind].format(fault.zero_share)
