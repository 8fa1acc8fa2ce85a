"""The sentences of a verdict on one model's records. The advice names a step that this user has left."""

from dataclasses import dataclass

from vestige.audits.ruling import Ruling
from vestige.report.rulings.wording import Sentences, fill


@dataclass(frozen=True)
class Given:
    """What the user gave, which the sentences depend on."""

    groups: bool
    losses: bool
    original: bool
    compared: bool = True
    random_split: bool = False
    benchmark: bool = False
    """The sets are a benchmark's own: not drawn at random, and not the user's to change."""

    def words(self, ruling: Ruling) -> dict[str, str]:
        words = {"who": "people" if self.groups else "records", "one": "person" if self.groups else "record"}
        words["measure"] = ruling.facts.get("measure", "mean loss" if self.losses else "accuracy")
        figures = {name: ruling.facts[name] for name in ("ours", "theirs") if name in ruling.facts}
        return words | {name: format(v, ".3g" if self.losses else ".1%") for name, v in figures.items()}


_REMOVE = "Do not treat the {who} as forgotten. Retrain without them, or unlearn harder and audit again."
_GENTLY = "Unlearn more gently, and audit again."
_RETRAIN = "Retrain once without the forget rows, and pass that model's outputs with --reference."
_INSIDE = "If there are none, test the method inside the request with vestige swap plan --within."
_TOLD = "The {attack} attack tells forgotten {who} from unseen ones, with an advantage of {size:.2f}{basis}."

