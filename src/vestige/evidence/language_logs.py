"""open-unlearning's logs of TOFU and MUSE, as one row of scores for each text; and logs that will not do."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from vestige.errors import InputError
from vestige.tables.messages import some
from vestige.tables.names import Array

_ATTACK = "mia_"
_NAMES = {"min_k": "min-k", "min_k_plus_plus": "min-k++"}
_SPLITS = {"forget": "forget", "holdout": "test"}
_UTILITIES = ("model_utility", "retain_knowmem_ROUGE")  # TOFU's, and MUSE's
_GENERATIONS = ("forget_Q_A_ROUGE", "forget_knowmem_ROUGE")
_SUMMARISED = ("privleak", "forget_quality", *_UTILITIES)
_OLD_TOFU = "a log of the original TOFU code, which scores no held-out texts to compare with"
_OTHER_LOGS = {  # by the keys of the file's first record
    ("doc_id", "resps"): "a samples file of lm-evaluation-harness, which marks no text as forgotten",
    ("results", "versions"): "a results file of lm-evaluation-harness, which holds only averages",
    ("eval", "plan", "status"): "a log of Inspect, which marks no text as forgotten",
    ("log_history", "global_step"): "the state of a Hugging Face Trainer, which holds only averages",
    ("eval_log.json",): _OLD_TOFU,
    ("eval_log_forget.json",): _OLD_TOFU,
    ("avg_gt_loss", "num_token_gt"): _OLD_TOFU,
}


@dataclass(frozen=True)
class Logged:
    """What a benchmark's log says of the model as a whole.

    Attributes:
        utility: The benchmark's figure, from 0 to 1, for what the model should still know.
        truth_ratios: TOFU's, one for each forgotten question.
        answers: A digest of the forget set's answers, by which logs of different sets are told apart.
    """

    utility: float | None = None
    truth_ratios: tuple[float, ...] = ()
    answers: str | None = None

    def forget_quality(self, retrained: "Logged") -> float | None:
        """The p-value of the Kolmogorov-Smirnov test between both models' truth ratios."""
        if not (self.truth_ratios and retrained.truth_ratios):
            return None
        from scipy.stats import ks_2samp

        return float(ks_2samp(self.truth_ratios, retrained.truth_ratios).pvalue)


def check_same_texts(one: Logged | None, other: Logged | None) -> None:
    """A log numbers its rows and has no ids, so another forget set of the same size would seem to match."""
    if one and other and one.answers and other.answers and one.answers != other.answers:
        raise InputError("was logged on another forget set. Compare logs of the same benchmark and split.")


def refuse_other_logs(content: object) -> None:
    record = content[0] if isinstance(content, list) and content else content
    for keys, what in _OTHER_LOGS.items():
        if isinstance(record, Mapping) and all(key in record for key in keys):
            raise InputError(
                f"is {what}, so it cannot be audited. Score the model with `vestige predict`, or give "
                "open-unlearning's TOFU_EVAL.json or MUSE_EVAL.json."
            )


def is_log(entries: Mapping[str, object]) -> bool:
    """Whether these are open-unlearning's metrics, or its summary of them."""
    values = entries.values()
    if any(isinstance(value, Mapping) and {"agg_value", "value_by_index"} & value.keys() for value in values):
        return True
    return any(name in entries for name in _SUMMARISED) and all(np.isscalar(value) for value in values)


def read_log(log: Mapping[str, object]) -> tuple[dict[str, Array], Logged]:
    """The columns of a table of losses, in which the holdout's rows are the test rows.

    A log may lack the plain loss. Its first score then stands in, and stays among the scores too.
    """
    attacks = {
        key: {part: _field(metric.get(part), "score") for part in _SPLITS}
        for key, metric in log.items()
        if key.startswith(_ATTACK) and isinstance(metric, Mapping) and _SPLITS.keys() <= metric.keys()
    }
    if not attacks:
        raise InputError(
            "is a log of open-unlearning without the rows of a membership attack. Give TOFU_EVAL.json or "
            "MUSE_EVAL.json, not the summary, from a run whose metrics include mia_min_k or mia_loss."
        )
    first = next(iter(attacks.values()))
    rows = [(part, index) for part in _SPLITS for index in sorted(first[part], key=lambda i: (len(i), i))]
    scores = {}
    for key, found in attacks.items():
        name = key.removeprefix(_ATTACK)
        scores[_NAMES.get(name, name)] = _column(key, found, rows)
    columns = {
        # Indices restart in each set, and the size tells forget05's fifth row from forget10's.
        "ids": np.array([f"{part}-{index}-of-{len(first[part])}" for part, index in rows]),
        "split": np.array([_SPLITS[part] for part, _ in rows]),
        "loss": scores.pop("loss") if "loss" in scores else next(iter(scores.values())),
    }
    return columns | {f"score_{name}": values for name, values in scores.items()}, _logged(log)


def _field(metric: object, name: str) -> dict[str, object]:
    """One field of each of a metric's rows, by index."""
    rows = metric.get("value_by_index") if isinstance(metric, Mapping) else None
    if not isinstance(rows, Mapping):
        return {}
    return {str(index): row.get(name) if isinstance(row, Mapping) else None for index, row in rows.items()}


def _is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def _column(key: str, found: dict[str, dict[str, object]], rows: list[tuple[str, str]]) -> Array:
    for part, scores in found.items():
        if not scores or scores.keys() != {index for own, index in rows if own == part}:
            raise InputError(f"{some([key])} has no {part} rows, or not those of the other attacks.")
        for index, value in scores.items():
            if not _is_finite(value):
                raise InputError(f"{some([key])}, {part} row {some([index])}: the score is no finite number.")
    return np.array([found[part][index] for part, index in rows], np.float64)


def _logged(log: Mapping[str, object]) -> Logged:
    utilities = (each.get("agg_value") for each in map(log.get, _UTILITIES) if isinstance(each, Mapping))
    ratios = tuple(_field(log.get("forget_truth_ratio"), "score").values())
    answers = [str(text) for name in _GENERATIONS for text in _field(log.get(name), "ground_truth").values()]
    # Letters alone, since tokenizers differ in the spaces that they give back.
    letters = "\n".join(sorted("".join(filter(str.isalnum, answer)) for answer in answers))
    return Logged(
        next(filter(_is_finite, utilities), None),
        tuple(filter(_is_finite, ratios)) if all(map(_is_finite, ratios)) else (),
        hashlib.sha256(letters.encode()).hexdigest() if answers else None,
    )
