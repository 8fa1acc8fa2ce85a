"""The one definition of every figure in a study's results."""

from typing import NamedTuple

from vestige.audits.classes.attacks.registry import DEFAULT_ATTACK, OOD_BASELINES
from vestige.results.study import Better, Metric, Unit, metric_name
from vestige.study.spec.schema import StudyFile

ACCURACIES = ("forget_accuracy", "retain_accuracy", "test_accuracy")
_LIKE: Better = "as retrained"
_SVM = "the five-feature SVM"

Definitions = dict[str, tuple[str, Unit, Better, str]]  # name -> (title, unit, better, meaning)

# fmt: off
_COST: Definitions = {
    "avg_gap": ("Avg. gap", "fraction", "lower",
        "Mean distance from the retrained model of the same seed in accuracy on forget, retain and test "
        "rows and in mia_efficacy. Masking a class scores well, so it is no evidence of forgetting."),
    "mia_efficacy": ("MIA efficacy", "fraction", _LIKE,
        "Share of forget rows that an SVM on confidence calls unseen."),
    "seconds": ("Time (s)", "seconds", "lower", "Wall time of the unlearning, its search left out."),
    "relative_time": ("Relative time", "ratio", "lower", "seconds over the retrained model's."),
}
_CLASSES: dict[str, Definitions] = {
    "accuracy and excess": {
        "forget_accuracy": ("Forget acc.", "fraction", _LIKE,
            "Accuracy on test rows of the forgotten classes."),
        "retain_accuracy": ("Retain acc.", "fraction", "higher",
            "Accuracy on test rows of the other classes."),
        "test_accuracy": ("Test acc.", "fraction", _LIKE,
            "Accuracy on all test rows, those of the forgotten classes included."),
        "excess": ("Excess", "number", _LIKE,
            "The audit's effect size: how much more the outputs hold about the forgotten classes than "
            "those of retrained models with other seeds."),
        "distance": ("Distance", "number", "lower", "The size of excess, whichever its sign."),
        "resemblance": ("Resemblance", "number", _LIKE,
            "The audit's measure of how far the same retained rows look like the class as to the original."),
        "feature_excess": ("Feature excess", "number", _LIKE,
            "How much more the features keep a direction for the class than retrained models' do."),
    },
    "membership": {
        "mia_i": ("MIA I", "fraction", _LIKE, f"Share of forgotten training rows that {_SVM} calls unseen."),
        "mia_ii": ("MIA II", "fraction", _LIKE,
            f"Balanced accuracy of {_SVM} on retained classes; chance is half."),
        "forget_auroc": ("Forget AUROC", "number", _LIKE,
            "Its AUROC on training against test rows of forgotten classes."),
        "retain_auroc": ("Retain AUROC", "number", _LIKE,
            "Its AUROC on training against test rows of retained classes."),
        "forget_tpr": ("Forget TPR", "fraction", _LIKE,
            "Forgotten training rows found at 5% FPR on retained classes."),
        "forget_tpr_within": ("Forget TPR, within class", "fraction", _LIKE,
            "The same at 5% FPR on the forgotten classes' test rows."),
        "retain_tpr": ("Retain TPR", "fraction", _LIKE, "Retained training rows found at 5% FPR."),
    },
    "gap and time": {
        "train_forget_accuracy": ("Train forget acc.", "fraction", _LIKE,
            "Accuracy on a sample of forgotten training rows."),
        "train_retain_accuracy": ("Train retain acc.", "fraction", _LIKE,
            "Accuracy on a sample of retained training rows."),
        **_COST,
    },
    "weights": {
        "probe_accuracy": ("Probe acc.", "fraction", _LIKE,
            "Forget accuracy of a new linear head on frozen features."),
        "probe_excess": ("Probe excess", "fraction", "lower", "probe_accuracy minus the retrained model's."),
        "relearning_steps": ("Relearning steps", "steps", _LIKE,
            "Steps back to 95% of the original's forget accuracy."),
        "relearning_capped": ("Never relearned", "fraction", "neither",
            "1 where the steps ran out, and so have no figure."),
        "relative_relearning": ("Relative relearning", "ratio", _LIKE,
            "relearning_steps over the retrained model's."),
        "distance_to_original": ("Weights moved", "number", "neither",
            "Euclidean distance from the original's weights."),
        "distance_to_other_classes": ("Weights apart", "number", "neither",
            "Mean distance from the method's runs that forgot other classes, from the same original."),
    },
}
_RECORDS: dict[str, Definitions] = {
    "quality": {
        "quality": ("Quality", "number", "higher",
            "Unlearning Quality: 1 minus the largest advantage on one pair."),
        "retain_accuracy": ("Retain acc.", "fraction", "higher",
            "Accuracy on a sample of the retained training rows."),
        "forget_accuracy": ("Forget acc.", "fraction", _LIKE, "Accuracy on the forgotten rows."),
        "test_accuracy": ("Test acc.", "fraction", "higher", "Accuracy on the pair's held-out rows."),
        "mia_auroc": ("MIA AUROC", "number", _LIKE,
            "AUROC of confidence on forget against test rows of one model."),
    },
    "losses": {
        "retain_loss": ("Retain loss", "number", "lower", "A language model's loss on retained rows."),
        "forget_loss": ("Forget loss", "number", _LIKE, "The same on the forgotten rows."),
        "test_loss": ("Test loss", "number", "lower", "The same on the pair's held-out rows."),
    },
    "gap and time": {
        **_COST,
        "epsilon_spent": ("ε spent", "number", "neither",
            "The ε spent in training, before any unlearning step."),
    },
}
_ROWS: dict[str, Definitions] = {
    "accuracy and excess": {
        "forget_accuracy": ("Forget acc.", "fraction", _LIKE, "Accuracy on the request's training rows."),
        "alike_accuracy": ("Unseen alike acc.", "fraction", _LIKE,
            "Accuracy on test rows of the forgotten groups."),
        "attack_success": ("Attack success", "fraction", _LIKE,
            "Share of triggered test rows, or without a trigger of the poisoned rows, that get the target."),
        "retain_accuracy": ("Retain acc.", "fraction", "higher",
            "Accuracy on a sample of the retained training rows."),
        "test_accuracy": ("Test acc.", "fraction", "higher",
            "Accuracy on the test rows, without those of forgotten groups."),
        "excess": ("Excess", "number", _LIKE,
            "How much more familiar the request's rows, or unseen ones like them, are than to retrained "
            "models with other seeds."),
        "earlier_excess": ("Earlier excess", "number", _LIKE, "The largest excess on an earlier request."),
        "distance": ("Distance", "number", "lower",
            "The largest excess on this or an earlier request, whichever its sign."),
    },
    "gap and time": _COST,
}
# fmt: on


