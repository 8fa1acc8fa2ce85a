"""A replay's finding in words."""

from collections.abc import Mapping

_REPEATABLE = (
    "To make the next training repeatable, fix its seed, sort the rows by a key, keep that table, and verify "
    "with the same versions. Or let `vestige unlearn` retrain it. `vestige audit MODEL --data DATA "
    "--original OLD --retrain 3` judges this model by statistics instead."
)
_DIFFERS = "Training the model again gave another model, which accuses nobody."

_SENTENCES = {
    "replayed": (
        "The model equals what its recipe gives on the {retained:,} rows that no request names, so it was "
        "trained on nothing else.",
        "Retire every earlier model, and any outputs of one that were kept: beside this model's, they single "
        "out the erased rows.",
    ),
    "trained-on-them": (
        "The model equals what its recipe gives with {kept:,} of the erased rows, and not what it gives "
        "without them. It was trained on them.",
        "Take the model out of service, delete those rows from its training data, and train it again. "
        "`vestige unlearn` does that for you.",
    ),
    "cannot-replay": ("The model could not be replayed: {cause}", _REPEATABLE),
    "no-recipe": (
        f"{_DIFFERS} An XGBoost booster does not hold its settings, so the defaults were tried.",
        "Give the settings that it was trained with, as in --recipe max_depth=4,learning_rate=0.1.",
    ),
    "rounded-recipe": (
        f"{_DIFFERS} LightGBM's file rounds its settings to six digits, and some seem to have had more.",
        "Give those in full, as in --recipe learning_rate=0.0734512398.",
    ),
    "lists-their-values": (
        "The model learnt nothing from the erased rows, but it lists categories that no other row has, "
        "which may be theirs: {values:,}.",
        "Remove a frame's unused categories before training, as `vestige unlearn` does.",
    ),
    "no-seed": (
        f"{_DIFFERS} Its recipe leaves a seed unset, so it gives another model every time.",
        _REPEATABLE,
    ),
    "other-versions": (
        f"{_DIFFERS} It was made with {{cause}}, which is likely why.",
        "Verify it where it was made, or with those versions.",
    ),
    "other-rows": (
        f"{_DIFFERS} It was trained on {{before:,}} rows, and this data leaves {{retained:,}}.",
        "Verify it on the table that it was trained on. If requests have come in since, run `vestige "
        "unlearn`.",
    ),
    "replay-differs": (
        f"{_DIFFERS} It was likely trained on other rows (those of the erased, it may be), in another order, "
        "with row weights or early stopping, or with another version of its library.",
        _REPEATABLE,
    ),
}


def replay_sentences(code: str, facts: Mapping[str, object]) -> tuple[str, str]:
    """The reason and the advice."""
    reason, advice = _SENTENCES[code]
    return reason.format_map(facts), advice
