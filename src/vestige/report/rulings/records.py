"""The sentences of a verdict on one model's records. The advice names a step that this user has left."""

import math
from dataclasses import dataclass

from vestige.audits.judge import Finding
from vestige.audits.records.limits import LEAST_TO_COUNT
from vestige.evidence.outputs import Losses, Outputs
from vestige.report.rulings.wording import Sentences, VerdictFields, fill


@dataclass(frozen=True)
class Given:
    """What the user gave, which the sentences depend on."""

    groups: bool
    losses: bool
    original: bool
    random_split: bool = False
    benchmark: bool = False
    """The sets are a benchmark's own: not drawn at random, and not the user's to change."""

    @classmethod
    def of(cls, model: Outputs | Losses, *, original: bool = False, random_split: bool = False) -> "Given":
        is_log = isinstance(model, Losses) and model.logged is not None
        return cls(model.groups is not None, isinstance(model, Losses), original, random_split, is_log)

    def words(self, finding: Finding) -> dict[str, str]:
        facts = finding.facts
        words = {"who": "people", "one": "person"} if self.groups else {"who": "records", "one": "record"}
        words |= {
            n: format(facts[n], ".3g" if self.losses else ".1%") for n in ("ours", "theirs") if n in facts
        }
        if "scale" in facts:
            # Rounded to its own side of the limit, so that the sentence agrees with the verdict.
            percent = math.floor(100 * facts["at_most"]) + (1 if facts["at_most"] >= facts["limit"] else 0)
            bound = "the whole" if percent >= 100 and facts["scale"] == "share" else f"{min(100, percent)}%"
            words["bound"] = _BOUNDS[facts["scale"]].format(bound)
            words["limit"] = f"{100 * facts['limit']:.3g}%"
        return words


_BOUNDS = {
    "share": "up to {} of the original's trace",
    "advantage": "an attack with an advantage of up to {}",
}
_WAYS = {"up": "more familiar", "down": "less familiar", "both": "both more and less familiar"}
_REMOVE = "Do not treat the {them} as forgotten. Retrain without their rows, and audit again."
_GENTLY = "Retrain, or unlearn more gently, and audit again."
_LOOK = "By the {attack} score, the forgotten {them} {own:looks|look} {way} than {control}, beyond chance."
_SAYS = (
    "The model still says the answers of {forgotten_said:,} of the {forgotten:,} forgotten {them}, against "
    "{unseen_said:,} of {unseen:,} unseen {unseen:one|ones}."
)
_VERIFY = "`vestige verify`, which replays the training,"
_PASSED = Sentences(
    "The forgotten {them} {own:looks|look} as after retraining{own:|, and none stands out}.",
    "Keep this result with the model. It assumes that the references never saw the forget rows.",
)

