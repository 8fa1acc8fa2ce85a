"""Opening a Hugging Face model in any of its forms, and saving it in the same form.

Only safetensors are read, and no code that comes with a model is run. A hub name is downloaded first and then
opened as a folder: given the name itself, Transformers may ask another service to convert its weights.
"""

import copy
import importlib
import json
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vestige.errors import InputError, require_extra
from vestige.prediction.language.options import causal_task, refuse_other_task
from vestige.tables.messages import some

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_DOWNLOADED = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]
_ADAPTER = "adapter_model.safetensors"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_PROCESSOR = ("preprocessor_config.json", "processor_config.json")
# Only these are carried over: other files beside a model, such as a trainer's, may hold its data.
_COMPANIONS = ("*processor_config.json", "chat_template.json", "generation_config.json", "*.model")
_SPECIAL_TOKENS = ("pad_token_id", "bos_token_id", "eos_token_id")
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
    return library is not None and isinstance(_without_wrapper(given), library.PreTrainedModel)


def _without_wrapper(model: Any) -> Any:
    peft = sys.modules.get("peft")
    return model.get_base_model() if peft is not None and isinstance(model, peft.PeftModel) else model


def _is_hub_name(given: Any) -> bool:
    """A mistyped path is never sent to the hub: the name needs an owner, who is no folder here."""
    return isinstance(given, str) and bool(_HUB_NAME.fullmatch(given)) and not Path(given).parent.exists()


def load_pretrained(
    given: Any, task: str | None = None, dtype: str = "float32", base: str | None = None
) -> Pretrained:
    """Open a folder or hub name in this precision, or take apart a pipeline or a (model, preprocessor) pair.

    `task` ends the Auto class's name. By default it is a causal model's or a classifier's, as the files say.
    `base` stands in for an adapter's own, if that is not to be found.
    """
    if not isinstance(given, str | os.PathLike):
        source = _in_memory(given)
        refuse_other_task([type(_without_wrapper(source.model)).__name__])
        return source
    with _opening(given):
        folder = local_folder(given)
        if (folder / "adapter_config.json").is_file():
            return _with_adapter(folder, task, dtype, base)
        if any((folder / name).is_file() for name in ("config_setfit.json", "model_head.pkl")):
            raise InputError(
                "is a SetFit model, whose head is a pickle, which could run code. If you trust it, load it "
                "in Python and give vestige.predict its predict_proba. Vestige cannot unlearn it."
            )
        config = _config(folder)
        refuse_other_task(config.architectures or ())
        model, missing = _model(folder, config, task or causal_task(config.architectures), dtype=dtype)
        _refuse_untrained(missing)
        preprocessor = _preprocessor([folder], model)
        _give_padding(model, preprocessor, whole=True)
        return Pretrained(model, preprocessor, folder)


def _in_memory(given: Any) -> Pretrained:
    if isinstance(given, tuple | list):
        return Pretrained(*given)
    if _is_model(given):
        return Pretrained(given, None)
    if getattr(given, "task", _PIPELINES[0]) not in _PIPELINES:
        raise InputError(f"a {given.task} pipeline is no classifier. Use {' or '.join(_PIPELINES[:2])}.")
    held = [getattr(given, name, None) for name in ("preprocessor", "tokenizer", "image_processor")]
    return Pretrained(given.model, next((each for each in held if each is not None), None))


def as_peft_model(model: Any) -> Any:
    """The model itself or, if Transformers put an adapter into its layers, a copy that is a `PeftModel`."""
    if not _is_model(model) or _without_wrapper(model) is not model or not hasattr(model, "peft_config"):
        return model
    from peft import get_peft_model
    from peft.tuners.tuners_utils import BaseTunerLayer

    layers = [layer for layer in model.modules() if isinstance(layer, BaseTunerLayer)]
    active = sorted({name for layer in layers for name in layer.active_adapters})
    if len(active) != 1:
        raise InputError(f"the model has {len(active)} active adapters. Choose one with set_adapter.")
    inner = copy.deepcopy(model)
    settings = inner.peft_config[active[0]]
    settings.inference_mode, inner._hf_peft_config_loaded = False, False
    inner.name_or_path = settings.base_model_name_or_path or inner.name_or_path
    del inner.peft_config
    with warnings.catch_warnings(action="ignore"):
        wrapped = get_peft_model(inner, settings, active[0])
    inner.load_state_dict(model.state_dict(), strict=False)  # wrapping starts the adapter anew
    return wrapped.train(model.training)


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
        new = type(model)(config).state_dict()
        head = [name for name in new if not name.startswith(body)]
        # Part of a head may be pretrained. A whole one is another task's, though it has this very shape.
        drawn = [name for name in head if name in missing] or head
        model.load_state_dict({name: new[name] for name in drawn}, strict=False)
        preprocessor = _preprocessor([folder], model)
        _give_padding(model, preprocessor)
        return Pretrained(model, preprocessor, folder)