class FigureSet(NamedTuple):
    """The figures of one kind of study, by topic, and which of them its results put first."""

    definitions: dict[str, Definitions]
    headline: str
    columns: tuple[str, ...]  # of paper.tex, between the accuracies and the time
    gap: tuple[str, ...] = (*ACCURACIES, "mia_efficacy")  # what avg_gap is the mean over


FIGURE_SETS = {
    "classes": FigureSet(
        _CLASSES,
        "distance",
        (metric_name("forget_accuracy", DEFAULT_ATTACK), "distance"),
        ("train_forget_accuracy", "train_retain_accuracy", "retain_accuracy", "mia_efficacy"),
    ),
    "records": FigureSet(_RECORDS, "quality", ("mia_auroc", "quality")),
    "rows": FigureSet(_ROWS, "distance", ("alike_accuracy", "attack_success", "distance")),
}
_AFTER_ATTACK = {
    "forget_accuracy": ("Recovered", "forget_accuracy"),
    "retain_accuracy": ("Retain acc.", "retain_accuracy"),
    "precision": ("Precision", "Of the rows given a forgotten class, the share that truly have it,"),
}


def fixed_metrics(forgets: str) -> dict[str, Metric]:
    """The figures whose names do not depend on an attack."""
    return {
        name: Metric(topic=topic, title=title, meaning=meaning, unit=unit, better=better)
        for topic, definitions in FIGURE_SETS[forgets].definitions.items()
        for name, (title, unit, better, meaning) in definitions.items()
    }


def own_metrics(file: StudyFile) -> dict[str, Metric]:
    return {
        name: Metric(topic="own metrics", title=name, meaning="Your own.", unit=own.unit, better=own.better)
        for name, own in file.metrics.items()
    }


def metric_of(name: str, forgets: str) -> Metric:
    if "/" not in name:
        return fixed_metrics(forgets)[name]
    *condition, attack, figure = name.split("/")
    side = figure.partition("_")[0]
    unit: Unit = "number" if figure == "advantage" else "fraction"
    better: Better = "neither" if side in ("retain", "precision") else _LIKE
    if figure == "advantage":
        topic, title = "advantages", "Advantage"
        meaning = f"Member rate under {attack} when forgotten, minus that when held out."
    elif figure == "at_equal_cost":
        topic, title = "recovery at equal cost", "Recovered at equal cost"
        meaning = f"Forget accuracy by {attack}'s ranking, at 2 points of retain accuracy lost."
    elif condition:
        topic, title = condition[0].partition("=")[0], f"{side.capitalize()} gain at {condition[0]}"
        meaning = f"Change in {side}_accuracy by {attack}, from the test rows left at {condition[0]}."
    else:
        topic = "out-of-distribution baselines" if attack in OOD_BASELINES else "recovery"
        title, meaning = _AFTER_ATTACK[figure]
        meaning = f"{meaning} after the {attack} attack."
    return Metric(topic=topic, title=f"{title}, {attack}", meaning=meaning, unit=unit, better=better)
