"""Opening a Hugging Face model in any of its forms, and saving it in the same form.

Only safetensors are read, and no code that comes with a model is run. A hub name is downloaded first and then
opened as a folder: given the name itself, Transformers may ask another service to convert its weights.
"""

import importlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vestige.errors import InputError, require_extra
from vestige.prediction.language.options import causal_task
from vestige.tables.messages import some

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_DOWNLOADED = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]
_ADAPTER = "adapter_model.safetensors"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_PIPELINES = ("text-classification", "image-classification", "sentiment-analysis", "text-generation", "")
_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


@dataclass(frozen=True)
class Pretrained:
    """A Transformers or PEFT model, with its tokenizer or image processor if it has one."""

    model: Any
    preprocessor: Any
    folder: Path | None = None


def is_pretrained(given: Any) -> bool:
    """Whether `load_pretrained` is the way to open this. Nothing is imported or fetched to find out."""
    if isinstance(given, str | os.PathLike):
        return Path(given).is_dir() or _is_hub_name(given)
    if isinstance(given, tuple | list):
        return len(given) == 2 and _is_model(given[0])
    holds_one = hasattr(given, "preprocessor") or hasattr(given, "postprocess")
    return _is_model(given) or (holds_one and _is_model(getattr(given, "model", None)))


def _is_model(given: Any) -> bool:
    library = sys.modules.get("transformers.modeling_utils")
    base = (
        given.get_base_model()
        if hasattr(given, "peft_config") and hasattr(given, "get_base_model")
        else given
    )
    return library is not None and isinstance(base, library.PreTrainedModel)


def _is_hub_name(given: Any) -> bool:
    """A mistyped path is never sent to the hub: the name needs an owner, who is no folder here."""
    return isinstance(given, str) and bool(_HUB_NAME.fullmatch(given)) and not Path(given).parent.exists()


def load_pretrained(given: Any, task: str | None = None, dtype: str = "float32") -> Pretrained:
    """Open a folder or hub name in this precision, or take apart a pipeline or a (model, preprocessor) pair.

    `task` ends the Auto class's name. By default it is "CausalLM" or a classifier's, as the files say.
    """
    if isinstance(given, tuple | list):
        return Pretrained(*given)
    if _is_model(given):
        return Pretrained(given, None)
    if not isinstance(given, str | os.PathLike):
        if task is None and getattr(given, "task", _PIPELINES[0]) not in _PIPELINES:
            raise InputError(f"a {given.task} pipeline is no classifier. Use {' or '.join(_PIPELINES[:2])}.")
        held = [getattr(given, name, None) for name in ("preprocessor", "tokenizer", "image_processor")]
        return Pretrained(given.model, next((each for each in held if each is not None), None))
    with _opening(given):
        folder = local_folder(given)
        if (folder / "adapter_config.json").is_file():
            return _with_adapter(folder, task, dtype)
        config = _config(folder)
        model, missing = _model(folder, config, task or causal_task(config), dtype=dtype)
        _refuse_untrained(missing)
        return Pretrained(model, _preprocessor([folder], model), folder)


def load_base(base: str | os.PathLike[str], classes: Sequence[str], *, vetted: bool = False) -> Pretrained:
    """A classifier to fine-tune: the base's body, and a new head drawn from PyTorch's generator.

    Unless it is `vetted`, a base that already has these classes is refused.
    """
    with _opening(base):
        folder = local_folder(base)
        config = _config(folder)
        if not vetted:
            refuse_tuned(config.to_dict(), classes)
        config.id2label, config.label2id = (
            dict(enumerate(classes)),
            {name: n for n, name in enumerate(classes)},
        )
        config.problem_type = None
        model, missing = _model(folder, config, None, ignore_mismatched_sizes=True)
        body = model.base_model_prefix + "."
        _refuse_untrained([name for name in missing if name.startswith(body) and ".pooler." not in name])
        new = type(model)(config).state_dict()  # the base may have a head of this very shape
        model.load_state_dict({name: new[name] for name in new if not name.startswith(body)}, strict=False)
        return Pretrained(model, _preprocessor([folder], model), folder)


def refuse_tuned(config: Mapping[str, Any], classes: Sequence[str]) -> None:
    """Such as an earlier checkpoint of the model, whose body has seen what is to be forgotten."""
    is_classifier = any(name.endswith("Classification") for name in config.get("architectures") or ())
    if is_classifier and set(classes) <= set((config.get("id2label") or {}).values()):
        raise InputError(
            "is already tuned on these classes, so starting from it would forget nothing. Name the model "
            "that it started from. If it never saw what is to be forgotten, save its body with AutoModel."
        )


def refuse_as_base(base: Any, tuned: Any) -> None:
    """Starting again from the trained model, or from a copy of it, would forget nothing."""
    ours, theirs = dict(base.named_parameters()), dict(tuned.named_parameters())
    if ours.keys() == theirs.keys() and all(each.equal(theirs[name].to(each)) for name, each in ours.items()):
        raise InputError("the base is the trained model itself. Name the one that it was fine-tuned from.")


def save_pretrained(source: Pretrained, folder: Path) -> None:
    """Write the model, or only the adapter where it has one, with its preprocessor."""
    with _quiet():
        source.model.save_pretrained(folder)
        if source.preprocessor is not None:
            source.preprocessor.save_pretrained(folder)
        if source.folder is not None and (source.folder / "config.json").is_file():
            source.model.config.save_pretrained(folder)  # beside an adapter, it holds the classes' names


