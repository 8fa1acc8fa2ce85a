"""What people call their columns."""

import functools
import itertools
import re
from collections.abc import Callable

from vestige.evidence.precision import Values
from vestige.readers.options import Role


@functools.lru_cache(1 << 17)
def plainly(name: str) -> str:
    """Lower-case words: trueLabel, true_label and TRUE-LABEL are all "true label"."""
    return re.sub(r"[\s_.-]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()


def _named(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lambda name: bool(compiled.fullmatch(plainly(name)))


_THING = r"(sample|example|image|img|row|record|item|instance|doc|document|file)"
_CLASS = r"(labels?|class(es)?|category|targets?|y|digit)"
_FORM = r"( ?(ids?|idx|index|indices|names?|text|str))?"
_TRUE = r"(true|actual|gold|gt|ground ?truth|real|expected|correct|given|original|test)"

# For each role, from the surest names to the least sure.
_ROLES: dict[Role, list[str]] = {
    "id": [
        rf"ids?|uu?id|{_THING} ?ids?",
        rf"file ?(names?|paths?)?|paths?|{_THING}( ?(name|path|file|index|idx|no|number))?|url|key",
        rf"(?!{_CLASS} |{_TRUE} |pred).* (id|uuid)|index|indices|idx|name|no|nr|#",
        r"|unnamed:? \d+|index level 0",
    ],
    "label": [
        rf"{_TRUE} ?{_CLASS}{_FORM}|{_CLASS} ?{_TRUE}|ground ?truth|truth|gt|gold|actual",
        rf"(labels?|targets?){_FORM}|(labels? )?one ?hot( labels?)?",
        rf"(class|category){_FORM}|y|true|expected",
        rf"(obs|observed|observation|reference|outcome)( {_CLASS})?",  # R's, which may be other things too
    ],
    "split": [r"splits?", r"subset|partition|role|set"],
    "group": [r"groups"],
}
_RANKS = {role: [re.compile(pattern) for pattern in patterns] for role, patterns in _ROLES.items()}

WEAKEST_LABEL = len(_ROLES["label"]) - 1

is_predicted_class = _named(
    rf"(y ?)?(preds?|predict(ed|ions?)?|hat|argmax|top ?1?|best|guess)( ?{_CLASS})?{_FORM}"
    rf"|{_CLASS} pred\w*"
)
_LOSS = (
    r"((avg|mean|(per )?(row|sample|example|record)|train|test|val|eval|ce|log) )?"
    r"(loss|losses|nll|mse|mae|(squared|absolute|abs) error)"
)
is_loss = _named(_LOSS)
# A figure about a row. A class can have such a name too.
is_summary = _named(
    r"((max|top ?[0-9]*|rank ?[0-9]+|true|pred|predicted|prediction|label|target|best) ?(class )?)"
    r"(p|prob\w*|score|logit|conf\w*)|(p|prob\w*|score|logit) (max|sum|total|pred|predicted|top ?1?)"
    r"|conf|confidence|entropy|margin|loss|nll|uncertainty|(sample )?weight|(is )?correct|sum|total"
    r"|(\w+ )?(time|timestamp|latency|duration|elapsed)( \w+)?|(\w+ )?(ms|seconds)"
    rf"|epoch|step|seed|fold|batch|date|run|version|{_LOSS}"
)
is_person = _named(
    r"(.* )?(customer|cust|client|user|patient|subject|account|person|member|participant|author|speaker|owner"
    r"|household|tenant|employee|student|group)s? ?(ids?|uu?id|no|number|key|name|hash)?|e ?mail"
)
# It says which model gave a row.
is_run = _named(
    r".*\b(epoch|step|iter|iteration|round|checkpoint|ckpt|model|network|config|run|seed|repeat|trial|version"
    r"|stage|phase|method|variant|experiment)\b.*"
)
is_class_list = _named(r"class ?names|classes|id2label|class labels|(target|label) names|categories")
is_not_outputs = _named(
    r"(.* )?(embeddings?|embeds?|features?|hidden.*|weights?|inputs?.*|x|images?|bbox|mask)"
)

# From the most exact kind to the least, which is the order of preference where a file has several.
_KINDS: list[tuple[Values | None, str]] = [
    ("logits", r"logits?"),
    ("log-probabilities", r"log[ _-]?(?:p|probs?|probas?|probabilit(?:y|ies)|softmax)"),
    ("probabilities", r"probs?|probas?|probabilit(?:y|ies)|softmax|posteriors?|pyx"),
    ("percentages", r"percent(?:ages?)?|pct"),
    (None, r"p|pr|scores?|outputs?|out|preds?|predictions?|conf|confidences?|class|label|values?"),
]
GENERIC = len(_KINDS) - 1  # the rank of names that do not say what kind the values are
_LEAD = r"(?:\.?(?:y|pred|predict|predicted|prediction|class|test|val|all|model|top ?k)[ _.]?)?"
_WHOLE = [re.compile(rf"{_LEAD}(?:{words})") for _, words in _KINDS]
_AFFIXES = [
    [
        re.compile(pattern, re.IGNORECASE | re.DOTALL)
        for pattern in (
            rf"(?P<affix>{_LEAD}(?:{words})) ?[(\[](?:y ?= ?|class ?= ?)?(?P<name>.+)[)\]]",
            rf"(?P<affix>\.?{_LEAD}(?:{words}))(?:: ?|[ _.=/-]|(?=[0-9]+$))(?P<name>.+)",
            rf"(?P<name>.+?)(?:[ _.-]| ?\()(?P<affix>{words})\)?",
        )
    ]
    for _, words in _KINDS
]
_FEATURE = re.compile(r"(features?)[ _.]?([0-9]{1,9})", re.IGNORECASE)
_ONE_HOT = re.compile(r"(?:labels?|true|target|y[ _]?true|y|is|gt|class|one[ _]?hot)[ _.](.+)", re.IGNORECASE)


@functools.lru_cache(1 << 17)
def role_rank(role: Role, name: str) -> int | None:
    """How surely the name means this role: 0 is surest, and None is not at all."""
    words = plainly(name)
    return next((rank for rank, pattern in enumerate(_RANKS[role]) if pattern.fullmatch(words)), None)


def is_index(name: str) -> bool:
    """Whether this is a data frame's unnamed index."""
    return role_rank("id", name) == len(_RANKS["id"]) - 1


def is_heading(cell: str) -> bool:
    """Whether a cell is so usual a column name that its row must be the header."""
    return (
        role_rank("id", cell) == 0
        or role_rank("label", cell) in (0, 1)
        or role_rank("split", cell) == 0
        or cell.casefold() == "loss"
    )


def is_known(name: str) -> bool:
    """Whether it is a usual name for the outputs or for a column beside them."""
    has_role = any(role_rank(role, name) is not None for role in _ROLES)
    return has_role or values_rank(name) is not None or is_loss(name)


def is_needed(name: str) -> bool:
    """Whether leaving this entry out would change what an audit finds."""
    is_sure = role_rank("id", name) == 0 or any(
        role_rank(role, name) is not None for role in ("label", "split", "group")
    )
    return (
        is_sure or values_rank(name) is not None or is_loss(name) or is_class_list(name) or name == "features"
    )


def values_rank(name: str) -> int | None:
    """For a name like "logits" or "scores", its place in the order of preference."""
    words = plainly(name)
    return next((rank for rank, pattern in enumerate(_WHOLE) if pattern.fullmatch(words)), None)


def rank_within(name: str) -> int | None:
    """The most exact kind that a part of the name says, as in probability.values or "Prob. of "."""
    words = plainly(re.sub(r"[\W\d]+", " ", name)).split()
    phrases = [*words, *map(" ".join, itertools.pairwise(words))]
    return min((rank for rank in map(values_rank, phrases) if rank is not None), default=None)


def kind_of(rank: int | None) -> Values | None:
    return None if rank is None else _KINDS[rank][0]


@functools.lru_cache(1 << 17)
def split_affix(name: str) -> tuple[int, str, str] | None:
    """For a name like "prob_cat": its kind's rank, the affix and the class."""
    # A prefix outranks a suffix, so that prob_credit_score is the class credit_score.
    for form in range(3):
        for rank, patterns in enumerate(_AFFIXES):
            if found := patterns[form].fullmatch(name):
                return rank, found["affix"].casefold(), found["name"].strip()
    return None


def feature_number(name: str) -> tuple[str, int] | None:
    """For a name like features_3 or feature3: the word and the number."""
    found = _FEATURE.fullmatch(name)
    return (found[1].casefold(), int(found[2])) if found else None


def one_hot_class(name: str) -> str | None:
    found = _ONE_HOT.fullmatch(name)
    return found[1] if found else None
