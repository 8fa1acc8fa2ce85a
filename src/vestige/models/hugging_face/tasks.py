"""Telling what a model or rows are for."""

import re
from collections.abc import Iterable, Sequence

from vestige.errors import InputError

_POSITION = re.compile(r"\(?([0-9A-J])(?:\)|\.0?)?")
_OTHER_ADAPTERS = {
    "TOKEN_CLS": "TokenClassification",
    "QUESTION_ANS": "QuestionAnswering",
    "SEQ_2_SEQ_LM": "Seq2SeqLM",
}


def refuse_multiple_choice(rows: Sequence[object], source: str) -> None:
    """An answer that only points at an option means nothing after a prompt that does not list the options."""
    pairs = [row for row in rows if isinstance(row, tuple | list) and len(row) == 2]
    marks = [found[1] for _, answer in pairs if (found := _POSITION.fullmatch(str(answer).strip()))]
    if len(marks) < len(rows) or len(set(marks)) == len(marks):
        return
    ends = {min(marks), max(marks)}
    if 2 * sum(ends <= set(re.findall(r"\w+", str(prompt))) for prompt, _ in pairs) <= len(pairs):
        raise InputError(
            f"{source}: every answer is one of {', '.join(sorted(set(marks)))}, like the index of an option "
            "in multiple choice, but the prompts list no options. Give the right option's text as the "
            "answer, or list the options in the prompt. If these are the answers themselves, name both "
            "columns with --text-column."
        )


def causal_task(architectures: Iterable[str] | None) -> str | None:
    """The end of the Auto class's name, if one of these classes continues texts."""
    from transformers.models.auto import modeling_auto as auto

    names = set(architectures or ())
    if names & set(auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()):
        return "CausalLM"
    # Opened as a causal model, it would be saved without the part that sees.
    return (
        "ImageTextToText" if names & set(auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.values()) else None
    )


def refuse_other_task(architectures: Iterable[str], adapter_task: str | None = None) -> None:
    """Another task's head may have a classifier's very shape, and would run as one."""
    import transformers

    own = [name for name in architectures if name in dir(transformers) and causal_task([name]) is None]
    tasks = [found[1] for name in own if (found := re.search(r"For([A-Z]\w+)", name))]
    tasks += [task for name, task in _OTHER_ADAPTERS.items() if name == adapter_task]
    for task in tasks:
        if not re.match(r"(Sequence|Image|Audio|Video)Classification", task):
            raise InputError(
                f"the model was made for {task}. Vestige takes classifiers of whole texts or images, and "
                "causal language models. If this is the base, name the model that was fine-tuned from it."
            )
