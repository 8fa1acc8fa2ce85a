"""What each measure of a class means, for experts and for everyone else."""

from statistics import fmean
from typing import NamedTuple

from vestige.report.text import with_interval
from vestige.results.audit import AuditResult, Effect, MeasureName, OtherModel, Theory


class Meaning(NamedTuple):
    definition: str
    form: str = ".2f"
    label: str = ""
    """Follows the figure on a report's first screen. Empty for a measure that is not shown there."""
    scale: str = ""
    leak: str = ""
    """What a leak means in plain words, about "the class" or "these classes"."""


MEASURES: dict[MeasureName, Meaning] = {
    "response": Meaning(
        "Response (how far its logit rises on its own rows; 0 is best, 1 is like a retained class)",
        ".0%",
        "reaction to the class",
        "0% is like a class never learnt, 100% like one kept.",
        "It still reacts to examples of {}, as a model that never saw any would not.",
    ),
    "resemblance": Meaning(
        "Resemblance (the response, plus how closely its logit follows the original's on other rows; 0 is "
        "best, and the original has about 2)",
        "+.2f",
        "resemblance to the original's view of the class",
        "0 is like retraining, 2 like no unlearning.",
        "It still finds the same examples similar to {} as it did before unlearning.",
    ),
    "flatness": Meaning(
        "Flatness (how much flatter the retained logits are on its rows than the original's, as a logarithm; "
        "retraining has 0 or less)",
        "+.2f",
        "on a scale of how blank the model goes on the class",
        "Retraining has 0 or less.",
        "It goes blank on examples of {}, so it still tells them from all others.",
    ),
    "excess-separation": Meaning(
        "Excess separation (how much better the outputs pick out the class than after retraining, in Φ⁻¹ of "
        "AUROC; 0 is best)",
        "+.2f",
        "on a scale of how well the class stands out",
        "0 is like retraining.",
        "Its outputs give away more about {} than a retrained model's do.",
    ),
    "excess-response": Meaning(
        "Excess response (how much more its logit rises on its own rows than after retraining; 0 is best, 1 "
        "is like a retained class)",
        "+.0%",
        "reaction to the class, beyond retraining",
        "0% is like retraining, 100% like a class that was kept.",
        "It still reacts to examples of {} more than a retrained model does.",
    ),
    "excess-direction": Meaning(
        "Excess direction (how much further the class's features lie from the retained classes' than after "
        "retraining, as a logarithm; 0 is best)",
        "+.2f",
        "on a scale of how the class stands out inside the model",
        "0 is like retraining.",
        "Inside, it still keeps {} apart as a retrained model does not.",
    ),
    "forget-accuracy": Meaning("Forget accuracy with no attack (as a fraction; 0 is best)"),
    "predicted-share": Meaning("Share of all rows that are given the class"),
}


def describe_effect(effect: Effect) -> str:
    whose = (
        f"class “{effect.classes[0]}”"
        if len(effect.classes) == 1
        else f"mean of {len(effect.classes)} classes"
    )
    return f"{MEASURES[effect.measure].definition}, {whose}: {with_interval(effect.size)}."


def recovery_at_equal_cost(result: AuditResult) -> tuple[float | None, float | None]:
    """What the default attack recovers for 2 points of retain accuracy: here, and from the references."""
    usable = [other for other in result.references if other.set_aside is None]
    models: list[AuditResult | OtherModel] = [result, *usable]
    found = (model.attacks.get(result.attack) for model in models)
    ours, *theirs = (attack.at_equal_cost if attack else None for attack in found)
    known = [each for each in theirs if each is not None]
    return ours, fmean(known) if known else None


def describe_theory(theory: Theory) -> str:
    meets = "meets" if theory.residual_information >= theory.information_bound else "falls short of"
    return (
        f"the forgotten probability holds {theory.residual_information:.3f} nats about the class, which "
        f"{meets} the {theory.information_bound:.3f} of Theorem 1. A retrained model's holds some too."
    )