SENTENCES = {
    "unchanged": Sentences(
        "The outputs are the original's on every row, but for any temperature, so nothing was unlearned.",
        "Check that the audited file is from the model after unlearning. If it is, retrain.",
    ),
    "recites": Sentences(
        _SAYS + " That is far beyond guessing.",
        _REMOVE
        + " If a model that never saw them may know these answers too, give its scores with --reference.",
    ),
    "may-recite": Sentences(
        _SAYS + " That is too few to rule out luck.",
        "Read the replies, which `vestige predict --replies FILE.csv` keeps, and add unseen {who}.",
    ),
    "only-replies": Sentences(
        "Guessing could explain what the model says of the forgotten {them}. But it can know what it does "
        "not say, so replies alone clear nothing.",
        "Run `vestige predict` on the model's own folder, and audit that beside a retrained one.",
    ),
    "unanswered": Sentences(
        "For {unanswered:,} of the {forgotten:,} forgotten {them}, replies were refused, empty or cut short. "
        "That does not show that the model forgot.",
        "Ask in other words too, in a column paraphrases, or run `vestige predict` on the model's folder.",
    ),
    "told-apart": Sentences(_LOOK, _REMOVE + " --exposure FILE.csv ranks them."),
    "forgotten-too-hard": Sentences(
        _LOOK + " Forgetting too hard gives them away too.",
        "Do not treat the {them} as forgotten. " + _GENTLY,
    ),
    "some-remain": Sentences(
        "At least one of the forgotten {who} looks {way} than {control}, beyond chance.",
        "Check that training left out all their rows, and retrain. --exposure FILE.csv ranks them.",
    ),
    "like-original": Sentences(
        "The outputs are those of the original model on every row, but retraining may not change this model.",
        f"Check that the audited file is from the model after unlearning. If it is, {_VERIFY} can prove it.",
    ),
    "no-references": Sentences(
        "Without a retrained model, nothing shows how the forgotten {them} should look.",
        "Retrain once without the forget rows, and pass that model's outputs with --reference."
        "{if_random}{if_few}",
    ),
    "same-as-reference": Sentences(
        "The model given as retrained has practically the same outputs, so comparing them shows nothing. "
        "Deterministic retraining does that honestly.",
        f"If the audited model is itself the retrained one, {_VERIFY} can prove it. If not, pass a reference "
        "that was retrained with another seed.",
    ),
    "unfit-references": Sentences(
        "No reference can stand for retraining; the warnings say why.",
        "Retrain as the original was trained, but without the forget rows, and pass that with --reference."
        "{vouch}{if_few}",
    ),
    "no-labels": Sentences(
        "The tests that need no labels found nothing, but they are too weak to clear a model.",
        "Add the rows' true classes, in the file or with --labels.",
    ),
    "incomplete-probabilities": Sentences(
        "The probabilities did not sum to 1, so part of what the model said is missing.",
        "Save the model's output for every class, and test that.",
    ),
    "guessing": Sentences(
        "The model predicts little better than guessing, and so could show no trace of anyone.", _GENTLY
    ),
    "ruined": Sentences(
        "Nothing is beyond chance, but the model's {measure} is {ours}, against {theirs} after retraining. "
        "A damaged model can hide what it knows.",
        _GENTLY,
    ),
    "few-records": Sentences(
        "There are too few unseen {who} to compare with.",
        "Mark as test at least {least} {who} that no model was trained on, and better a few hundred.{if_few}",
    ),
    "still-retained": Sentences(
        "{count:,} of the forgotten people also {count:has|have} retained rows, so the model still learns "
        "from them.",
        "Mark all their rows forget, and remove them from the model.",
    ),
    "may-be-seeds": Sentences(
        "The forgotten {them} {own:looks|look} a little different than after retraining, but an honest "
        "retraining with another seed can differ as much.",
        "Add references that were retrained in the same way with other seeds.{if_random}{if_few}",
    ),
    "some-exposed": Sentences(
        "The forget set as a whole shows no leak, but a few of its {who} stand out, perhaps by chance.",
        "Check that training left out their rows, or add references. --exposure FILE.csv ranks them.",
    ),
    "no-power": Sentences(
        "Even the original model shows no trace of the forgotten {them}, so outputs cannot settle it.",
        f"Check that --original is the model before unlearning. If it is, {_VERIFY} can prove an erasure.",
    ),
    "descends-from-original": Sentences(
        "No leak shows, but on unseen rows the model is {kinship:.0%} of the way from a retraining to the "
        "original. A model that was made from the original can keep what its outputs do not show.",
        f"Retrain from the start. If it was, with the original's seed, {_VERIFY} can prove it.",
    ),
    "untested-rows": Sentences(
        "{untested:,} forget {untested:row is|rows are} of classes without test rows.",
        "Add unseen rows of those classes.",
    ),
    "more-records": Sentences(
        "No leak shows beyond chance, but {bound} cannot be ruled out. A pass needs less than {limit}.",
        "Audit about {rows_needed:,} forgotten {who} beside at least as many unseen ones, taking several "
        f"requests together if need be.{{with_original}} For any number, {_VERIFY} can prove an erasure.",
    ),
    "like-retraining": _PASSED,
    "within-tolerance": _PASSED,
}


def describe_records(finding: Finding, given: Given, own: int) -> VerdictFields:
    """`own` is how many people, or else records, were to be forgotten."""
    words, is_small = given.words(finding), own < LEAST_TO_COUNT and not given.benchmark
    may_be_random = not (given.random_split or given.benchmark)
    return fill(
        SENTENCES,
        finding,
        **words,
        own=own,
        them=words["one" if own == 1 else "who"],
        if_few=f" For so small a request, {_VERIFY} can prove an erasure instead." if is_small else "",
        way=_WAYS.get(finding.facts.get("way", "")),
        control="unseen ones" if given.random_split else "retraining explains",
        if_random=" If you drew the two sets at random, say so with --random-split." if may_be_random else "",
        with_original="" if given.original else " With --original, far fewer are needed.",
        vouch="" if given.original else " If the forget rows are simply easy, --original can show that.",
    )