@contextmanager
def _opening(given: Any) -> Iterator[None]:
    require_extra("transformers", "hf", "Opening a Hugging Face model")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library loads
    try:
        with _quiet():
            yield
    except InputError as error:
        raise InputError(f"{given}: {error}") from error.__cause__
    except Exception as error:  # the libraries' types share no base
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
        raise InputError(f"{given}: cannot be opened as a Hugging Face model: {cause}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """What Transformers would report about missing weights is checked here instead."""
    logging = importlib.import_module("transformers.utils.logging")
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def local_folder(given: Any, revision: str | None = None) -> Path:
    """The folder itself, or the one in the cache to which a hub name is downloaded."""
    if Path(given).is_dir():
        return Path(given)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library loads
    from huggingface_hub import snapshot_download
    from rich.console import Console

    try:
        with Console(stderr=True).status("Fetching the model from the Hugging Face hub"):
            files = snapshot_download(
                str(given), revision=revision, allow_patterns=_DOWNLOADED, ignore_patterns="*/*"
            )
    except Exception as error:
        raise InputError(
            f"there is no folder {given}, and the hub gave no model of that name ({type(error).__name__})."
        ) from error
    return Path(files)


def _config(folder: Path, **changes: Any) -> Any:
    from transformers import AutoConfig, PreTrainedConfig

    if not (folder / "config.json").is_file():
        raise InputError("has no config.json. Name the folder that save_pretrained wrote.")
    stored = PreTrainedConfig.get_config_dict(folder, local_files_only=True)[0]
    if any(key.startswith("AutoModel") for key in stored.get("auto_map", ())):
        raise InputError(
            "comes with code of its own, which Vestige never runs. If you trust it, load the model in Python "
            "and give (model, tokenizer)."
        )
    return AutoConfig.from_pretrained(folder, **_LOCAL, **changes)


def _model(folder: Path, config: Any, task: str | None, **options: Any) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that the folder did not supply."""
    import transformers

    # An index or the configuration can name other files to load.
    index = folder / "model.safetensors.index.json"
    named = [*(json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ())]
    named.append(getattr(config, "transformers_weights", None) or ".safetensors")
    if not any(folder.glob("model*.safetensors")) or not all(name.endswith(".safetensors") for name in named):
        raise InputError(
            "has no model.safetensors. Weights in a .bin file are a pickle, which could run code. Where you "
            "trust them, load the model in Python and save it again with save_pretrained."
        )
    if task is None:
        images = type(config) in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        task = "ImageClassification" if images else "SequenceClassification"
    auto = getattr(transformers, f"AutoModelFor{task}")
    # A kernel named in the configuration would be fetched from the hub and run.
    options = {"attn_implementation": None, "dtype": "float32", "use_safetensors": True} | options
    model, report = auto.from_pretrained(folder, config=config, output_loading_info=True, **options, **_LOCAL)
    return model, sorted([*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])])


def _refuse_untrained(missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"has no weights for {some(missing, 3)}, so its outputs would be random. It may be a base model "
            "that was not fine-tuned, or one for another task."
        )


def _with_adapter(folder: Path, task: str | None, dtype: str) -> Pretrained:
    require_extra("peft", "hf", "Opening an adapter")
    from peft import PeftConfig, PeftModel
    from safetensors import safe_open

    if not (folder / _ADAPTER).is_file():
        raise InputError(f"has no {_ADAPTER}. A .bin file is a pickle, which could run code.")
    adapter = PeftConfig.from_pretrained(str(folder))
    base = local_folder(adapter.base_model_name_or_path, adapter.revision)
    with safe_open(folder / _ADAPTER, "pt") as file:
        keys = file.keys()
        saved = {key.removeprefix("base_model.model."): file.get_slice(key).get_shape() for key in keys}
    config = _config(folder if (folder / "config.json").is_file() else base)
    heads = [shape for key, shape in saved.items() if re.fullmatch(r"(classifier|score)\b.*weight", key)]
    if heads:  # of a head's layers, the last is the narrowest
        config.num_labels = min(shape[0] for shape in heads)
    task = task or (None if heads else causal_task(config, adapter))
    model, missing = _model(base, config, task, dtype=dtype, ignore_mismatched_sizes=True)
    _refuse_untrained([name for name in missing if name not in saved])
    preprocessor = _preprocessor([folder, base], model)
    if hasattr(preprocessor, "vocab_size") and len(preprocessor) > model.config.vocab_size:
        model.resize_token_embeddings(len(preprocessor))
    adapted = PeftModel.from_pretrained(model, folder, is_trainable=not adapter.is_prompt_learning)
    return Pretrained(adapted.eval(), preprocessor, folder)


def _preprocessor(folders: list[Path], model: Any) -> Any:
    """From the first folder that has one. Without its files, Transformers would make up an empty one."""
    from transformers import AutoTokenizer
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    images = model.main_input_name == "pixel_values"
    auto, names = (
        (AutoImageProcessor, ("preprocessor_config.json",)) if images else (AutoTokenizer, _TOKENIZER)
    )
    found = next((folder for folder in folders if any((folder / name).is_file() for name in names)), None)
    return None if found is None else auto.from_pretrained(found, **_LOCAL)