SENTENCES = {
    "unchanged": Sentences(
        "The outputs are those of the original model on every row, so nothing was unlearned, and they treat "
        "the forgotten {who} differently from unseen ones.",
        "Check that the audited file is from the model after unlearning. If it is, retrain or unlearn again.",
        "plain-sight",
    ),
    "told-apart": Sentences(_TOLD, _REMOVE),
    "forgotten-too-hard": Sentences(
        _TOLD + " They look less familiar than they should: forgotten too hard.",
        "Do not treat the {who} as forgotten. Retrain without them, or unlearn more gently and audit again.",
    ),
    "shifted": Sentences(
        "Against the retrained references, the scores of the forgotten {who} moved as those of unseen ones "
        "did not. No single attack is beyond chance, so the advantages understate this leak.",
        _REMOVE,
    ),
    "no-shared-class": Sentences(
        "No class has both forget and test rows.", "Add unseen rows of the forget rows' classes."
    ),
    "few-records": Sentences(
        "Too few {who} to tell a leak from chance: the smaller of the two sets counts as {count}.",
        "Audit several requests together, beside as many unseen {who}: it takes {least} in each set to find "
        "a leak, and usually hundreds to rule one out.{with_original}",
    ),
    "like-original": Sentences(
        "The outputs are those of the original model on every row. They do not give the forgotten {who} "
        "away beyond doubt, but nothing shows that anything was unlearned.",
        "Check that the audited file is from the model after unlearning, and --original from the one before.",
    ),
    "same-as-reference": Sentences(
        "The model given as retrained has practically the same outputs, so comparing them shows nothing. "
        "Deterministic retraining does that honestly, but the result then rests on your training "
        "record alone.",
        "If the audited model is itself the retrained one, keep the record of its training rows. To have it "
        "tested, retrain with another seed and with row sampling, and pass that with --reference.",
    ),
    "references-know": Sentences(
        "The models given as retrained know the forgotten {who} better than unseen ones. Either they were "
        "trained on them, or these are simply easier; so they cannot clear the model.",
        "Check that the references were trained without the forget rows. {vouch}",
    ),
    "unfit-references": Sentences(
        "No reference can stand for retraining; the warnings say why.",
        "Retrain as the original was trained, but without the forget rows, and pass that with --reference.",
    ),
    "sets-may-differ": Sentences(
        "The {attack} attack tells forgotten {who} from unseen ones, with an advantage of {size:.2f}. But a "
        "chosen set often differs from the test set anyway, even after honest retraining.",
        _RETRAIN
        + " If you drew the forget and test sets at random, say so with --random-split.{with_original}",
    ),
    "no-references": Sentences(
        "No attack tells forgotten {who} from unseen ones beyond chance, but only a retrained model can "
        "clear this one.",
        _RETRAIN,
    ),
    "no-labels": Sentences(
        "The attacks that need no labels found nothing, but they are too weak to clear a model.",
        "Add the rows' true classes, in the file or with --labels.",
    ),
    "incomplete-probabilities": Sentences(
        "The probabilities did not sum to 1, so part of what the model said is missing.",
        "Save the logits of every class, and test those.",
    ),
    "guessing": Sentences(
        "The model predicts little better than guessing, and a ruined model passes every membership test.",
        _GENTLY,
    ),
    "ruined": Sentences(
        "Outside the forget rows the model's {measure} is {ours}, and {theirs} after retraining. A ruined "
        "model passes every membership test.",
        _GENTLY,
    ),
    "some-exposed": Sentences(
        "The forget set as a whole shows no leak, but {exposed:,} of its {who} {exposed:stands|stand} out "
        "from unseen ones.",
        "List them with --exposure FILE.csv, unlearn them again, and repeat the audit.",
    ),
    "no-power": Sentences(
        "The attacks find nothing in the original model either, so they have no power here.",
        "Check that --original is the model before unlearning. If it is, these outputs cannot show "
        "forgetting: keep the record of how the rows were removed, or audit more {who} at once.",
    ),
    "untested-rows": Sentences(
        "No leak shows, but {untested:,} forget {untested:row is|rows are} of classes without test rows.",
        "Add unseen rows of those classes.",
    ),
    "sets-differ": Sentences(
        "The model differs from retrained ones, but the forget and test sets are not alike, and then "
        "training noise could explain it.",
        "Use as test rows unseen {who} of the same kind as the forgotten ones, such as from the same region. "
        + _INSIDE,
    ),
    "may-be-seeds": Sentences(
        "The model differs from retrained ones on the forgotten {who}, beyond chance. But a chosen set, such "
        "as one region, can differ as much between two honest retrainings.",
        "If you drew the forget and test sets at random, say so with --random-split. If not, add references "
        "that were retrained with other seeds.",
    ),
    "more-records": Sentences(
        "No attack does better than on the references beyond chance, but an excess of up to {at_most:.2f} "
        "cannot be ruled out, which is over the tolerance of {tolerance:g}.",
        "Audit about {rows_needed:,} forgotten {who} and as many unseen ones, taking several requests "
        "together if need be. If your policy allows a larger leak, set --tolerance.",
        "statistics",
    ),
    "within-tolerance": Sentences(
        "Every attack's advantage on the forgotten {who} is within {tolerance:g} of the retrained "
        "references' (at most {at_most:.3f} away, with 95% confidence).",
        "Keep this result with the model. It is evidence, not a certificate, and it rests on the references "
        "having been trained without the forget rows.",
    ),
}
_SAME_RECIPE = (
    "Pass references that were retrained from the same base model in the same way, with other seeds."
)
_FOR_BENCHMARKS = {"sets-may-differ": _RETRAIN, "sets-differ": _SAME_RECIPE, "may-be-seeds": _SAME_RECIPE}


def describe_records(ruling: Ruling, given: Given) -> Sentences:
    words = given.words(ruling)
    basis = " beyond the references'" if given.compared else ", on a split that was declared random"
    with_original = " With --original, a model that did nothing is caught even so." * (not given.original)
    vouch = (
        f"If so, use as test rows unseen ones of the same kind as the forget rows. {_INSIDE}"
        if given.original or given.random_split
        else "If so, pass the outputs before unlearning with --original, which can vouch for them."
    )
    told = fill(SENTENCES, ruling, **words, basis=basis, with_original=with_original, vouch=vouch)
    return told._replace(advice=_FOR_BENCHMARKS.get(ruling.code, told.advice)) if given.benchmark else told
