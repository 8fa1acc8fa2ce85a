"""The files of a Hugging Face model, and the library calls that read them.

Only safetensors are read, and no code that comes with a model is run. A hub name is downloaded first and then
opened as a folder: given the name itself, Transformers may ask another service to convert its weights.
"""

import importlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vestige.errors import InputError, require_extra
from vestige.tables.messages import some

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_DOWNLOADED = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]
ADAPTER_FILE = "adapter_model.safetensors"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_PROCESSOR = ("preprocessor_config.json", "processor_config.json")
_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}

# The libraries' classes differ by architecture, and are imported only when a model of theirs is opened.
Module = Any
Config = Any
Preprocessor = Any


@dataclass(frozen=True)
class Pretrained:
    """A Transformers or PEFT model, with its tokenizer or image processor if it has one."""

    model: Module
    preprocessor: Preprocessor
    folder: Path | None = None


def is_pretrained(given: object) -> bool:
    """Whether `load_pretrained` is the way to open this. Nothing is imported or fetched to find out."""
    if isinstance(given, str | os.PathLike):
        return Path(given).is_dir() or _is_hub_name(given)
    if isinstance(given, tuple | list):
        return len(given) == 2 and is_model(given[0])
    holds_one = hasattr(given, "preprocessor") or hasattr(given, "postprocess")
    return is_model(given) or (holds_one and is_model(getattr(given, "model", None)))


def is_model(given: object) -> bool:
    library = sys.modules.get("transformers.modeling_utils")
    return library is not None and isinstance(without_wrapper(given), library.PreTrainedModel)


def without_wrapper(model: Module) -> Module:
    peft = sys.modules.get("peft")
    return model.get_base_model() if peft is not None and isinstance(model, peft.PeftModel) else model


def _is_hub_name(given: object) -> bool:
    """A mistyped path is never sent to the hub: the name needs an owner, who is no folder here."""
    return isinstance(given, str) and bool(_HUB_NAME.fullmatch(given)) and not Path(given).parent.exists()


@contextmanager
def opening(given: object) -> Iterator[None]:
    require_extra("transformers", "hf", "Opening a Hugging Face model")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library loads
    try:
        with quiet():
            yield
    except InputError as error:
        raise InputError(f"{given}: {error}") from error.__cause__
    except Exception as error:  # the libraries' types share no base
        raise InputError(f"{given}: cannot be opened as a Hugging Face model: {_message(error)}") from error


def _message(error: Exception) -> str:
    """All of it, on one line: the remedy often comes last."""
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def quiet() -> Iterator[None]:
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


def local_folder(given: str | os.PathLike[str], revision: str | None = None) -> Path:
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


@cache
def transformers_names() -> frozenset[str]:
    """Listing them takes a quarter of a second."""
    return frozenset(dir(importlib.import_module("transformers")))


def read_config(folder: Path) -> Config:
    import transformers

    if not (folder / "config.json").is_file():
        raise InputError("has no config.json. Name the folder that save_pretrained wrote.")
    stored = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)[0]
    own = [place for key, place in stored.get("auto_map", {}).items() if key.startswith("AutoModel")]
    # Many a model still ships classes that Transformers has since taken in.
    if not {place.rpartition(".")[2] for place in own} <= transformers_names():
        raise InputError(
            "comes with code of its own, which Vestige never runs. If you trust it, load the model in Python "
            "and give (model, tokenizer)."
        )
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    vars(config).pop("auto_map", None)  # a saved copy will not have those files
    return config


def read_model(folder: Path, config: Config, task: str | None, **options: Any) -> tuple[Module, list[str]]:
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
        options["dtype"] = "float32"  # half precision would round away a classifier's small probabilities
    auto = getattr(transformers, f"AutoModelFor{task}")
    # A kernel named in the configuration would be fetched from the hub and run.
    options = {"attn_implementation": None, "dtype": "float32", "use_safetensors": True} | options
    model, report = auto.from_pretrained(folder, config=config, output_loading_info=True, **options, **_LOCAL)
    foreign = set(config.architectures or ()) - transformers_names()
    unused = sorted(
        name for name in report["unexpected_keys"] if not name.startswith(model.base_model_prefix)
    )
    if foreign and unused and not options.get("ignore_mismatched_sizes"):
        raise InputError(
            f"was saved by {foreign.pop()}, whose {some(unused, 3)} a {type(model).__name__} would leave "
            "out. Load the model in Python and give (model, tokenizer)."
        )
    return model, sorted([*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])])


def refuse_untrained(missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"has no weights for {some(missing, 3)}, so its outputs would be random. It may be a base model "
            "that was not fine-tuned, or one for another task."
        )


def read_preprocessor(folders: list[Path], model: Module) -> Preprocessor:
    """From the first folder that has one. Without its files, Transformers would make up an empty one."""
    from transformers import AutoTokenizer
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    images = model.main_input_name == "pixel_values"
    auto, names = (AutoImageProcessor, _PROCESSOR) if images else (AutoTokenizer, _TOKENIZER)
    found = next((folder for folder in folders if any((folder / name).is_file() for name in names)), None)
    return None if found is None else auto.from_pretrained(found, **_LOCAL)
