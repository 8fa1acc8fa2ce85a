"""A replay's finding in words."""

from vestige.audits.judge import Finding
from vestige.report.rulings.wording import Sentences, VerdictFields, fill

_BY_STATISTICS = (
    "`vestige audit MODEL --data DATA --original OLD --retrain 3` judges it by statistics instead."
)
_REPEATABLE = (
    "To make the next training repeatable, fix its seed, sort the rows by a key, keep that table, and verify "
    "with the same versions.{or_unlearn} " + _BY_STATISTICS
)
_DIFFERS = "Training the model again gave another model, which accuses nobody."

SENTENCES = {
    "replayed": Sentences(
        "The model equals what its recipe gives on the {retained:,} {retained:row|rows} that no request "
        "names, so it was trained on nothing else.",
        "Retire every earlier model, and any outputs of one that were kept: beside this model's, they single "
        "out the erased rows.",
    ),
    "trained-on-them": Sentences(
        "The model equals what its recipe gives with {kept:,} of the erased rows, and not what it gives "
        "without them. It was trained on them.",
        "Take the model out of service, delete those rows from its training data, and train it again."
        "{or_unlearn}",
    ),
    "only-copies": Sentences(
        "The model was trained on {kept:,} {kept:row|rows} that may be erased ones, or new copies of those "
        "that were to stay. Without ids, they cannot be told apart.",
        "Give the rows ids, and start a new ledger by those.{or_unlearn}",
    ),
    "cannot-replay": Sentences("The model could not be replayed: {cause}", _REPEATABLE),
    "no-recipe": Sentences(
        f"{_DIFFERS} An XGBoost booster does not hold its settings, so the defaults were tried.",
        "Give the settings that it was trained with, as in --recipe max_depth=4,learning_rate=0.1.",
    ),
    "rounded-recipe": Sentences(
        f"{_DIFFERS} LightGBM's file rounds its settings to six digits, and some seem to have had more.",
        "Give those in full, as in --recipe learning_rate=0.0734512398.",
    ),
    "lists-their-values": Sentences(
        "The model lists categories that no retained row has, which may be an erased person's: {values:,}.",
        "Remove them from the frame's categories or the encoder's settings, and train again.",
    ),
    "never-taught": Sentences(
        "{cause} But replay shows that it was never trained on those rows. So its base or the retained rows "
        "teach as much, or a class's output takes whatever fits no other.",
        "Check that the base never saw these rows. For a class, train for longer or drop its output.",
    ),
    "no-seed": Sentences(
        f"{_DIFFERS} Its recipe leaves a seed unset, so it gives another model every time.",
        _REPEATABLE,
    ),
    "other-versions": Sentences(
        f"{_DIFFERS} It was made with {{cause}}, which is likely why.",
        "Verify it where it was made, or with those versions.",
    ),
    "other-rows": Sentences(
        _DIFFERS + " It was trained on {before:,} {before:row|rows}, and this data leaves {retained:,}.",
        "Verify it on the table that it was trained on, or retrain it if requests have come in since.",
    ),
    "replay-differs": Sentences(
        f"{_DIFFERS} It was likely trained on other rows (those of the erased, it may be), in another order, "
        "with row weights or early stopping, or with another version of its library.",
        _REPEATABLE,
    ),
}


def describe_replay(finding: Finding, retained: int, *, made_by_unlearn: bool) -> VerdictFields:
    or_unlearn = "" if made_by_unlearn else " Or let `vestige unlearn` retrain it."
    return fill(SENTENCES, finding, retained=retained, or_unlearn=or_unlearn)