def vocabulary_size(config: Any) -> int | None:
    return getattr(config.get_text_config(), "vocab_size", None)


def pad_token_id(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "pad_token_id", None)


def take_tokens(model: Any, size: int | None, tuned_config: Any) -> None:
    """Do to a base what was done before its fine-tuning: resize its embeddings, and name special tokens."""
    if size is not None and size != (known := vocabulary_size(model.config)):
        model.resize_token_embeddings(size, mean_resizing=False)
        for table in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
            for rows in table.parameters():  # as Transformers starts new tokens, but without its noise
                rows.data[known:] = rows.data[:known].mean(0)
    for name in _SPECIAL_TOKENS:
        if (token := getattr(tuned_config.get_text_config(), name, None)) is not None:
            setattr(model.config.get_text_config(), name, token)


def _give_padding(model: Any, tokenizer: Any, *, whole: bool = False) -> None:
    """A decoder that classifies finds a text's end by its padding token, which its base seldom has.

    A `whole` fine-tuned model that names none was run without one, so it gets none that ends its texts.
    """
    if tokenizer is None or model.main_input_name != "input_ids" or model.can_generate():
        return
    known = (pad_token_id(model), tokenizer.pad_token_id, tokenizer.eos_token_id)
    pad = next((token for token in known if token is not None), None)
    if pad is None or (whole and known[0] is None and pad in tokenizer("")["input_ids"][-1:]):
        return
    model.config.get_text_config().pad_token_id = pad
    if tokenizer.pad_token is None:
        tokenizer.pad_token_id = pad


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
        if _without_wrapper(source.model) is source.model:
            _save_model(source.model, folder)
        else:
            _save_adapter(source, folder)
        if source.preprocessor is not None:
            source.preprocessor.save_pretrained(folder)
    for pattern in _COMPANIONS:
        for path in source.folder.glob(pattern) if source.folder else ():
            if not (folder / path.name).exists():
                shutil.copyfile(path, folder / path.name)


def _save_model(model: Any, folder: Path) -> None:
    """Transformers opens generation settings that it refuses to save, so they are written apart."""
    if not model.can_generate():
        model.save_pretrained(folder)
        return
    settings, model.generation_config = model.generation_config, type(model.generation_config)()
    try:
        model.save_pretrained(folder)
    finally:
        model.generation_config = settings
    settings.to_json_file(folder / "generation_config.json", keys_to_pop=["compile_config"])


def _save_adapter(source: Pretrained, folder: Path) -> None:
    """The active one, with all that its old folder held."""
    model, old, name = source.model, source.folder, source.model.active_adapter
    held = _tensor_shapes(old) if old is not None and (old / _ADAPTER).is_file() else {}
    frozen_embeddings = _embedding_rows(model.get_base_model(), held) is not None and not hasattr(
        model.get_input_embeddings(), "modules_to_save"
    )
    model.save_pretrained(folder, selected_adapters=[name], save_embedding_layers=frozen_embeddings or "auto")
    if (folder / name).is_dir():  # where PEFT puts any adapter but "default"
        for path in list((folder / name).iterdir()):
            path.rename(folder / path.name)
        (folder / name).rmdir()
    if old is not None and (old / "config.json").is_file():
        model.config.save_pretrained(folder)  # it holds the classes' names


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
        raise InputError(f"{given}: cannot be opened as a Hugging Face model: {_message(error)}") from error


def _message(error: Exception) -> str:
    """All of it, on one line: the remedy often comes last."""
    return " ".join(str(error).split()) or type(error).__name__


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
            f"there is no folder {given}, and the hub gave no model of that name: {_message(error)}"
        ) from error
    return Path(files)


def _config(folder: Path) -> Any:
    import transformers

    if not (folder / "config.json").is_file():
        raise InputError("has no config.json. Name the folder that save_pretrained wrote.")
    stored = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)[0]
    own = [place for key, place in stored.get("auto_map", {}).items() if key.startswith("AutoModel")]
    # Many a model still ships classes that Transformers has since taken in.
    if not {place.rpartition(".")[2] for place in own} <= set(dir(transformers)):
        raise InputError(
            "comes with code of its own, which Vestige never runs. If you trust it, load the model in Python "
            "and give (model, tokenizer)."
        )
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    vars(config).pop("auto_map", None)  # a saved copy will not have those files
    return config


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
    foreign = set(config.architectures or ()) - set(dir(transformers))
    unused = sorted(
        name for name in report["unexpected_keys"] if not name.startswith(model.base_model_prefix)
    )
    if foreign and unused and not options.get("ignore_mismatched_sizes"):
        raise InputError(
            f"was saved by {foreign.pop()}, whose {some(unused, 3)} a {type(model).__name__} would leave "
            "out. Load the model in Python and give (model, tokenizer)."
        )
    return model, sorted([*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])])


