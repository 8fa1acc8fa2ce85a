"""Telling what a model is for."""

import re
from collections.abc import Iterable

from vestige.errors import InputError
from vestige.models.hugging_face.files import transformers_names

_OTHER_ADAPTERS = {
    "TOKEN_CLS": "TokenClassification",
    "QUESTION_ANS": "QuestionAnswering",
    "SEQ_2_SEQ_LM": "Seq2SeqLM",
}


def causal_task(architectures: Iterable[str] | None) -> str | None:
    """The end of the Auto class's name, if one of these classes continues texts."""
    if not architectures:  # as for any model that is not Hugging Face's, which may not be installed
        return None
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
    own = [name for name in architectures if name in transformers_names() and causal_task([name]) is None]
    tasks = [found[1] for name in own if (found := re.search(r"For([A-Z]\w+)", name))]
    tasks += [task for name, task in _OTHER_ADAPTERS.items() if name == adapter_task]
    for task in tasks:
        if not re.match(r"(Sequence|Image|Audio|Video)Classification", task):
            raise InputError(
                f"the model was made for {task}. Vestige takes classifiers of whole texts or images, and "
                "causal language models. If this is the base, name the model that was fine-tuned from it."
            )
