"""Support-vector attacks: that of "The Illusion of Forgetting" (Appendix E.3), and SalUn's "MIA efficacy"."""

from dataclasses import dataclass

import numpy as np

from vestige.audits.records.attacks.rules import Rule, balanced, best_threshold
from vestige.audits.records.scores import LOG_FLOOR, ClassifierScores, classifier_scores, labels_of, rows_in
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints, Mask, standardised
from vestige.stats.roc import roc

# Fitting is quadratic in the rows, and scoring costs rows × support vectors.
_MOST_FITTED = 400
_MOST_SCORED = 1500


@dataclass(frozen=True)
class SvmScores:
    """One row of the paper's Tables 17 and 18, as fractions. A member is a training row.

    The figures of the forgotten classes are None where the test rows have none of them.

    Attributes:
        mia_i: The share of forget rows that the SVM calls non-members.
        mia_ii: Balanced accuracy on retained rows, at the threshold that is best on the fitted rows.
        forget_tpr, retain_tpr: The share of members above the threshold that gives the asked
            false-positive rate on retained validation rows, as the paper's text has it.
        forget_tpr_within: The same with the threshold set on the forgotten classes' own test rows. Only
            this reading gives the tables' 5% for a retrained model. None with too few such rows.
    """

    mia_i: float
    mia_ii: float
    forget_auroc: float | None
    retain_auroc: float
    forget_tpr: float
    retain_tpr: float
    forget_tpr_within: float | None


def five_features(rows: ClassifierScores) -> Floats:
    """Correctness, confidence, entropy, loss, and the gap between the two largest probabilities."""
    loss = -np.maximum(rows.log_confidence, LOG_FLOOR)
    return np.column_stack(
        [rows.correct, np.exp(rows.log_confidence), -rows.named["entropy"], loss, rows.gap]
    )


def svm_attack(rows: ClassifierScores, member: Mask) -> Rule[ClassifierScores]:
    """An RBF SVM on the five features, standardised, from a balanced sample."""
    from sklearn.svm import SVC

    chosen = balanced(member, _MOST_FITTED)
    features = five_features(rows.take(chosen))
    svm = SVC(C=3, gamma="auto").fit(standardised(features), member[chosen])
    return lambda other: np.round(svm.decision_function(standardised(five_features(other), features)), 9)


def svm_scores(outputs: Outputs, forgotten: Ints, *, fpr: float = 0.05, seed: int = 0) -> SvmScores:
    """Attack a model that forgot the classes `forgotten` (indices into `label_names`).

    Training rows are marked retain or forget, and the others test. The retained rows are cut into three
    balanced parts: one to fit the SVM, one to set the threshold for `fpr`, and one to score.
    """
    generator = np.random.default_rng(seed)
    gone, test = np.isin(labels_of(outputs), forgotten), rows_in(outputs, "test")
    members = generator.permutation(np.flatnonzero(rows_in(outputs, "retain") & ~gone))
    others = generator.permutation(np.flatnonzero(test & ~gone))
    count, least = min(len(members), len(others), _MOST_SCORED), int(np.ceil(1 / fpr - 1e-9))
    if count < 3 * least:
        raise InputError(
            f"{outputs.source.name}: a false-positive rate of {fpr:g} needs {3 * least} retain rows and as "
            f"many test rows of retained classes, but there are {len(members)} and {len(others)}."
        )
    fitted, validation, scored = (
        classifier_scores(outputs.take(np.r_[members[part], others[part]]))
        for part in np.arange(count - count % 3).reshape(3, -1)
    )
    member = np.arange(len(fitted)) < count // 3
    rule = _bounded(svm_attack(fitted, member), fitted.log_confidence[member].min())
    best = best_threshold(rule(fitted), member)
    strict = np.sort(rule(validation.take(~member)))[::-1][int(fpr * (count // 3) + 1e-9)]
    retained = rule(scored)

    forget = rule(_sample(outputs, _marked(outputs, "forget"), generator))
    curve = None
    if (test & gone).any():
        unseen = rule(_sample(outputs, test & gone, generator))
        curve = roc(np.r_[forget, unseen], np.arange(len(forget) + len(unseen)) < len(forget))
    return SvmScores(
        mia_i=float(np.mean(forget < 0)),
        mia_ii=float(np.mean((retained >= best) == member)),
        forget_auroc=None if curve is None else curve.auroc,
        retain_auroc=roc(retained, member).auroc,
        forget_tpr=float(np.mean(forget > strict)),
        retain_tpr=float(np.mean(retained[member] > strict)),
        forget_tpr_within=None if curve is None or curve.negatives < least else curve.tpr_at(fpr),
    )


def _bounded(rule: Rule[ClassifierScores], least: float) -> Rule[ClassifierScores]:
    """A row that is less likely than every fitted member is no member.

    Far from its support vectors, an RBF SVM answers with its intercept, whose sign is an accident. Left
    to that, it calls the whole forgotten class members in about one retrained model of twelve.
    """

    def bounded(rows: ClassifierScores) -> Floats:
        decisions = rule(rows)
        return np.where(rows.log_confidence < least, -np.abs(decisions), decisions)

    return bounded


def mia_efficacy(outputs: Outputs, *, seed: int = 0) -> float:
    """The share of forget rows that an SVM on confidence, fitted on retain and test rows, calls unseen.

    The goal is the retrained model's value, not 1.
    """
    from sklearn.svm import SVC

    retain, test = _marked(outputs, "retain"), _marked(outputs, "test")
    rows = np.flatnonzero(retain | test)
    rows = rows[balanced(retain[rows], _MOST_FITTED, seed)]
    forget = _sample(outputs, _marked(outputs, "forget"), np.random.default_rng(seed))
    confidence = np.exp(classifier_scores(outputs.take(rows)).log_confidence)
    svm = SVC(C=3, gamma="auto").fit(confidence[:, None], retain[rows])
    return float(np.mean(~svm.predict(np.exp(forget.log_confidence)[:, None])))


def _marked(outputs: Outputs, role: str) -> Mask:
    rows = rows_in(outputs, role)
    if not rows.any():
        raise InputError(f"{outputs.source.name}: the SVM attack needs rows whose split is {role!r}.")
    return rows


def _sample(outputs: Outputs, rows: Mask, generator: np.random.Generator) -> ClassifierScores:
    return classifier_scores(outputs.take(generator.permutation(np.flatnonzero(rows))[:_MOST_SCORED]))