def _refuse_untrained(missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"has no weights for {some(missing, 3)}, so its outputs would be random. It may be a base model "
            "that was not fine-tuned, or one for another task."
        )


def _with_adapter(folder: Path, task: str | None, dtype: str, stand_in: str | None) -> Pretrained:
    require_extra("peft", "hf", "Opening an adapter")
    from peft import PeftConfig, PeftModel

    if not (folder / _ADAPTER).is_file():
        raise InputError(f"has no {_ADAPTER}. A .bin file is a pickle, which could run code.")
    adapter, saved = PeftConfig.from_pretrained(str(folder)), _tensor_shapes(folder)
    base = _base_folder(adapter, stand_in)
    original = _config(base)
    tuned = _config(folder) if (folder / "config.json").is_file() else original
    config = copy.deepcopy(tuned)
    for name in ("vocab_size", "pad_token_id"):  # the base's embeddings are loaded first, and then resized
        if hasattr(original.get_text_config(), name):
            setattr(config.get_text_config(), name, getattr(original.get_text_config(), name))
    heads = [shape for key, shape in saved.items() if re.fullmatch(r"(classifier|score)\b.*weight", key)]
    if heads:  # of a head's layers, the last is the narrowest
        config.num_labels = min(shape[0] for shape in heads)
    task = task or _adapter_task(adapter, None if heads else config.architectures, saved)
    model, missing = _model(base, config, task, dtype=dtype, ignore_mismatched_sizes=True)
    _refuse_untrained([name for name in missing if name not in saved])
    preprocessor = _preprocessor([folder, base], model)
    size = vocabulary_size(tuned)
    too_small = size is not None and preprocessor is not None and len(preprocessor) > size
    if too_small and len(preprocessor) > len(_preprocessor([base], model) or ()):  # tokens were added
        size = len(preprocessor)
    take_tokens(model, _embedding_rows(model, saved) or size, tuned)
    _give_padding(model, preprocessor)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*missing adapter keys")  # else the base would run, unadapted
        trainable = not adapter.is_prompt_learning
        adapted = PeftModel.from_pretrained(model, folder, config=adapter, is_trainable=trainable)
    return Pretrained(adapted.eval(), preprocessor, folder)


def _base_folder(adapter: Any, stand_in: str | None) -> Path:
    """If the stand-in is taken, the adapter names it from now on."""
    try:
        if not adapter.base_model_name_or_path:
            raise InputError("it names none.")
        return local_folder(adapter.base_model_name_or_path, adapter.revision)
    except InputError as error:
        if stand_in is None:
            raise InputError(
                "its base cannot be found. Correct base_model_name_or_path in adapter_config.json, or give "
                f"unlearn and retrain --base. The cause: {error}"
            ) from error
    adapter.base_model_name_or_path = str(Path(stand_in).resolve()) if Path(stand_in).is_dir() else stand_in
    adapter.revision = None
    return local_folder(stand_in)


def _adapter_task(adapter: Any, of_base: list[str] | None, saved: Mapping[str, list[int]]) -> str | None:
    """By the adapter's task, or else by the class that it was saved from, or else by its base's class."""
    refuse_other_task((), adapter.task_type)
    if adapter.task_type == "CAUSAL_LM":
        sees = any("language_model" in key.split(".") for key in saved)
        return (causal_task(of_base) if sees else None) or "CausalLM"
    if adapter.task_type is not None:
        return None
    classes = [adapter.auto_mapping["base_model_class"]] if adapter.auto_mapping else of_base or []
    refuse_other_task(classes)
    return causal_task(classes)


def _tensor_shapes(adapter_folder: Path) -> dict[str, list[int]]:
    from safetensors import safe_open

    with safe_open(adapter_folder / _ADAPTER, "pt") as file:
        keys = file.keys()
        return {key.removeprefix("base_model.model."): file.get_slice(key).get_shape() for key in keys}


def _embedding_rows(model: Any, saved: Mapping[str, list[int]]) -> int | None:
    """How many tokens the embeddings in an adapter's file have, if it holds any."""
    if model.main_input_name != "input_ids":
        return None
    tables = (model.get_input_embeddings(), model.get_output_embeddings())
    names = [name for name, layer in model.named_modules() if layer in tables]
    inner = ("", "base_layer.", "token_adapter.base_layer.")
    keys = [f"{name}.{part}weight" for name in names for part in inner]
    return next((saved[key][0] for key in keys if key in saved), None)


def _preprocessor(folders: list[Path], model: Any) -> Any:
    """From the first folder that has one. Without its files, Transformers would make up an empty one."""
    from transformers import AutoTokenizer
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    images = model.main_input_name == "pixel_values"
    auto, names = (AutoImageProcessor, _PROCESSOR) if images else (AutoTokenizer, _TOKENIZER)
    found = next((folder for folder in folders if any((folder / name).is_file() for name in names)), None)
    return None if found is None else auto.from_pretrained(found, **_LOCAL)
