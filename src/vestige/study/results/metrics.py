"""The one definition of every figure in a study's results."""

from typing import Any

from vestige.classes.attacks.registry import OOD_BASELINES
from vestige.results.study import Metric

_LIKE = "as retrained"
_SVM = "the five-feature SVM"

# topic -> name -> (unit, better, meaning)
_COST = {
    "avg_gap": (
        "fraction",
        "lower",
        "Mean distance from the retrained model of the same seed in accuracy on forget, retain and test "
        "rows and in mia_efficacy. Masking a class scores well, so it is no evidence of forgetting.",
    ),
    "seconds": ("seconds", "lower", "Wall time of the unlearning, its search left out."),
    "relative_time": ("ratio", "lower", "seconds over the retrained model's."),
}
_EFFICACY = ("fraction", _LIKE, "Share of forget rows that an SVM on confidence calls unseen.")
_FIXED: dict[str, dict[str, dict[str, tuple[Any, Any, str]]]] = {
    "classes": {
        "accuracy and excess": {
            "forget_accuracy": ("fraction", _LIKE, "Accuracy on test rows of the forgotten classes."),
            "retain_accuracy": ("fraction", "higher", "Accuracy on test rows of the other classes."),
            "excess": (
                "number",
                "lower",
                "The audit's effect size: how much more the outputs hold about the forgotten classes than "
                "those of retrained models with other seeds.",
            ),
        },
        "membership": {
            "mia_i": ("fraction", _LIKE, f"Share of forgotten training rows that {_SVM} calls unseen."),
            "mia_ii": (
                "fraction",
                _LIKE,
                f"Balanced accuracy of {_SVM} on retained classes; chance is half.",
            ),
            "forget_auroc": (
                "number",
                _LIKE,
                "Its AUROC on training against test rows of forgotten classes.",
            ),
            "retain_auroc": ("number", _LIKE, "Its AUROC on training against test rows of retained classes."),
            "forget_tpr": ("fraction", _LIKE, "Forgotten training rows found at 5% FPR on retained classes."),
            "forget_tpr_within": (
                "fraction",
                _LIKE,
                "The same at 5% FPR on the forgotten classes' test rows.",
            ),
            "retain_tpr": ("fraction", _LIKE, "Retained training rows found at 5% FPR."),
        },
        "gap and time": {
            "train_forget_accuracy": ("fraction", _LIKE, "Accuracy on a sample of forgotten training rows."),
            "train_retain_accuracy": ("fraction", _LIKE, "Accuracy on a sample of retained training rows."),
            "mia_efficacy": _EFFICACY,
            **_COST,
        },
        "weights": {
            "probe_accuracy": ("fraction", _LIKE, "Forget accuracy of a new linear head on frozen features."),
            "probe_excess": ("fraction", "lower", "probe_accuracy minus the retrained model's."),
            "relearning_steps": ("steps", _LIKE, "Steps back to 95% of the original's forget accuracy."),
            "relearning_capped": ("fraction", "neither", "1 where the steps ran out, and so have no figure."),
            "relative_relearning": ("ratio", _LIKE, "relearning_steps over the retrained model's."),
            "distance_to_original": ("number", "neither", "Euclidean distance from the original's weights."),
            "distance_to_other_classes": (
                "number",
                "neither",
                "Mean distance from the method's runs that forgot other classes, from the same original.",
            ),
        },
    },
    "records": {
        "quality": {
            "quality": ("number", "higher", "Unlearning Quality: 1 minus the largest advantage on one pair."),
            "retain_accuracy": ("fraction", "higher", "Accuracy on a sample of the retained training rows."),
            "forget_accuracy": ("fraction", _LIKE, "Accuracy on the forgotten rows."),
            "test_accuracy": ("fraction", "higher", "Accuracy on the pair's held-out rows."),
            "mia_auroc": ("number", _LIKE, "AUROC of confidence on forget against test rows of one model."),
            "mia_efficacy": _EFFICACY,
        },
        "gap and time": {
            **_COST,
            "epsilon_spent": ("number", "neither", "The ε spent in training, before any unlearning step."),
        },
    },
}


def metric_of(name: str, forgets: str) -> Metric:
    for topic, metrics in _FIXED[forgets].items():
        if name in metrics:
            unit, better, meaning = metrics[name]
            return Metric(topic=topic, meaning=meaning, unit=unit, better=better)
    *condition, attack, figure = name.split("/")
    if figure == "advantage":
        meaning = f"Member rate under {attack} when forgotten, minus that when held out."
        return Metric(topic="advantages", meaning=meaning, unit="number", better="as retrained")
    if figure == "at_equal_cost":
        meaning = f"Forget accuracy by {attack}'s ranking, at 2 points of retain accuracy lost."
        return Metric(topic="recovery at equal cost", meaning=meaning, unit="fraction", better="as retrained")
    side = figure.partition("_")[0]
    if condition:
        topic = condition[0].partition("=")[0]
        meaning = f"Change in {side}_accuracy by {attack}, from the test rows left at {condition[0]}."
    else:
        topic = "out-of-distribution baselines" if attack in OOD_BASELINES else "recovery"
        meaning = f"{figure} after the {attack} attack."
    return Metric(
        topic=topic,
        meaning=meaning,
        unit="fraction",
        better="as retrained" if side == "forget" else "neither",
    )
