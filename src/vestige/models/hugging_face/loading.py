"""Opening a Hugging Face model in any of its forms."""

import os

from vestige.errors import InputError
from vestige.models.hugging_face.adapters import load_adapter
from vestige.models.hugging_face.files import (
    Module,
    Pretrained,
    is_model,
    local_folder,
    opening,
    read_config,
    read_model,
    read_preprocessor,
    refuse_untrained,
    without_wrapper,
)
from vestige.models.hugging_face.tasks import causal_task, refuse_other_task
from vestige.models.hugging_face.tokens import give_padding

_PIPELINES = ("text-classification", "image-classification", "sentiment-analysis", "text-generation", "")


def load_pretrained(
    given: object, task: str | None = None, dtype: str = "float32", base: str | None = None
) -> Pretrained:
    """Open a folder or hub name in this precision, or take apart a pipeline or a (model, preprocessor) pair.

    `task` ends the Auto class's name. By default it is a causal model's or a classifier's, as the files say.
    `base` stands in for an adapter's own, if that is not to be found.
    """
    if not isinstance(given, str | os.PathLike):
        source = _in_memory(given)
        refuse_other_task([type(without_wrapper(source.model)).__name__])
        return source
    with opening(given):
        folder = local_folder(given)
        if (folder / "adapter_config.json").is_file():
            return load_adapter(folder, task, dtype, base)
        if any((folder / name).is_file() for name in ("config_setfit.json", "model_head.pkl")):
            raise InputError(
                "is a SetFit model, whose head is a pickle, which could run code. If you trust it, load it "
                "in Python and give vestige.predict its predict_proba. Vestige cannot unlearn it."
            )
        config = read_config(folder)
        refuse_other_task(config.architectures or ())
        model, missing = read_model(folder, config, task or causal_task(config.architectures), dtype=dtype)
        refuse_untrained(missing)
        preprocessor = read_preprocessor([folder], model)
        give_padding(model, preprocessor, whole=True)
        return Pretrained(model, preprocessor, folder)


def _in_memory(given: Module) -> Pretrained:
    if isinstance(given, tuple | list):
        return Pretrained(*given)
    if is_model(given):
        return Pretrained(given, None)
    if getattr(given, "task", _PIPELINES[0]) not in _PIPELINES:
        raise InputError(f"a {given.task} pipeline is no classifier. Use {' or '.join(_PIPELINES[:2])}.")
    held = [getattr(given, name, None) for name in ("preprocessor", "tokenizer", "image_processor")]
    return Pretrained(given.model, next((each for each in held if each is not None), None))
